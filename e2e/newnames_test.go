package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// requireSameGFIDs requires that each name in a directory has one GFID on all of a volume's bricks.
func requireSameGFIDs(t *testing.T, p *pool.Pool, volume api.Volume, dir string) {
	t.Helper()
	var first string
	for i, b := range pool.Bricks(volume) {
		gfids := inDir(ownerOf(p, b).Node, b.Path+"/"+dir, "getfattr -n trusted.gfid -e hex -- * | paste - - -")
		if i == 0 {
			first = gfids
		}
		require.Equal(t, first, gfids)
	}
}

func TestWritesThatBeginADispersedShardTogetherAllSucceed(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.Create(api.VolumeCreateRequest{Name: "data", Size: 300 * pool.MiB, Disperse: 3})
	a.CLI("volume", "set", "data", "group", "virt")
	a.CLI("volume", "set", "--advanced", "data", "features.shard-block-size", "4MB")
	a.Start("data")
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	// The kernel splits each write into eight, and write-behind sends them without waiting.
	inDir(p.Client, m.Dir, `head -c 1M /dev/urandom >/tmp/source; truncate -s 1G image
		for i in $(seq 100); do dd if=/tmp/source of=image bs=1M seek=$((4*i)) conv=notrunc,fsync status=none; done
		for i in $(seq 100); do cmp -n 1M -i $((4*i))M:0 image /tmp/source >&2; done`)
	requireSameGFIDs(t, p, volume, ".shard")
}

// makeAwaitedFiles has one mount make files while three others keep looking for the next one.
func makeAwaitedFiles(t *testing.T, p *pool.Pool, volume api.Volume) {
	t.Helper()
	var dirs []string
	for range 4 {
		m := p.Client.Mount(p.Peers[0], volume.Name)
		m.AwaitBricks(len(pool.Bricks(volume)))
		dirs = append(dirs, m.Dir)
	}
	inDir(p.Client, dirs[0], `mkdir jobs; for m in `+strings.Join(dirs[1:], " ")+`; do
			(for i in $(seq 200); do until test -e $m/jobs/$i -o -e /tmp/written; do :; done; done) &
		done
		trap 'touch /tmp/written; wait' EXIT
		for i in $(seq 200); do echo $i >jobs/$i; done`)
	require.Equal(t, "20100", strings.TrimSpace(inDir(p.Client, dirs[1], "cat jobs/* | awk '{ sum += $1 } END { print sum }'")))
}

// requireOptionsReachBricks shows that running bricks can apply the volfiles that they are sent.
func requireOptionsReachBricks(t *testing.T, p *pool.Pool, volume api.Volume) {
	t.Helper()
	m := p.Client.Mount(p.Peers[0], volume.Name)
	m.AwaitBricks(len(pool.Bricks(volume)))
	setOptions(t, p.Peers[0], volume.Name, map[string]string{"features.read-only": "on"})
	awaitSuccess(t, p.Client, "sh", "-c", `touch "$1"/probe-$$ 2>&1 | grep Read-only`, "sh", m.Dir)
	setOptions(t, p.Peers[0], volume.Name, map[string]string{"features.read-only": "off"})
	awaitSuccess(t, p.Client, "touch", m.Dir+"/probe")
	m.Unmount()
	p.AwaitHealth(volume.Name, api.HealthHealthy)
	for _, b := range pool.Bricks(volume) {
		require.Zero(t, ownerOf(p, b).AwaitBrickOnline(volume.Name).Restarts)
	}
}

func TestAFileThatOthersAwaitHasOneGFIDOnDispersedBricksThatWereAdopted(t *testing.T) {
	t.Parallel()
	for name, shared := range map[string]bool{"shared": true, "apart": false} {
		t.Run(name, func(t *testing.T) {
			p, a, _, _ := threePeers(t)
			p.SetMultiplex(shared)
			volume := a.CreateStarted(disperse3("data"))
			for _, peer := range p.Peers {
				peer.StopDaemon()
			}
			pool.StartDaemons(p.Peers...)
			p.AwaitHealth("data", api.HealthHealthy)
			requireOptionsReachBricks(t, p, volume)
			makeAwaitedFiles(t, p, volume)
			requireSameGFIDs(t, p, volume, "jobs")
		})
	}
}

func TestALookupOfAFileThatIsBeingMadeEndsOnAPlainDistributedVolume(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.Create(api.VolumeCreateRequest{Name: "data", Size: 3 * pool.VolumeSize, Distribute: 3})
	// As in the groups for disk images. Each lookup then asks every brick.
	a.CLI("volume", "set", "--advanced", "data", "cluster.lookup-optimize", "off")
	a.Start("data")
	makeAwaitedFiles(t, p, volume)
}

func TestTheLastReleasesDispersedBricksTakeOptionsAndKeepOneGFIDOnceRestarted(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: pool.GiB, Client: true, LastRelease: true, Debian: pool.Debian12})
	a := p.Peers[0]
	volume := a.CreateStarted(disperse3("data"))
	p.Upgrade()
	awaitFormat(a, 2, "")
	p.AwaitHealth("data", api.HealthHealthy)
	requireOptionsReachBricks(t, p, volume)
	a.CLI("cluster", "rollout", "--bricks", "--wait")
	p.AwaitHealth("data", api.HealthHealthy)
	makeAwaitedFiles(t, p, volume)
	requireSameGFIDs(t, p, volume, "jobs")
}
