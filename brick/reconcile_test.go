package brick

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestBrickFollowsItsVolumeFromCreateToDelete(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 1, 1)
	p := pl.peers[0]
	v, bricks := pl.create("data", state.Created)
	b := bricks[0]
	r := p.converge(v).Bricks[b.ID]
	require.Empty(t, r.Error)
	require.True(t, r.Provisioned)
	require.False(t, r.Online)
	require.NotZero(t, r.Usage.Capacity)
	_, err := p.Server.Backend().Volfile(t.Context(), volfile.ClientID(v.Name), rpc.Caller{})
	require.ErrorIs(t, err, rpc.ErrNotFound)

	pl.setState(v, state.Started)
	started := p.converge(v).Bricks[b.ID]
	require.True(t, isOnline(started), started.Error)
	write(t, p.mount(v), "file")
	require.True(t, holds(b.Path, "file"))

	before := pl.view().Revision
	p.Reconciler.events.sweep()
	p.converge(v)
	require.NoError(t, p.Devices.Scan(t.Context(), p.device.ID))
	require.Equal(t, before, pl.view().Revision, "a settled peer wrote to the store")

	pl.setState(v, state.Stopped)
	r = p.converge(v).Bricks[b.ID]
	require.Equal(t, wire.BrickReport{Provisioned: true, Usage: r.Usage}, r)
	require.NotZero(t, r.Usage.Capacity)
	require.False(t, alive(started.PID))
	_, mapped := p.local.Table.Port(b.Path)
	require.False(t, mapped)

	pl.delete(v)
	require.Empty(t, p.converge(v).Bricks)
	require.Empty(t, pl.view().RemovalsOf(p.cfg.Self))
	require.Zero(t, p.deviceRecord().PendingRelease)
	require.NoError(t, filepath.Walk(p.dir, func(path string, _ os.FileInfo, err error) error {
		require.NotContains(t, path, b.ID.String())
		return err
	}))
}

// The tests that read how a process ended run alone: a manager that starts
// reaps every ended GlusterFS child of the test binary, whoever started it.

func TestNewManagerAdoptsBricksAndRestartsThemAfterACrash(t *testing.T) {
	pl := newPool(t, 2, 1)
	p := pl.peers[0]
	v, bricks := pl.create("data", state.Started)
	first := p.await(bricks[0], "the brick starts unasked", isOnline)
	p.halt()
	p.boot()
	require.Equal(t, first.PID, p.converge(v).Bricks[bricks[0].ID].PID)

	for restarts, r := 1, first; restarts <= 2; restarts++ {
		require.NoError(t, unix.Kill(r.PID, unix.SIGKILL))
		r = p.await(bricks[0], "the brick restarts", func(now wire.BrickReport) bool { return isOnline(now) && now.PID != r.PID })
		require.Equal(t, restarts, r.Restarts)
		require.Contains(t, r.LastError, "SIGKILL")
	}
	write(t, p.mount(v), "file")
}

func TestBrickThatFailsEachStartIsCountedAndRecovers(t *testing.T) {
	pl := newPool(t, 3, 1)
	p := pl.peers[0]
	v, bricks := pl.create("data", state.Created)
	p.converge(v)
	obstacle := filepath.Join(p.cfg.RunDir, "bricks", bricks[0].ID.String()+".pid")
	require.NoError(t, os.MkdirAll(filepath.Join(obstacle, "full"), 0o700))
	pl.setState(v, state.Started)
	r := p.await(bricks[0], "starts are repeated", func(r wire.BrickReport) bool { return r.Restarts >= 2 })
	require.False(t, r.Online)
	require.Contains(t, r.Error, "did not start")

	require.NoError(t, os.RemoveAll(obstacle))
	require.NotEmpty(t, p.await(bricks[0], "the brick starts", isOnline).LastError)
}

func TestFailedProvisioningIsShownAndRetried(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 4, 1)
	p := pl.peers[0]
	require.NoError(t, os.Rename(p.device.Path, p.device.Path+".away"))
	v, bricks := pl.create("data", state.Started)
	report := p.converge(v)
	require.False(t, report.Bricks[bricks[0].ID].Provisioned)
	require.Contains(t, report.Bricks[bricks[0].ID].Error, p.device.Path)
	require.Contains(t, report.DeviceErrors[p.device.ID], p.device.Path)
	require.Equal(t, wire.DeviceMissing, report.Faults[bricks[0].ID].Kind)

	require.NoError(t, os.Rename(p.device.Path+".away", p.device.Path))
	p.await(bricks[0], "the brick is built unasked", isOnline)
	report = p.report(wire.Query{DevicesOnly: true})
	require.Empty(t, report.DeviceErrors)
	require.Empty(t, report.Faults, "repair would replace a working brick")
}

func TestBusyRemovalHoldsUpOnlyTheBrickThatNeedsItsBytes(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 5, 1)
	p := pl.peers[0]
	old, oldBricks := pl.create("data", state.Started)
	p.converge(old)
	holder, err := os.Open(oldBricks[0].Path)
	require.NoError(t, err)
	defer holder.Close()
	pl.delete(old)
	require.Contains(t, p.converge(old).DeviceErrors[p.device.ID], "busy")
	require.Len(t, pl.view().RemovalsOf(p.cfg.Self), 1)

	namesake, namesakeBricks := pl.create("data", state.Started)
	require.True(t, isOnline(p.converge(namesake).Bricks[namesakeBricks[0].ID]))
	third, thirdBricks := pl.create("third", state.Created)
	require.False(t, p.converge(third).Bricks[thirdBricks[0].ID].Provisioned)

	require.NoError(t, holder.Close())
	report := p.converge(third)
	require.True(t, report.Bricks[thirdBricks[0].ID].Provisioned)
	require.Empty(t, report.DeviceErrors)
	require.NoFileExists(t, image(oldBricks[0]))
	write(t, p.mount(namesake), "file")
	require.True(t, holds(namesakeBricks[0].Path, "file"))
}

func TestLostStorageIsReportedAndNeverMadeAgain(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 6, 1)
	p := pl.peers[0]
	v, bricks := pl.create("data", state.Started)
	b := bricks[0]
	p.converge(v)
	write(t, b.Path, "file")
	p.powerOff()
	require.NoError(t, os.Rename(image(b), filepath.Join(p.dir, "kept")))
	p.boot()
	r := p.converge(v).Bricks[b.ID]
	require.True(t, r.StorageLost)
	require.False(t, r.Online)
	require.Zero(t, r.Usage)
	require.NoFileExists(t, image(b))
	require.NoDirExists(t, b.Path)
	require.Equal(t, wire.StorageGone, p.converge(v).Faults[b.ID].Kind)

	require.NoError(t, os.Rename(filepath.Join(p.dir, "kept"), image(b)))
	require.False(t, p.await(b, "the brick starts on its own storage", isOnline).StorageLost)
	require.True(t, holds(b.Path, "file"))
	require.Empty(t, p.converge(v).Faults, "repair would replace a working brick")
}

func TestRestoredRecordsDestroyNothingThatTheyDoNotKnow(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 7, 1)
	p := pl.peers[0]
	known, knownBricks := pl.create("known", state.Started)
	unknown, unknownBricks := pl.create("unknown", state.Started)
	p.converge(known)
	stray := p.converge(unknown).Bricks[unknownBricks[0].ID]
	require.True(t, stray.Online)
	write(t, knownBricks[0].Path, "file")
	write(t, unknownBricks[0].Path, "file")

	p.halt()
	pl.commit(func(c *store.Change) {
		pool := c.Pool()
		pool.Generation++
		c.Put(pool)
		c.Delete(unknown)
		c.Delete(unknownBricks[0])
		c.Put(knownBricks[0]) // as it was before it was provisioned
	})
	p.boot()
	pl.eventually("the device is scanned", func() bool { return p.deviceRecord().Surveyed == 2 })
	require.Equal(t, unknownBricks[0].Claim, p.deviceRecord().Unexplained)
	pl.eventually("the unknown brick stops", func() bool { return !alive(stray.PID) })
	require.True(t, p.converge(known).Bricks[knownBricks[0].ID].Provisioned)
	require.True(t, holds(knownBricks[0].Path, "file"))
	require.True(t, holds(unknownBricks[0].Path, "file"))
	require.ErrorIs(t, p.Devices.Release(t.Context(), p.device), storage.ErrRefused)
}

func TestWithoutQuorumBricksServeOnAndNoneIsStarted(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 8, 1)
	p := pl.peers[0]
	v, bricks := pl.create("data", state.Started)
	other, otherBricks := pl.create("other", state.Started)
	running := p.converge(v).Bricks[bricks[0].ID]
	doomed := p.converge(other).Bricks[otherBricks[0].ID]
	mount := p.mount(v)

	pl.etcd.Stop()
	require.NoError(t, unix.Kill(doomed.PID, unix.SIGKILL))
	pl.eventually("quorum is known to be lost", func() bool { return !p.cfg.Store.Quorate() })
	p.halt()
	p.boot()
	port, mapped := p.local.Table.Port(bricks[0].Path)
	require.True(t, mapped)
	require.Equal(t, running.Port, port)
	_, err := p.Server.Backend().Volfile(t.Context(), volfile.ClientID(v.Name), rpc.Caller{})
	require.ErrorIs(t, err, rpc.ErrAskAnotherPeer)
	_, err = p.Reporter.Report(t.Context(), wire.Query{Converge: true})
	require.ErrorIs(t, err, store.ErrNoQuorum)
	// By now the brick has reconnected, and was refused its volfile.
	write(t, mount, "during")
	report := p.report(wire.Query{})
	require.True(t, isOnline(report.Bricks[bricks[0].ID]))
	require.False(t, report.Bricks[otherBricks[0].ID].Online)
	require.Contains(t, report.Bricks[otherBricks[0].ID].Error, "no quorum")

	pl.etcd.Resume()
	p.await(otherBricks[0], "the brick starts with quorum", isOnline)
	require.Equal(t, running.PID, p.converge(v).Bricks[bricks[0].ID].PID)
	pl.eventually("the mount fetches again", func() bool { return p.serves(v) })
	write(t, mount, "after")
}

// serves reports whether a mount has the volume's volfile from this peer.
func (p *peer) serves(v state.Volume) bool {
	return len(p.Server.Holders(func(id volfile.ID) bool { return id == volfile.ClientID(v.Name) })) > 0
}

func TestMountThatRanOutOfServersFailsOverAgain(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 9, 2)
	a, b := pl.peers[0], pl.peers[1]
	// b holds a volfile back while the mount would need a port from a daemon that is down.
	v, _ := pl.createOn([]*peer{b}, "data", state.Started, brickSize)
	a.converge(v)
	b.converge(v)
	mount := a.mount(v)
	a.halt()
	b.halt()
	pl.eventually("the mount runs out of servers", func() bool {
		log, err := os.ReadFile(mount + ".log")
		return err == nil && strings.Contains(string(log), "Exhausted all volfile servers")
	})
	write(t, mount, "file")
	a.boot()
	b.boot()
	pl.eventually("the mount returns to its first peer", func() bool { return a.serves(v) })
	// A peer counts a mount before that has read the answer.
	pl.eventually("the mount has more servers", func() bool {
		log, _ := os.ReadFile(mount + ".log")
		_, since, _ := strings.Cut(string(log), "Exhausted all volfile servers")
		return strings.Contains(since, "Received list of available volfile servers")
	})
	a.halt()
	pl.eventually("the mount turns to the other peer", func() bool { return b.serves(v) })
}

func TestReturningPeerIsBuiltAndHealedUnasked(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 10, 3)
	a, b, c := pl.peers[0], pl.peers[1], pl.peers[2]
	c.powerOff()
	v, bricks := pl.create("data", state.Started)
	a.converge(v)
	b.converge(v)
	write(t, a.mount(v), "file")
	r := a.report(wire.Query{VolumeID: v.ID, Blame: true}).Bricks[bricks[0].ID]
	require.NotZero(t, r.HealBacklog)
	require.Equal(t, []string{"data-client-2"}, r.Blames)

	pl.eventually("the self-heal daemon starts", func() bool { return a.running.selfHeal.Daemon() != nil })
	killed := a.running.selfHeal.Daemon()
	require.NoError(t, unix.Kill(killed.PID(), unix.SIGKILL))
	pl.eventually("the self-heal daemon restarts", func() bool {
		daemon := a.running.selfHeal.Daemon()
		return daemon != nil && daemon != killed
	})

	// The peer comes back at another address, which all must learn of.
	c.cfg.Presence = presenceAt("127.0.10.99")
	c.boot()
	for i, p := range pl.peers {
		p.await(bricks[i], "the backlog is healed", func(r wire.BrickReport) bool { return isOnline(r) && r.HealBacklog == 0 })
	}
	require.True(t, holds(bricks[2].Path, "file"))
	moved, _ := pl.view().Brick(bricks[2].BrickRef)
	require.Equal(t, c.cfg.Presence().Host(), moved.Host)
	text, err := a.Server.Backend().Text(pl.view(), volfile.ClientID(v.Name))
	require.NoError(t, err)
	pl.eventually("the mount has the new volfile", func() bool {
		holders := a.Server.Holders(func(id volfile.ID) bool { return id.Kind == volfile.KindClient })
		return len(holders) == 1 && holders[0].Digest == rpc.DigestOf(text)
	})

	adopted := a.running.selfHeal.Daemon().PID()
	a.halt()
	a.boot()
	require.Equal(t, adopted, a.running.selfHeal.Daemon().PID())
	pl.setState(v, state.Stopped)
	pl.eventually("the idle self-heal daemon ends", func() bool { return !alive(adopted) })
}

func TestUnreadableBacklogDoesNotPassForHealed(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 11, 2)
	p := pl.peers[0]
	v, bricks := pl.create("data", state.Created)
	require.Zero(t, p.converge(v).Bricks[bricks[0].ID].HealBacklog)
	require.NoError(t, os.Remove(filepath.Join(bricks[0].Path, ".glusterfs", "indices")))
	r := p.converge(v).Bricks[bricks[0].ID]
	require.NotZero(t, r.HealBacklog)
	require.Contains(t, r.Error, "heal backlog")
}
