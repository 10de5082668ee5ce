package brick

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/space"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// takeAll takes every free block of a brick's file system, from beside the brick.
func takeAll(t *testing.T, b state.Brick) (file string) {
	t.Helper()
	f, err := os.OpenFile(filepath.Join(storage.MountPoint(b), "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer f.Close()
	for size := 1 << 20; size > 0; size /= 16 {
		for err = nil; err == nil; {
			_, err = f.Write(make([]byte, size))
		}
		require.ErrorIs(t, err, unix.ENOSPC)
	}
	return f.Name()
}

func freeOn(t *testing.T, b state.Brick) uint64 {
	t.Helper()
	room, err := storage.RoomAt(b.Path)
	require.NoError(t, err)
	return room.Free
}

func (pl *pool) awaitBallast(b state.Brick) {
	pl.t.Helper()
	pl.eventually("the brick has its ballast", func() bool { return storage.Ballast(b.Path).Held().Bytes > storage.MiB })
}

func TestAFullBrickRefusesClientsKeepsRoomAndOutlastsTheDiskCheck(t *testing.T) {
	t.Parallel()
	testns.Require(t, "xfs_io")
	p := newSharingPeer(t, 71, 0)
	pl, full, failed := p.pool, p.tenant("full"), p.tenant("failed")
	mount := p.mount(full.Volume)
	write(t, mount, "unwanted")
	pl.awaitBallast(full.brick)

	filler := takeAll(t, full.brick)
	pl.eventually("room is made", func() bool { return freeOn(t, full.brick) > space.IndexBytes })
	require.ErrorIs(t, os.Mkdir(filepath.Join(mount, "more"), 0o755), unix.ENOSPC)
	require.NoError(t, os.Remove(filepath.Join(mount, "unwanted")))

	// Nothing at all is left when the checks come. That of the other brick comes last.
	require.NoError(t, exec.Command("xfs_io", "-x", "-c", "shutdown", failed.brick.Path).Run())
	r := p.await(failed.brick, "the failed brick is started again", func(r wire.BrickReport) bool {
		takeAll(t, full.brick)
		return isOnline(r) && r.Restarts == 1
	})
	require.Contains(t, r.LastError, "disk check")
	require.Empty(t, p.now(full).LastError)
	require.Equal(t, full.first.PID, p.now(full).PID)

	require.NoError(t, os.Remove(filler))
	pl.awaitBallast(full.brick)
	pl.eventually("clients write again", func() bool { return os.Mkdir(filepath.Join(mount, "more"), 0o755) == nil })
}

func TestABrickThatRanOutOfRoomVouchesForNoOtherUntilItsIndexIsWhole(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 72, 2)
	a, b := pl.peers[0], pl.peers[1]
	v, bricks := pl.create("data", state.Started)
	a.await(bricks[0], "it starts", isOnline)
	b.await(bricks[1], "it starts", isOnline)
	good, other := bricks[0], v.Subvols[0].Slots[1].Name
	write(t, a.mount(v), "file")
	for _, index := range []string{"xattrop", "dirty", "entry-changes"} {
		pl.eventually(index+" has its base file", func() bool {
			bases, _ := filepath.Glob(fmt.Sprintf("%s/.glusterfs/indices/%s/%[2]s-*", good.Path, index))
			return len(bases) == 1
		})
	}
	report := func() wire.BrickReport { return a.report(wire.Query{VolumeID: v.ID, Blame: true}).Bricks[good.ID] }
	pl.eventually("nothing waits to be healed", func() bool { return report().HealBacklog == 0 })

	b.powerOff()
	whole, _ := storage.KernelReserve(good.Path).Read()
	pl.eventually("the brick has nothing left to free", func() bool {
		takeAll(t, good)
		left, _ := storage.KernelReserve(good.Path).Read()
		return left < whole
	})
	filler := takeAll(t, good)
	pl.eventually("it says so", func() bool { return report().IndexGap })
	require.Equal(t, []string{other}, report().Blames)
	require.Equal(t, 1, report().HealBacklog)

	// This is what a write leaves on a brick that has no room for its index entry.
	a.halt()
	oneWrite := []byte{0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0}
	require.NoError(t, unix.Setxattr(filepath.Join(good.Path, "file"), "trusted.afr."+other, oneWrite, 0))
	require.NoError(t, os.Remove(filler))
	a.boot()
	r := a.await(good, "the index is whole", func(r wire.BrickReport) bool { return r.Online && !r.IndexGap })
	require.Equal(t, 1, r.HealBacklog)
	require.Equal(t, []string{other}, report().Blames)
	b.boot()
}
