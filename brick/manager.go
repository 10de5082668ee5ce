// Package brick brings this peer's bricks to their recorded state, keeps the
// self-heal daemon, and answers GlusterFS processes.
//
// A change of a record wakes the bricks that it concerns. A pass over one
// brick then takes steps until none is left, each decided from a view of the
// store that was confirmed just before. Without quorum no step is taken, and
// whatever runs is left running.
package brick

import (
	"context"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/bricklayer-storage/bricklayer/brick/device"
	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/rename"
	"github.com/bricklayer-storage/bricklayer/brick/scrub"
	"github.com/bricklayer-storage/bricklayer/brick/selfheal"
	"github.com/bricklayer-storage/bricklayer/brick/space"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// sweepInterval spaces the sweeps over bricks and devices. They find what no
	// record or process announces, such as storage that was taken away.
	sweepInterval = 2 * time.Minute
	// peerPollInterval spaces the looks at which peers are online.
	peerPollInterval = 500 * time.Millisecond
	// exitGrace is how long Run waits for work that a hung disk holds up.
	exitGrace = 3 * time.Second
	// portsFile is in the state directory.
	portsFile = "brick-ports.json"
)

// PeerClient reaches the bricks of every peer, this one included.
type PeerClient interface {
	scrub.Peers
	rename.Peers
	// RunOf is new at each start of a peer's daemon. It must not wait.
	RunOf(peer uuid.UUID) uuid.UUID
}

// Config is what a Manager needs.
type Config struct {
	Self uuid.UUID
	// Presence says where clients reach ServeConn and the bricks, which may change. It must not wait.
	Presence       func() state.Presence
	RunDir, LogDir string
	// StateDir has the list of used brick ports, and is kept free of explicit bricks.
	StateDir string
	// Socket is the Unix socket whose connections reach ServeConn. Bricks
	// fetch their volfiles from it and sign in on it.
	Socket string
	Ports  brickport.Range
	Store  *store.Store
	// Online reports whether another peer answers. It must not wait.
	Online func(uuid.UUID) bool
	// HasQuorum, unless nil, reports whether another peer reaches the store. It must not wait.
	HasQuorum func(uuid.UUID) bool
	// Emit, unless nil, hears of a process that has started, stopped or
	// crashed, as the name of an event. It must not wait.
	Emit func(event string, b state.Brick, cause error)
	// Peers reaches the Manager of every peer, this one included.
	Peers   PeerClient
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// Manager looks after one peer's bricks.
type Manager struct {
	cfg                 Config
	began               time.Time
	descriptionFailures *status.Notes[controller.LogOnce]
	boot                status.Boot
	local               status.Local
	peers               PeerClient
	disks               *disk.Reader
	runner              *process.Runner
	mux                 *process.Mux
	volfiles            *volfileServer
	server              *rpc.Server
	Devices             *device.Manager
	work                *status.Controller
	shd                 *process.SelfHeal
	SelfHeal            *selfheal.Daemon
	trigger             *selfheal.Trigger
	Scrubber            *scrub.Scrubber
	space               *space.Keeper
	Mender              *rename.Mender
	renames             *rename.Watch
	online              map[uuid.UUID]uuid.UUID
	diskReads           singleflight.Group
	swept               struct{ running, others cursor }
	// searching is held by the one search of all the disks.
	searching *semaphore.Weighted
	// locks holds a channel for each brick whose storage is being worked on.
	locks sync.Map
	// adopted holds the brick processes that ran before this Manager did.
	adopted map[uuid.UUID]*process.Brick
	// tasks owns every goroutine that Run starts, directly or not.
	tasks sync.WaitGroup

	// following guards the subscription and quorate.
	following sync.Mutex
	changes   *store.Subscription
	quorate   bool
}

// Check reports, in one line, a missing program that every peer needs.
func Check() error {
	if err := install.Check(); err != nil {
		return err
	}
	return storage.CheckFilesystems()
}

// New adopts the peer's running bricks and self-heal daemon. It does not wait
// for the store, so their ports are served even without quorum. The Manager
// holds handles on those processes until Run returns.
func New(cfg Config) (*Manager, error) {
	runner, err := process.NewRunner(process.Config{
		PeerID: cfg.Self, RunDir: cfg.RunDir, LogDir: cfg.LogDir, VolfileSocket: cfg.Socket,
	})
	if err != nil {
		return nil, err
	}
	boot, err := status.BootOf(cfg.RunDir)
	if err != nil {
		return nil, fmt.Errorf("tell this boot from the last: %w", err)
	}
	daemon, err := runner.SelfHeal()
	if err != nil {
		return nil, fmt.Errorf("look for the self-heal daemon: %w", err)
	}
	adopted, err := runner.Adopt()
	if err != nil {
		daemon.Release()
		return nil, fmt.Errorf("look for running bricks: %w", err)
	}

	var m *Manager
	known := status.NewTable(cfg.Ports)
	mux := process.NewMux(runner, known.Ports, func(shared uuid.UUID) { m.announceTo(shared) })
	attached, err := mux.Adopt()
	if err != nil {
		mux.Release()
		daemon.Release()
		for _, p := range adopted {
			p.Release()
		}
		return nil, fmt.Errorf("look for shared brick processes: %w", err)
	}
	maps.Copy(adopted, attached)

	local := status.Local{Self: cfg.Self, Store: cfg.Store, Table: known, Presence: cfg.Presence, Online: cfg.Online, Metrics: cfg.Metrics, Log: cfg.Log}
	m = &Manager{cfg: cfg, began: time.Now(), boot: boot, local: local, peers: cfg.Peers, runner: runner, mux: mux, adopted: adopted, Devices: device.New(local), changes: cfg.Store.Subscribe()}
	m.disks, m.shd = disk.NewReader(known), daemon
	m.SelfHeal = selfheal.NewDaemon(local, cfg.Peers, daemon)
	m.trigger = selfheal.NewTrigger(local, m.SelfHeal, m.disks)
	m.descriptionFailures = status.NewNotes[controller.LogOnce](known)
	m.searching = semaphore.NewWeighted(1)
	m.work = local.NewQuorateController("bricks", m.lockAndReconcile)
	m.volfiles = newVolfileServer(cfg, local, mux)
	mux.PingTimeoutOf = m.volfiles.pingTimeoutOf
	m.server = rpc.NewServer(m.volfiles, cfg.Log)
	if len(adopted) > 0 {
		m.volfiles.booting.skip()
	}
	for id, p := range adopted {
		m.local.Table.Adopt(p)
		m.work.Wake(id, controller.Serving)
		cfg.Log.WithFields(logrus.Fields{"brick": id, "pid": p.PID(), "port": p.Port}).Info("adopted a running brick")
	}
	known.Ports.Attend(filepath.Join(cfg.StateDir, portsFile), func(err error) {
		cfg.Log.WithError(err).Warn("cannot note which brick ports were used")
	})
	shortages := space.ShortageNotes{RunDir: cfg.RunDir, Boot: boot.ID}
	m.Scrubber, err = scrub.New(scrub.Config{Local: local, Peers: cfg.Peers, Heals: m.trigger, Disks: m.disks, Shortages: shortages, Booted: boot.Time})
	if err != nil {
		m.release()
		return nil, err
	}
	m.volfiles.gate = m.Scrubber
	m.space = space.New(space.Config{Local: local, Runner: runner, Shortages: shortages, Heals: m.trigger, Scrubber: m.Scrubber})
	m.Mender = rename.NewMender(local, cfg.Peers, m.trigger, m.Scrubber)
	m.renames = rename.NewWatch(local, cfg.Peers, m.Mender)
	return m, nil
}

// Run works until ctx ends, and leaves bricks, mounts and the self-heal daemon
// as they are. Call it once. It also runs the others, and waits for them at the
// end as for its own work.
func (m *Manager) Run(ctx context.Context, others ...func(context.Context)) error {
	defer m.release()
	for _, p := range m.local.Table.Processes() {
		m.supervise(ctx, p)
		m.Scrubber.BrickAdopted(p.ID)
	}
	m.handleEvents()
	m.tasks.Go(func() { m.work.Run(ctx) })
	m.tasks.Go(func() { m.Devices.Run(ctx) })
	m.tasks.Go(func() { m.renames.Run(ctx) })
	m.tasks.Go(func() { m.SelfHeal.Run(ctx) })
	m.tasks.Go(func() { m.trigger.Run(ctx, m.Scrubber) })
	m.tasks.Go(func() { m.Scrubber.Run(ctx) })
	m.tasks.Go(func() { m.space.Run(ctx) })
	for _, run := range others {
		m.tasks.Go(func() { run(ctx) })
	}
	m.tasks.Go(func() { m.watchSilence(ctx) })

	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for poll := time.After(wake.UntilBeat(peerPollInterval)); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-m.changes.Ready():
			m.handleEvents()
		case <-poll:
			m.noticeReturns()
			poll = time.After(wake.UntilBeat(peerPollInterval))
		case <-sweep.C:
			m.sweep()
		}
	}
}

// release lets go of everything. A task that is still held up in the kernel
// takes no further step, since its context has ended.
func (m *Manager) release() {
	ended := make(chan struct{})
	go func() {
		m.tasks.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(exitGrace):
		m.local.Log.Warn("work on a brick is held up, perhaps by its disk; not waiting for it")
	}
	m.changes.Close()
	m.shd.Release()
	m.mux.Release()
	m.local.Table.Ports.Close()
	for _, p := range m.local.Table.Processes() {
		p.Release()
	}
}

// ServeConn serves one GlusterFS RPC connection until it or ctx ends, and
// closes it. A caller counts as local if it came over a Unix socket.
func (m *Manager) ServeConn(ctx context.Context, conn net.Conn) { m.server.ServeConn(ctx, conn) }

// Runner starts this peer's GlusterFS processes.
func (m *Manager) Runner() *process.Runner { return m.runner }
