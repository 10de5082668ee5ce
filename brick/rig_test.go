package brick

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/shd"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestMain(m *testing.M) { testns.Main(m) }

const (
	brickSize  = 32 * storage.MiB
	deviceSize = 2 * brickSize
)

// pool is managers on a real etcd, with real bricks and mounts.
type pool struct {
	t     *testing.T
	dir   string
	etcd  *storetest.Etcd
	store *store.Store
	peers []*peer
}

type peer struct {
	pool   *pool
	cfg    Config
	dir    string
	device state.Device
	run    atomic.Pointer[daemonRun]
	*Parts
	// halt ends the manager and its listeners, as the end of a daemon would.
	halt func()
}

// newPool starts peers at 127.0.SUBNET.x. Each test has a subnet to itself.
// Each brick has a process to itself too.
func newPool(t *testing.T, subnet, peers int) *pool {
	pl := newPoolOf(t, subnet, peers, deviceSize)
	pl.setPolicy(state.Policy{NoMultiplex: true})
	return pl
}

func newPoolOf(t *testing.T, subnet, peers int, deviceSize uint64) *pool {
	testns.Require(t, "glusterfsd", "glusterfs", "mkfs.xfs")
	dir, err := os.MkdirTemp("", "brick")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	pl := &pool{t: t, dir: dir, etcd: storetest.Start(t)}
	pl.store = pl.etcd.Store(uuid.New())
	for i := range peers {
		id, host, low := uuid.New(), fmt.Sprintf("127.0.%d.%d", subnet, i+8), 20000+100*subnet+10*i
		log := logrus.New()
		log.SetOutput(t.Output())
		p := &peer{pool: pl, dir: filepath.Join(dir, host)}
		p.cfg = Config{
			Self: id, Presence: presenceAt(host),
			StateDir: t.TempDir(), RunDir: filepath.Join(p.dir, "run"), LogDir: filepath.Join(p.dir, "log"),
			Socket: filepath.Join(p.dir, "run/socket"),
			Ports:  brickport.Range{Low: low, High: low + 9}, Store: pl.etcd.Store(id),
			Online: fakePeers{pl}.Online, Peers: fakePeers{pl}, Log: log.WithField("peer", host),
		}
		pl.peers = append(pl.peers, p)
	}
	for _, p := range pl.peers {
		p.boot()
		t.Cleanup(p.powerOff)
		path := filepath.Join(p.dir, "device")
		require.NoError(t, os.Mkdir(path, 0o755))
		p.device, err = p.Devices.Prepare(t.Context(), state.Device{
			ID: uuid.New(), PeerID: p.cfg.Self, Path: path, Provisioner: state.Loop, Limit: deviceSize,
		})
		require.NoError(t, err)
		pl.commit(func(c *store.Change) {
			c.Put(state.Peer{ID: p.cfg.Self, Presence: p.cfg.Presence()})
			c.Put(p.device)
		})
	}
	return pl
}

// runOf returns nil for a peer that is down.
func (pl *pool) runOf(id uuid.UUID) *daemonRun {
	for _, p := range pl.peers {
		if p.cfg.Self == id {
			return p.run.Load()
		}
	}
	return nil
}

func (pl *pool) commit(change func(*store.Change)) {
	_, err := pl.store.Update(pl.t.Context(), func(c *store.Change) error {
		change(c)
		return nil
	})
	require.NoError(pl.t, err)
}

func (pl *pool) view() *store.Snapshot {
	snap, err := pl.store.Sync(pl.t.Context())
	require.NoError(pl.t, err)
	return snap
}

// create records a volume with a brick on each peer, replicated if several.
func (pl *pool) create(name string, s state.VolumeState) (state.Volume, []state.Brick) {
	return pl.createOf(name, s, brickSize)
}

func (pl *pool) createOf(name string, s state.VolumeState, size uint64) (state.Volume, []state.Brick) {
	return pl.createOn(pl.peers, name, s, size)
}

func (pl *pool) createOn(peers []*peer, name string, s state.VolumeState, size uint64) (state.Volume, []state.Brick) {
	v := state.Volume{ID: uuid.New(), Name: name, State: s, Login: state.Login{Username: uuid.NewString(), Password: uuid.NewString()}}
	subvol := state.Subvol{Name: name + "-replicate-0", Kind: state.Replicate}
	if len(peers) == 1 {
		subvol.Kind = state.Distribute
	}
	var bricks []state.Brick
	for i, p := range peers {
		id := uuid.New()
		b := state.Brick{
			BrickRef: p.local.Ref(id), VolumeID: v.ID, VolumeName: name,
			Host: p.cfg.Presence().Host(), Path: filepath.Join(p.dir, "bricks", id.String(), "brick"),
			DeviceID: p.device.ID, Provisioner: state.Loop, RootDevice: p.device.Path, Size: size,
		}
		loop.Lay(&b)
		bricks = append(bricks, b)
		subvol.Slots = append(subvol.Slots, state.Slot{Name: fmt.Sprintf("%s-client-%d", name, i), BrickRef: b.BrickRef})
	}
	v.Subvols = []state.Subvol{subvol}
	pl.commit(func(c *store.Change) {
		c.Put(v)
		for _, b := range bricks {
			require.NoError(pl.t, transaction.AddBrick(c, b))
		}
	})
	return v, bricks
}

func (pl *pool) setState(v state.Volume, s state.VolumeState) {
	v.State = s
	pl.commit(func(c *store.Change) { c.Put(v) })
}

func (pl *pool) delete(v state.Volume) {
	pl.commit(func(c *store.Change) {
		c.Delete(v)
		for _, slot := range v.Slots() {
			transaction.DropBrick(c, slot.BrickRef)
		}
	})
}

func (pl *pool) eventually(what string, holds func() bool) {
	pl.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(pl.t, time.Now().Before(deadline), "never happened: %s", what)
	}
}

// boot starts a new manager.
func (p *peer) boot() {
	t := p.pool.t
	m, err := New(p.cfg)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	for network, address := range map[string]string{"tcp": p.cfg.Presence().ClientAddress, "unix": p.cfg.Socket} {
		listener, err := net.Listen(network, address)
		require.NoError(t, err)
		tasks.Go(func() {
			<-ctx.Done()
			assert.NoError(t, listener.Close())
		})
		tasks.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				tasks.Go(func() { m.Server.ServeConn(ctx, conn) })
			}
		})
	}
	p.run.Store(&daemonRun{uuid.New(), m})
	tasks.Go(func() { assert.NoError(t, m.Run(ctx)) })
	p.Parts, p.halt = m, func() {
		p.run.Store(nil)
		cancel()
		tasks.Wait()
	}
}

// powerOff ends the manager and all that it started, and unmounts its bricks.
func (p *peer) powerOff() {
	t := p.pool.t
	p.halt()
	bricks, err := p.Runner.Adopt()
	require.NoError(t, err)
	for _, b := range bricks {
		require.NoError(t, b.Stop(context.Background()))
	}
	mux := process.NewMux(p.Runner, brickport.NewAllocator(p.cfg.Ports), nil)
	defer mux.Release()
	bricks, err = mux.Adopt()
	require.NoError(t, err)
	for _, b := range bricks {
		require.NoError(t, b.Process.Stop(context.Background()))
	}
	daemon, err := shd.Adopt(p.Runner)
	require.NoError(t, err)
	require.NoError(t, daemon.Sync(context.Background(), nil))
	points, _ := filepath.Glob(filepath.Join(p.dir, "bricks/*"))
	for _, point := range points {
		_ = unix.Unmount(point, unix.MNT_DETACH) // not all are mounted
	}
}

func (p *peer) report(q wire.Query) wire.Report {
	report, err := p.Reporter.Report(p.pool.t.Context(), q)
	require.NoError(p.pool.t, err)
	return report
}

func (p *peer) converge(v state.Volume) wire.Report {
	return p.report(wire.Query{VolumeID: v.ID, Converge: true, Usage: true})
}

// await returns a brick's first report for which holds is true.
func (p *peer) await(b state.Brick, what string, holds func(wire.BrickReport) bool) (r wire.BrickReport) {
	p.pool.t.Helper()
	p.pool.eventually(what, func() bool {
		r = p.report(wire.Query{VolumeID: b.VolumeID}).Bricks[b.ID]
		return holds(r)
	})
	return r
}

func isOnline(r wire.BrickReport) bool { return r.Online && r.Error == "" }

func (p *peer) deviceRecord() state.Device {
	dev, _ := p.pool.view().Device(p.cfg.Self, p.device.ID)
	return dev
}

func image(b state.Brick) string { return filepath.Join(b.RootDevice, b.ID.String()+".img") }

// mount mounts a volume through the peer. The mount's log is DIR.log.
func (p *peer) mount(v state.Volume) (dir string) {
	t := p.pool.t
	dir, err := os.MkdirTemp(p.pool.dir, "mount")
	require.NoError(t, err)
	cmd := exec.Command("glusterfs", "--no-daemon", "--volfile-server", p.cfg.Presence().Host(),
		"--volfile-id", "/"+v.Name, "--log-file", dir+".log", dir)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = unix.Unmount(dir, unix.MNT_DETACH) // it may never have been mounted
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p.pool.eventually("the volume is mounted", func() bool {
		var fs unix.Statfs_t
		return unix.Statfs(dir, &fs) == nil && fs.Type == unix.FUSE_SUPER_MAGIC
	})
	return dir
}

// write makes a file that holds its own name.
func write(t *testing.T, dir, name string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
}

func holds(dir, name string) bool {
	data, err := os.ReadFile(filepath.Join(dir, name))
	return err == nil && string(data) == name
}

func alive(pid int) bool { return unix.Kill(pid, 0) == nil }

func presenceAt(host string) func() state.Presence {
	return func() state.Presence { return state.Presence{ClientAddress: host + ":24007"} }
}
