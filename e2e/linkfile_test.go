package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// Of so many renames, some are all but sure to have both names hash to the added subvolume.
const renamedFiles = 40

// eachFile runs a command in a directory of a mount, with $i from 1 to renamedFiles.
func eachFile(p *pool.Pool, dir, command string) {
	p.Client.Run("sh", "-ec", fmt.Sprintf(`cd "$0"; for i in $(seq %d); do %s; done`, renamedFiles, command), dir)
}

// requireOnly requires that a new mount lists each name once, with its contents.
func requireOnly(t *testing.T, p *pool.Pool, volume, dir, name, contents string) {
	t.Helper()
	m := p.Client.Mount(p.Peers[0], volume)
	defer m.Unmount()
	var want []string
	for i := 1; i <= renamedFiles; i++ {
		want = append(want, fmt.Sprintf("%s-%d:%s-%[2]d", name, i, contents))
	}
	// After a listing, a mount would not follow the link files.
	eachFile(p, m.Dir+"/"+dir, "stat "+name+"-$i")
	got := p.Client.Run("sh", "-c", `cd "$0"; for name in $(ls); do echo "$name:$(cat "$name")"; done`, m.Dir+"/"+dir)
	slices.Sort(want)
	require.Empty(t, cmp.Diff(want, slices.Sorted(strings.FieldsSeq(got))), dir)
}

// replaceNewFiles renames the old files of a directory over new ones. The listing
// has the mount take the old ones for known.
func replaceNewFiles(t *testing.T, p *pool.Pool, m *pool.Mount, volume, dir string) {
	t.Helper()
	p.Client.Run("ls", "-l", m.Dir+"/"+dir)
	eachFile(p, m.Dir+"/"+dir, `echo lost >new-$i; mv old-$i new-$i`)
	requireOnly(t, p, volume, dir, "new", "kept")
}

func TestAnOldFileThatIsRenamedOverANewOneAfterAnExpansionReplacesIt(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	for _, dir := range []string{"cached", "listed", "occupied"} {
		p.Client.Run("mkdir", m.Dir+"/"+dir)
		eachFile(p, m.Dir+"/"+dir, `echo kept-$i >old-$i`)
	}
	eachFile(p, m.Dir+"/occupied", `echo again-$i >next-$i`)
	walkers := breakWalkers(p)
	expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2})
	m.AwaitBricks(6)
	p.Client.Run("sh", "-ec", `stat "$0"/*/*`, m.Dir)
	// A process never looks up the directory that it is in, and so keeps its layout.
	const signal = "/tmp/layout-fixed"
	p.Client.Background("sh", "-ec", `cd "$0"; touch "$1.waiting"; until test -e "$1"; do sleep 0.1; done
		for i in $(seq "$2"); do mv -T next-$i old-$i; done; touch "$1.done"`,
		m.Dir+"/occupied", signal, fmt.Sprint(renamedFiles))
	awaitFile := func(file string) {
		pool.Eventually(t, file+" exists", func(ctx context.Context) error {
			_, err := p.Client.Try(ctx, "test", "-e", file)
			return err
		})
	}
	awaitFile(signal + ".waiting")
	for _, walker := range walkers {
		walker.Mend()
	}
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)

	eachFile(p, p.Client.Mount(a, "data").Dir+"/occupied", "stat old-$i")
	p.Client.Run("touch", signal)
	awaitFile(signal + ".done")
	requireOnly(t, p, "data", "occupied", "old", "again")
	replaceNewFiles(t, p, m, "data", "cached")
	replaceNewFiles(t, p, p.Client.Mount(a, "data"), "data", "listed")
}

// writeShards writes a file of 24 shards, and returns how many shards a brick then holds.
func writeShards(p *pool.Pool, m *pool.Mount, name string, brick api.Brick) int {
	p.Client.Run("sh", "-ec", `for i in $(seq 24); do echo "$0" | dd of="$0" bs=4M seek=$i conv=notrunc status=none; done`, m.Dir+"/"+name)
	return len(strings.Fields(ownerOf(p, brick).Run("find", brick.Path, "-path", "*/.shard/*", "-type", "f", "-size", "+0")))
}

func TestNewShardsUseAnAddedSubvolume(t *testing.T) {
	p, a, _, _ := threePeers(t)
	first := a.CreateStarted(pool.Replica3("data")).Subvols[0].Bricks[0]
	setOptions(t, a, "data", map[string]string{"features.shard": "on", "features.shard-block-size": "4MB"})
	m := p.Client.Mount(a, "data")
	writeShards(p, m, "removed", first)
	p.Client.Run("rm", m.Dir+"/removed")
	writeShards(p, m, "old", first)
	old := p.Client.Run("sh", "-ec", `cksum <"$0"`, m.Dir+"/old")
	walkers := breakWalkers(p)
	added := expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2}).Subvols[1].Bricks[0]
	m.AwaitBricks(6)
	require.Zero(t, writeShards(p, m, "early", added))
	for _, walker := range walkers {
		walker.Mend()
	}
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)

	require.NotZero(t, writeShards(p, m, "new", added))
	layout := ownerOf(p, added).Run("getfattr", "-e", "hex", "-n", "trusted.glusterfs.dht", added.Path+"/.shard/.remove_me")
	require.NotContains(t, layout, strings.Repeat("0", 16)+"\n", "its share of /.shard/.remove_me is empty")
	require.Equal(t, old, p.Client.Run("sh", "-ec", `cksum <"$0"`, p.Client.Mount(a, "data").Dir+"/old"))
	p.Client.Run("sh", "-ec", `cd "$0"; rm old early new`, m.Dir)
	for _, brick := range []api.Brick{first, added} {
		pool.Eventually(t, "the shards are gone", func(ctx context.Context) error {
			_, err := ownerOf(p, brick).Try(ctx, "sh", "-c", `! find "$0"/.shard -type f | grep .`, brick.Path)
			return err
		})
	}
}

func TestAVolumeThatTheLastReleaseExpandedGetsLinkFilesAndSpreadsItsShards(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2, DeviceSize: deviceSize, Client: true, LastRelease: true, Debian: pool.Debian12})
	a := p.Peers[0]
	first := a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize}).Subvols[0].Bricks[0]
	setOptions(t, a, "data", map[string]string{"features.shard": "on", "features.shard-block-size": "4MB"})
	m := p.Client.Mount(a, "data")
	p.Client.Run("mkdir", m.Dir+"/files")
	eachFile(p, m.Dir+"/files", `echo kept-$i >old-$i`)
	writeShards(p, m, "old", first)
	added := expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2}).Subvols[1].Bricks[0]
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)

	p.Upgrade()
	pool.Eventually(t, "the layout fix has begun again", func(ctx context.Context) error {
		_, err := ownerOf(p, added).Try(ctx, "sh", "-c", `ls "$0"/files | grep old`, added.Path)
		return err
	})
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	replaceNewFiles(t, p, m, "data", "files")
	require.NotZero(t, writeShards(p, m, "new", added))
}
