package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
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

func mountSeveral(p *pool.Pool, volume api.Volume, count int) (dirs []string) {
	for range count {
		m := p.Client.Mount(p.Peers[0], volume.Name)
		m.AwaitBricks(len(pool.Bricks(volume)))
		dirs = append(dirs, m.Dir)
	}
	return dirs
}

// makeAwaitedFiles has one mount make files while three others keep looking for the next one.
func makeAwaitedFiles(t *testing.T, p *pool.Pool, volume api.Volume) {
	t.Helper()
	dirs := mountSeveral(p, volume, 4)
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

func TestRenamesRemovalsAndListingsThatMeetOnADispersedVolumeAllEnd(t *testing.T) {
	t.Parallel()
	for _, shard := range []string{"off", "on"} {
		t.Run("shard="+shard, func(t *testing.T) {
			p, a, _, _ := threePeers(t)
			volume := a.Create(api.VolumeCreateRequest{Name: "data", Size: 4 * pool.VolumeSize, Distribute: 2, Disperse: 3})
			a.CLI("volume", "set", "--advanced", "data", "features.shard", shard)
			a.Start("data")
			dirs := mountSeveral(p, volume, 3)
			// Each mount has names of its own. GlusterFS can deadlock if two rename the same.
			inDir(p.Client, dirs[0], `shuffle() { for i in $(seq 20); do
					echo $i >$1/$3$i; echo old >$2/$3; mv $1/$3$i $2/$3; ln $2/$3 $1/link-$3; test $(cat $1/link-$3) = $i; rm $1/link-$3
				done; }
				mkdir x y
				(cd `+dirs[1]+`; until test -e /tmp/moved; do ls -l x y || :; done) >/dev/null 2>&1 &
				trap 'touch /tmp/moved; wait' EXIT
				(cd `+dirs[2]+`; shuffle y x back) &
				shuffle x y forth; wait $!`)
			for _, peer := range p.Peers {
				require.NotRegexp(t, "gf_client_ref|server_process_event_upcall", peer.Run("sh", "-c", "cat "+host.LogDir+"/bricks/*.log"))
			}
		})
	}
}

func TestAMountThatCachesAttributesHearsOfRenamesAndLinksOnADispersedVolume(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.Create(disperse3("data"))
	a.CLI("volume", "set", "data", "group", "metadata-cache")
	a.Start("data")
	dirs := mountSeveral(p, volume, 2)
	inDir(p.Client, dirs[0], "touch renamed linked")
	inDir(p.Client, dirs[1], "stat renamed linked")
	inDir(p.Client, dirs[0], "mv renamed new; ln linked link")
	// A mount that is told nothing has caught up by itself after 40 s.
	inDir(p.Client, dirs[1], `timeout 20 sh -c 'until test ! -e renamed -a $(stat -c %h linked) = 2; do :; done'`)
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
