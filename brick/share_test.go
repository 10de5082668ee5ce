package brick

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// tenant is a started volume with one brick.
type tenant struct {
	state.Volume
	brick state.Brick
	// first is the report from its first start.
	first wire.BrickReport
}

func newSharingPeer(t *testing.T, subnet, limit int) *peer {
	pl := newPoolOf(t, subnet, 1, 8*brickSize)
	pl.setPolicy(state.Policy{MaxBricksPerProcess: limit})
	return pl.peers[0]
}

func (pl *pool) setPolicy(policy state.Policy) { pl.commit(func(c *store.Change) { c.Put(policy) }) }

func (p *peer) tenant(name string) tenant {
	v, bricks := p.pool.create(name, state.Started)
	r := p.converge(v).Bricks[bricks[0].ID]
	require.True(p.pool.t, isOnline(r), r.Error)
	return tenant{Volume: v, brick: bricks[0], first: r}
}

func (p *peer) now(of tenant) wire.BrickReport { return p.converge(of.Volume).Bricks[of.brick.ID] }

// tune replaces a tenant's options, and returns once its brick was sent them.
func (p *peer) tune(of tenant, options map[string]string) {
	of.Options = options
	p.pool.setState(of.Volume, state.Started)
	p.converge(of.Volume)
}

func (p *peer) requireUndisturbed(tenants ...tenant) {
	p.pool.t.Helper()
	for _, of := range tenants {
		r := p.now(of)
		require.True(p.pool.t, isOnline(r), "%s: %s", of.Name, r.Error)
		require.Equal(p.pool.t, []int{of.first.PID, of.first.Port, 0}, []int{r.PID, r.Port, r.Restarts}, of.Name)
	}
}

func hasOpen(pid int, b state.Brick) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, b.Path) {
			return true
		}
	}
	return false
}

func TestBricksShareAProcessAndLeaveItOneByOne(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 21, 3)
	pl := p.pool
	first, second, third, fourth := p.tenant("first"), p.tenant("second"), p.tenant("third"), p.tenant("fourth")
	pid := first.first.PID
	require.Equal(t, []int{pid, pid}, []int{second.first.PID, third.first.PID})
	require.NotEqual(t, pid, fourth.first.PID, "the process was full")
	mounts := map[string]string{}
	for _, of := range []tenant{first, second, third} {
		mounts[of.Name] = p.mount(of.Volume)
		write(t, mounts[of.Name], of.Name)
		require.True(t, holds(of.brick.Path, of.Name))
		// A file that the brick first meets in a listing has the server and the
		// brick's translators all keep notes on it.
		for range 3 {
			_, err := os.ReadDir(mounts[of.Name])
			require.NoError(t, err)
			write(t, mounts[of.Name], of.Name)
		}
	}

	// The first brick goes while a client has a file of it open and locked.
	held, err := os.OpenFile(filepath.Join(mounts["first"], "first"), os.O_RDWR, 0)
	require.NoError(t, err)
	defer held.Close()
	require.NoError(t, unix.Flock(int(held.Fd()), unix.LOCK_EX))
	require.True(t, hasOpen(pid, first.brick))
	pl.delete(first.Volume)
	require.Empty(t, p.converge(first.Volume).DeviceErrors)
	require.NoFileExists(t, image(first.brick))
	require.False(t, hasOpen(pid, first.brick))
	_, mapped := p.local.Table.Port(first.brick.Path)
	require.False(t, mapped)

	clients, err := p.Runner.Connections(t.Context(), p.local.Table.Get(second.brick.ID).Process)
	require.NoError(t, err)
	require.Len(t, clients, 1)
	require.Equal(t, "second-client-0", clients[0].Translator)

	p.tune(second, map[string]string{"features/read-only.read-only": "on"})
	pl.eventually("the option takes effect", func() bool { return os.Mkdir(filepath.Join(mounts["second"], uuid.NewString()), 0o755) != nil })
	p.tune(second, map[string]string{"protocol/server.auth.allow": "192.0.2.1"})
	pl.eventually("the client is shut out", func() bool {
		// When it tries to connect again, it unmounts itself.
		_, err := os.Stat(filepath.Join(mounts["second"], "second"))
		return errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ENOENT)
	})
	write(t, mounts["third"], "unaffected")
	p.requireUndisturbed(second, third)

	// A process that cannot honour an option gives the brick up to one that can.
	p.tune(second, map[string]string{"protocol/server.root-squash": "on"})
	moved := p.await(second.brick, "the brick moves", func(r wire.BrickReport) bool { return isOnline(r) && r.PID != pid })
	require.NotEqual(t, fourth.first.PID, moved.PID)
	write(t, mounts["third"], "by-root")
	p.requireUndisturbed(third, fourth)
	census, err := p.Runner.List()
	require.NoError(t, err)
	require.Equal(t, map[uuid.UUID][]int{
		second.brick.ID: {moved.PID}, third.brick.ID: {pid}, fourth.brick.ID: {fourth.first.PID},
	}, census.Bricks)

	pl.setState(third.Volume, state.Stopped)
	require.False(t, p.now(third).Online)
	require.False(t, alive(pid), "a process ends with its last brick")

	pl.setPolicy(state.Policy{NoMultiplex: true})
	pl.setState(third.Volume, state.Started)
	require.NotContains(t, []int{0, moved.PID, fourth.first.PID}, p.now(third).PID)
	p.requireUndisturbed(fourth)
}

func TestSharedProcessIsAdoptedWithoutItsFiles(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 22, 0)
	kept, stopped := p.tenant("kept"), p.tenant("stopped")
	mount := p.mount(kept.Volume)
	p.halt()
	p.boot()
	late := p.tenant("late")
	require.Equal(t, kept.first.PID, late.first.PID)
	p.requireUndisturbed(kept, stopped)

	p.halt()
	files, _ := filepath.Glob(filepath.Join(p.cfg.RunDir, "bricks", "shared-*"))
	require.NotEmpty(t, files)
	for _, file := range files {
		require.NoError(t, os.RemoveAll(file))
	}
	p.boot()
	p.requireUndisturbed(kept, stopped, late)
	write(t, mount, "file")
	require.NotEqual(t, kept.first.PID, p.tenant("new").first.PID, "the old process takes no orders")
	p.requireUndisturbed(kept, stopped, late)

	// So only its end can stop a brick.
	p.pool.setState(stopped.Volume, state.Stopped)
	require.False(t, p.now(stopped).Online)
	require.False(t, alive(kept.first.PID))
	require.Regexp(t, `took no orders.*; process \d+ (exited with|was ended by)`,
		p.await(kept.brick, "a neighbour starts again", isOnline).LastError)
}

func TestBrickThatKeepsFailingIsKeptFromTheOthers(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 23, 0)
	one, other := p.tenant("one"), p.tenant("other")
	v, bricks := p.pool.create("broken", state.Created)
	p.converge(v)
	obstacle := filepath.Join(bricks[0].Path, ".glusterfs", "indices")
	require.NoError(t, os.Remove(obstacle))
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	p.pool.setState(v, state.Started)
	r := p.await(bricks[0], "starts are repeated", func(r wire.BrickReport) bool { return r.Restarts >= 2 })
	require.Contains(t, r.Error, "did not start")
	p.requireUndisturbed(one, other)
	write(t, p.mount(one.Volume), "file")

	require.NoError(t, os.Remove(obstacle))
	require.NoError(t, os.Mkdir(obstacle, 0o700))
	require.NotEqual(t, one.first.PID, p.await(bricks[0], "the brick starts", isOnline).PID)

	crash := func(pid int) (int, int) {
		require.NoError(t, unix.Kill(pid, unix.SIGKILL))
		back := func(r wire.BrickReport) bool { return isOnline(r) && r.PID != pid }
		return p.await(one.brick, "it restarts", back).PID, p.await(other.brick, "it restarts", back).PID
	}
	a, b := crash(one.first.PID)
	require.Equal(t, a, b)
	require.Equal(t, 1, p.now(other).Restarts)
}

func TestBrickThatItsProcessDropsIsStartedAgain(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 25, 0)
	stays, ailing := p.tenant("stays"), p.tenant("ailing")
	probe := filepath.Join(ailing.brick.Path, ".glusterfs", "health_check")
	require.NoError(t, os.RemoveAll(probe))
	require.NoError(t, os.Mkdir(probe, 0o700))
	p.tune(ailing, map[string]string{"storage/posix.health-check-interval": "1"})
	p.await(ailing.brick, "its failed disk check is noticed", func(r wire.BrickReport) bool { return r.LastError != "" })
	require.False(t, hasOpen(stays.first.PID, ailing.brick))
	require.NoError(t, os.Remove(probe))
	p.await(ailing.brick, "it starts again", isOnline)
	p.requireUndisturbed(stays)
}

func TestNeighboursMoveAwayFromABrickThatCannotStop(t *testing.T) {
	t.Parallel()
	const freeze, thaw = 0xc0045877, 0xc0045878 // FIFREEZE and FITHAW
	p := newSharingPeer(t, 26, 0)
	neighbour, stuck := p.tenant("neighbour"), p.tenant("stuck")
	mount := p.mount(stuck.Volume)
	disk, err := os.Open(filepath.Dir(stuck.brick.Path))
	require.NoError(t, err)
	defer disk.Close()
	require.NoError(t, unix.IoctlSetInt(int(disk.Fd()), freeze, 0))
	mend := sync.OnceFunc(func() { assert.NoError(t, unix.IoctlSetInt(int(disk.Fd()), thaw, 0)) })
	defer mend()
	go func() { _ = os.Mkdir(filepath.Join(mount, "never"), 0o755) }()
	p.pool.eventually("a thread waits for the disk", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/wchan", stuck.first.PID))
		return slices.ContainsFunc(threads, func(file string) bool {
			waitsIn, _ := os.ReadFile(file)
			name, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "comm"))
			// That is where the kernel keeps a writer to a frozen file system.
			return strings.HasPrefix(string(name), "glfs_iotwr") && strings.Contains(string(waitsIn), "percpu_rwsem")
		})
	})

	p.pool.setState(stuck.Volume, state.Stopped)
	p.await(neighbour.brick, "the neighbour moves", func(r wire.BrickReport) bool { return isOnline(r) && r.PID != neighbour.first.PID })
	write(t, p.mount(neighbour.Volume), "file")
	require.Contains(t, p.local.Table.Running(), stuck.brick.ID, "a brick that may still write does not count as stopped")
	mend()
	p.pool.eventually("the brick stops", func() bool { return !slices.Contains(p.local.Table.Running(), stuck.brick.ID) })
	require.False(t, alive(stuck.first.PID))
}

func TestABrickOfSeveralThatWereLazilyUnmountedStopsWithoutMovingTheRest(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 27, 0)
	stays, stopped, unmounted := p.tenant("stays"), p.tenant("stopped"), p.tenant("unmounted")
	for _, of := range []tenant{stopped, unmounted} {
		require.NoError(t, unix.Unmount(filepath.Dir(of.brick.Path), unix.MNT_DETACH))
	}

	p.pool.setState(stopped.Volume, state.Stopped)
	require.False(t, p.now(stopped).Online)
	p.requireUndisturbed(stays)
	p.await(unmounted.brick, "the other one starts again, at its own path", func(r wire.BrickReport) bool {
		return isOnline(r) && hasOpen(r.PID, unmounted.brick)
	})
}

func TestLateVolfileOfABrickThatLeftStartsNoGraph(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 24, 0)
	stays, leaves := p.tenant("stays"), p.tenant("leaves")
	id, _ := p.local.Table.Get(stays.brick.ID).Process.MuxID()
	late, err := p.running.mux.Refresh(id, leaves.Volume, leaves.brick)
	require.NoError(t, err)
	p.pool.setState(leaves.Volume, state.Stopped)
	require.False(t, p.now(leaves).Online)

	p.halt()
	stop := serveOneText(t, p.cfg.Socket, volfile.BrickID(stays.brick.ID), late)
	p.pool.eventually("the process turns the text down", func() bool {
		log, _ := os.ReadFile(filepath.Join(p.cfg.LogDir, "bricks", "shared-"+id.String()+".log"))
		return strings.Contains(string(log), "validate options failed")
	})
	stop()
	p.boot()
	require.False(t, hasOpen(stays.first.PID, leaves.brick))
	write(t, p.mount(stays.Volume), "file")
	p.requireUndisturbed(stays)
}

// oneText answers one fetch with a fixed text, and refuses all others.
type oneText struct {
	rpc.Backend
	id   volfile.ID
	text string
}

func (o oneText) Volfile(_ context.Context, id volfile.ID, _ rpc.Caller) (rpc.Volfile, error) {
	if id != o.id {
		return rpc.Volfile{}, rpc.ErrNotFound
	}
	return rpc.Volfile{Text: o.text}, nil
}

func (oneText) SignIn(context.Context, string, int) error { return nil }

func serveOneText(t *testing.T, socket string, id volfile.ID, text string) (stop func()) {
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var tasks sync.WaitGroup
	tasks.Go(func() {
		if conn, err := listener.Accept(); err == nil {
			rpc.NewServer(oneText{id: id, text: text}, logrus.New()).ServeConn(ctx, conn)
		}
	})
	return func() {
		cancel()
		require.NoError(t, listener.Close())
		tasks.Wait()
	}
}
