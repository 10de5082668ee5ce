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
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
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

// PeerClient reaches the managers of all peers.
type PeerClient interface {
	heal.Siblings
	transaction.Peers
	Names(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
	CompareNames(ctx context.Context, brick state.BrickRef) error
	HoldHeals(ctx context.Context, hold wire.HealHold) error
	Blame(ctx context.Context, blame wire.Blame) error
	Indexed(ctx context.Context, q wire.IndexQuery) (wire.IndexAnswer, error)
	RecordBlames(ctx context.Context, brick state.BrickRef) (wire.BlameOutcome, error)
	ReplicaNames(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
	MoveName(ctx context.Context, move wire.NameMove) error
	Park(ctx context.Context, stale wire.StaleName) error
	Sight(ctx context.Context, q wire.SightQuery) (wire.Sighting, error)
	Unhide(ctx context.Context, u wire.Unhiding) error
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
	indexGaps           *status.Notes[bool]
	suspected           *status.Notes[suspects]
	disks               *disk.Reader
	holds               *status.Notes[holdEnds]
	runner              *process.Runner
	mux                 *process.Mux
	volfiles            *volfileServer
	server              *rpc.Server
	healer              *healer
	indices             *indexWatch
	renames             *renameWatch
	Devices             *device.Manager
	work                *status.Controller
	suspects            *status.Controller
	shards              *status.Controller
	diskReads           singleflight.Group
	swept               struct{ running, others cursor }
	// searching is held by the one search of all the disks.
	searching *semaphore.Weighted
	// removing is held by the one mount that has shards removed.
	removing *semaphore.Weighted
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
	m.indexGaps, m.suspected = status.NewNotes[bool](known), status.NewNotes[suspects](known)
	m.disks, m.holds = disk.NewReader(known), status.NewNotes[holdEnds](known)
	m.descriptionFailures = status.NewNotes[controller.LogOnce](known)
	m.searching = semaphore.NewWeighted(1)
	m.work = local.NewQuorateController("bricks", m.lockAndReconcile)
	m.suspects = local.NewController("full-bricks", m.checkSuspects)
	m.shards, m.removing = local.NewQuorateController("shards", m.removeShards), semaphore.NewWeighted(1)
	m.healer = newHealer(local, cfg.Peers, m.disks, daemon)
	m.renames = newRenameWatch(m)
	m.healer.returned = m.renames.returned
	m.volfiles = newVolfileServer(cfg, local, mux)
	m.volfiles.connections = newConnections(local, m.checkForConnection, cfg.Store.Quorate)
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
	if m.indices, err = newIndexWatch(local, m.recordWatched); err != nil {
		m.release()
		return nil, err
	}
	return m, nil
}

// Run works until ctx ends, and leaves bricks, mounts and the self-heal daemon
// as they are. Call it once. It also runs the others, and waits for them at the
// end as for its own work.
func (m *Manager) Run(ctx context.Context, others ...func(context.Context)) error {
	defer m.release()
	defer m.indices.close()
	for _, p := range m.local.Table.Processes() {
		m.supervise(ctx, p)
		// The last daemon may have ended in the middle of that.
		m.healer.lengths.Wake(p.ID, controller.Background)
	}
	m.handleEvents()
	m.tasks.Go(func() { m.work.Run(ctx) })
	m.tasks.Go(func() { m.Devices.Run(ctx) })
	m.tasks.Go(func() { m.renames.run(ctx) })
	m.tasks.Go(func() { m.indices.run(ctx) })
	m.tasks.Go(func() { m.volfiles.connections.checks.Run(ctx) })
	for _, run := range others {
		m.tasks.Go(func() { run(ctx) })
	}
	m.tasks.Go(func() { m.watchSilence(ctx) })
	m.tasks.Go(func() { m.healer.keepDaemon(ctx) })
	m.tasks.Go(func() { m.healer.backlogs.Run(ctx) })
	m.tasks.Go(func() { m.healer.watchParkings(ctx) })
	m.tasks.Go(func() { m.healer.lengths.Run(ctx) })
	m.tasks.Go(func() { m.suspects.Run(ctx) })
	m.tasks.Go(func() { m.shards.Run(ctx) })
	m.tasks.Go(func() { m.healer.names.Run(ctx) })
	m.tasks.Go(func() { m.healer.listings.Run(ctx) })
	m.tasks.Go(func() { m.healer.rechecks.bricks.Run(ctx) })
	m.tasks.Go(func() { m.healer.relists.bricks.Run(ctx) })

	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for poll := time.After(wake.UntilBeat(peerPollInterval)); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-m.changes.Ready():
			m.handleEvents()
		case <-poll:
			m.healer.noticeReturns()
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
	m.healer.daemon.Release()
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
