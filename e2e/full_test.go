package e2e

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// useUpInodes makes empty files until that is refused.
func useUpInodes(t *testing.T, n *pool.Node, dir string) {
	t.Helper()
	const script = `cd "$1"; mkdir -p fill$$; cd fill$$; for w in 1 2 3 4; do (mkdir $w; i=0; while true >$w/$i; do i=$((i+1)); done) & done; wait`
	result, _ := n.Try(t.Context(), "sh", "-c", script, "sh", dir)
	require.Contains(t, result.Stderr, "No space left on device")
}

// useUpBytes writes one file, as fast as it can, until that is refused, and returns
// the MiB written.
func useUpBytes(t *testing.T, n *pool.Node, file string) (written int) {
	t.Helper()
	result, err := n.Try(t.Context(), "dd", "if=/dev/zero", "of="+file, "bs=1M", "count=1000", "conv=fsync")
	require.Error(t, err)
	found := regexp.MustCompile(`(?s)No space left on device.*\n(\d+)\+\d+ records out`).FindStringSubmatch(result.Stderr)
	require.NotNil(t, found, result.Stderr)
	written, err = strconv.Atoi(found[1])
	require.NoError(t, err)
	return written
}

func awaitSuccess(t *testing.T, n *pool.Node, command ...string) {
	t.Helper()
	pool.Eventually(t, strings.Join(command, " ")+" succeeds", func(ctx context.Context) error {
		_, err := n.Try(ctx, command...)
		return err
	})
}

func TestAVolumeWithNoInodesLeftHealsAndRemovesAndItsBricksStayUp(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.CreateStarted(arbitrated("data", 20*pool.MiB))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "echo old >file; mkdir dir; touch dir/unwanted")
	useUpInodes(t, p.Client, m.Dir)

	bricks := pool.Bricks(volume)
	good, away, arbiter := ownerOf(p, bricks[0]), ownerOf(p, bricks[1]), ownerOf(p, bricks[2])
	away.PowerOff()
	inDir(p.Client, m.Dir, "echo new | dd of=file conv=fsync; rm dir/unwanted")
	away.PowerOn()
	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, "new", inDir(away.Node, bricks[1].Path, "cat file; ls dir"))
	for _, peer := range []*pool.Peer{good, arbiter} {
		require.Zero(t, peer.AwaitBrickOnline("data").Restarts)
	}
}

func TestAFileThatWasLeftWithNoHandleGetsOneOnceItsBrickHasRunOutOfInodes(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.CreateStarted(arbitrated("data", 20*pool.MiB))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "touch failed")
	for _, b := range pool.Bricks(volume) {
		inDir(ownerOf(p, b).Node, b.Path, "find .glusterfs -samefile failed -delete; test $(stat -c %h failed) = 1")
	}
	useUpInodes(t, p.Client, m.Dir)
	pool.Eventually(t, "a brick has given the file its handle", func(ctx context.Context) (err error) {
		for _, b := range pool.Bricks(volume) {
			if _, err = ownerOf(p, b).Try(ctx, "sh", "-c", `test $(stat -c %h "$1"/failed) = 2`, "sh", b.Path); err == nil {
				break
			}
		}
		return err
	})
}

func TestAShardedFileThatFillsItsVolumeIsRemovedAndItsSpaceReturns(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.Create(api.VolumeCreateRequest{Name: "images", Size: 200 * pool.MiB, Replica: 3})
	a.CLI("volume", "set", "images", "group", "virt")
	a.Start("images")
	m := p.Client.Mount(a, "images")
	m.AwaitBricks(3)
	require.Greater(t, useUpBytes(t, p.Client, m.Dir+"/image"), 165)
	p.Client.Run("rm", m.Dir+"/image")
	awaitSuccess(t, p.Client, "dd", "if=/dev/zero", "of="+m.Dir+"/next", "bs=1M", "count=150", "conv=fsync")
	p.AwaitHealth("images", api.HealthHealthy)
}

func TestAShardedFileThatFillsADispersedVolumeKeepsItsSyncedPartAndIsRemovedAndItsSpaceReturns(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.Create(api.VolumeCreateRequest{Name: "images", Size: 200 * pool.MiB, Disperse: 3})
	a.CLI("volume", "set", "images", "group", "virt")
	a.Start("images")
	m := p.Client.Mount(a, "images")
	m.AwaitBricks(3)
	synced := inDir(p.Client, m.Dir, "head -c 140000300 /dev/urandom | tee image | md5sum; sync image")
	_, err := p.Client.Try(t.Context(), "dd", "if=/dev/zero", "of="+m.Dir+"/image", "bs=1M", "count=1000", "oflag=append", "conv=notrunc,fsync")
	require.Regexp(t, refusedWrite, err)
	t.Log(err)
	awaitSuccess(t, p.Client, "sh", "-ec", `cat "$1" >/dev/null`, "sh", m.Dir+"/image")
	require.Equal(t, synced, inDir(p.Client, m.Dir, "dd if=image iflag=nocache count=0; head -c 140000300 image | md5sum"))
	// The bricks still have the file open after this read, so the client puts off the removal of its shards.
	awaitSuccess(t, p.Client, "sh", "-ec", `dd if="$1" iflag=direct bs=4k count=1 of=/dev/null; rm "$1"`, "sh", m.Dir+"/image")
	for _, b := range pool.Bricks(volume) {
		awaitSuccess(t, ownerOf(p, b).Node, "sh", "-ec", `shards=$(ls "$1"/.shard); test -z "$shards"`, "sh", b.Path)
	}
	awaitSuccess(t, p.Client, "dd", "if=/dev/zero", "of="+m.Dir+"/next", "bs=1M", "count=150", "conv=fsync")
	p.AwaitHealth("images", api.HealthHealthy)
}

// XFS sets aside as much again as an open file holds, and cuts a write short before it gives that back.
func TestRoomThatIsSetAsideForGrowingFilesComesBackBeforeABrickRunsOut(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.Create(api.VolumeCreateRequest{Name: "images", Size: 200 * pool.MiB, Disperse: 3})
	a.CLI("volume", "set", "images", "group", "virt")
	a.Start("images")
	m := p.Client.Mount(a, "images")
	m.AwaitBricks(3)
	const writer = `cd "$1"; exec >image; dd if=/dev/zero bs=64k count=1600 conv=fsync; touch written; exec sleep infinity`
	p.Client.Background("sh", "-ec", writer, "sh", m.Dir)
	awaitSuccess(t, p.Client, "test", "-e", m.Dir+"/written")
	for _, b := range pool.Bricks(volume) {
		awaitSuccess(t, ownerOf(p, b).Node, "sh", "-ec", `test $(($(stat -f -c '%f*%S' "$1") >> 20)) -ge 16`, "sh", b.Path)
	}
}

func TestAMountOutlivesAVolumeThatFillsDuringSmallWrites(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: 40 * pool.MiB, Disperse: 3})
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	_, err := p.Client.Try(t.Context(), "dd", "if=/dev/zero", "of="+m.Dir+"/file", "bs=8k", "count=100000", "conv=fsync")
	require.Regexp(t, refusedWrite, err)
	p.Client.Run("rm", m.Dir+"/file")
	awaitSuccess(t, p.Client, "dd", "if=/dev/zero", "of="+m.Dir+"/next", "bs=8k", "count=1000", "conv=fsync")
}
