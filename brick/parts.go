package brick

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/check"
	"github.com/bricklayer-storage/bricklayer/brick/clients"
	"github.com/bricklayer-storage/bricklayer/brick/device"
	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/rename"
	"github.com/bricklayer-storage/bricklayer/brick/report"
	"github.com/bricklayer-storage/bricklayer/brick/scrub"
	"github.com/bricklayer-storage/bricklayer/brick/selfheal"
	"github.com/bricklayer-storage/bricklayer/brick/server"
	"github.com/bricklayer-storage/bricklayer/brick/space"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
)

const (
	// exitGrace is how long Run waits for work that a hung disk holds up.
	exitGrace = 3 * time.Second
	// portsFile is in the state directory.
	portsFile = "brick-ports.json"
)

// Parts is all that looks after one peer's bricks. It makes the parts and runs them, and
// none of them knows of it.
type Parts struct {
	Reconciler *Reconciler
	Devices    *device.Manager
	Server     *server.Server
	SelfHeal   *selfheal.Daemon
	Scrubber   *scrub.Scrubber
	Mender     *rename.Mender
	Reporter   *report.Reporter
	Checker    *check.Checker
	Runner     *process.Runner

	local   status.Local
	running *running
	loops   []func(context.Context)
}

// New adopts the peer's running bricks and self-heal daemon. It does not wait
// for the store, so their ports are served even without quorum. The Parts
// hold handles on those processes until Run returns.
func New(cfg Config) (*Parts, error) {
	runner, err := process.NewRunner(process.Config{PeerID: cfg.Self, RunDir: cfg.RunDir, LogDir: cfg.LogDir, VolfileSocket: cfg.Socket})
	if err != nil {
		return nil, err
	}
	boot, err := status.BootOf(cfg.RunDir)
	if err != nil {
		return nil, fmt.Errorf("tell this boot from the last: %w", err)
	}
	p := &Parts{Runner: runner, local: status.Local{
		Self: cfg.Self, Store: cfg.Store, Table: status.NewTable(cfg.Ports),
		Presence: cfg.Presence, Online: cfg.Online, Metrics: cfg.Metrics, Log: cfg.Log,
	}}
	// A shared process needs the server only once it is given a brick or loses one.
	p.running, err = adopt(runner, p.local.Table.Ports, func(shared uuid.UUID) { p.Server.AnnounceTo(shared) })
	if err != nil {
		return nil, err
	}
	if err := p.wire(cfg, boot); err != nil {
		p.running.release()
		return nil, err
	}
	p.local.Table.Ports.Attend(filepath.Join(cfg.StateDir, portsFile), func(err error) {
		cfg.Log.WithError(err).Warn("cannot note which brick ports were used")
	})
	return p, nil
}

func (p *Parts) wire(cfg Config, boot status.Boot) (err error) {
	local, peers := p.local, cfg.Peers
	disks := disk.NewReader(local.Table)
	shortages := space.ShortageNotes{RunDir: cfg.RunDir, Boot: boot.ID}

	p.SelfHeal = selfheal.NewDaemon(local, peers, p.running.selfHeal)
	heals := selfheal.NewTrigger(local, p.SelfHeal, disks)
	p.Scrubber, err = scrub.New(scrub.Config{Local: local, Peers: peers, Heals: heals, Disks: disks, Shortages: shortages, Booted: boot.Time})
	if err != nil {
		return err
	}
	room := space.New(space.Config{Local: local, Runner: p.Runner, Shortages: shortages, Heals: heals, Scrubber: p.Scrubber})
	p.Mender = rename.NewMender(local, peers, heals, p.Scrubber)
	renames := rename.NewWatch(local, peers, p.Mender)
	outages := clients.NewOutages(local, peers, p.SelfHeal)
	p.Server = server.New(server.Config{
		Local: local, Peers: peers, HasQuorum: cfg.HasQuorum, Mux: p.running.mux, Gate: p.Scrubber, Outages: outages,
		AfterBoot: len(p.running.bricks) == 0,
	})
	p.Devices = device.New(local)
	dirs := &Directories{local: local, devices: p.Devices, reserved: []string{cfg.StateDir, cfg.RunDir, cfg.LogDir}}
	p.Reconciler = newReconciler(local, neighbours{
		runner: p.Runner, mux: p.running.mux, peers: peers, devices: p.Devices, server: p.Server,
		selfHeal: p.SelfHeal, heals: heals, scrubber: p.Scrubber, space: room, renames: renames, onEvent: cfg.Emit,
	}, dirs, cfg.LogDir, p.running.bricks)
	p.Reporter = &report.Reporter{
		Local: local, Boot: boot.ID, Runner: p.Runner, Disks: disks, Locks: clients.NewLocks(local), Bricks: p.Reconciler,
		Directories: dirs, Devices: p.Devices, Heals: heals, Scrubber: p.Scrubber, Space: room, Renames: renames, Ports: p.Server,
	}
	p.Checker = check.New(local, p.Runner, p.Reconciler, p.Devices, p.SelfHeal)

	p.loops = []func(context.Context){
		p.Reconciler.run, p.Devices.Run, p.SelfHeal.Run, p.Scrubber.Run, room.Run, renames.Run,
		func(ctx context.Context) { heals.Run(ctx, p.Scrubber) },
		func(ctx context.Context) { outages.Run(ctx, p.Server) },
	}
	return nil
}

// Run works until ctx ends, and leaves bricks, mounts and the self-heal daemon
// as they are. Call it once. It also runs the others, and waits for them at the
// end as for its own work.
func (p *Parts) Run(ctx context.Context, others ...func(context.Context)) error {
	defer p.release()
	p.Reconciler.begin(ctx)
	var tasks sync.WaitGroup
	for _, run := range slices.Concat(p.loops, others) {
		tasks.Go(func() { run(ctx) })
	}
	ended := make(chan struct{})
	go func() {
		tasks.Wait()
		close(ended)
	}()
	<-ctx.Done()
	select {
	case <-ended:
	case <-time.After(exitGrace):
		p.local.Log.Warn("work on a brick is held up, perhaps by its disk; not waiting for it")
	}
	return nil
}

// release lets go of everything. A task that is still held up in the kernel
// takes no further step, since its context has ended.
func (p *Parts) release() {
	p.Reconciler.events.changes.Close()
	p.running.selfHeal.Release()
	p.running.mux.Release()
	p.local.Table.Ports.Close()
	for _, b := range p.local.Table.Processes() {
		b.Release()
	}
}
