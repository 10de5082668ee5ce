// Package selfheal keeps this peer's self-heal daemon, and triggers its heals for as long
// as a brick has a backlog.
package selfheal

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/shd"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// reviewDelay lets the changes of a busy pool share one review. It also lets
// the other bricks of a volume come up first, since the daemon retries a brick
// only every 3 s, and leaves the processors to the volume's first mount.
const reviewDelay = 500 * time.Millisecond

// dropWatch is the pause between looks at a daemon that is dropping a graph.
const dropWatch = 3 * time.Second

// Peers reaches the bricks of every peer, this one included.
type Peers interface {
	Names(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
}

// Daemon keeps the self-heal daemon running with the right volumes.
// Nothing waits for it, so its failures fail no request.
type Daemon struct {
	local   status.Local
	peers   Peers
	keeper  *shd.Keeper
	reviews chan struct{}
	// restarts asks for the daemon's process to be replaced, and takes the
	// outcome of stopping it.
	restarts chan chan<- error
	// fault is why the daemon is not as it should be, or nil.
	fault atomic.Pointer[error]

	mu sync.Mutex
	// due names the volumes that the next review is to look at. It is nil if
	// that is all of them.
	due map[string]bool
}

// NewDaemon returns a Daemon that has yet to Run.
func NewDaemon(local status.Local, peers Peers, keeper *shd.Keeper) *Daemon {
	d := &Daemon{local: local, peers: peers, keeper: keeper, reviews: make(chan struct{}, 1), restarts: make(chan chan<- error)}
	keeper.HealsDirectories = d.healsDirectories
	return d
}

// PID returns the id of the daemon's process, or 0 if there is none.
func (d *Daemon) PID() int {
	if p := d.keeper.Daemon(); p != nil {
		return p.PID()
	}
	return 0
}

// Fault says why the daemon is not as it should be, or returns nil.
func (d *Daemon) Fault() error {
	if fault := d.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Restart stops the daemon's process, and has another started.
func (d *Daemon) Restart(ctx context.Context) error {
	stopped := make(chan error, 1)
	select {
	case d.restarts <- stopped:
		return <-stopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Review has all the daemon's volumes compared with the records.
func (d *Daemon) Review() {
	d.swapDue(nil)
	wake.Nudge(d.reviews)
}

// ReviewVolume is Review for one volume, and costs nothing for the others.
func (d *Daemon) ReviewVolume(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.due != nil {
		d.due[name] = true
	}
	wake.Nudge(d.reviews)
}

func (d *Daemon) swapDue(next map[string]bool) (was map[string]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	was, d.due = d.due, next
	return was
}

// Run has the daemon run with the right volumes until ctx ends.
func (d *Daemon) Run(ctx context.Context) {
	backoff := controller.DefaultBackoff()
	var retry <-chan time.Time
	var failures int
	var lastFailure time.Time
	fail := func(err error) time.Duration {
		if time.Since(lastFailure) > status.StableAfter {
			failures = 0
		}
		failures, lastFailure = failures+1, time.Now()
		d.fault.Store(&err)
		d.local.Log.WithError(err).Warnf("self-heal is at fault; trying again in %s", backoff.After(failures))
		return backoff.After(failures)
	}
	for ended := d.keeper.Done(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ended:
			ended, retry = nil, time.After(fail(d.keeper.Daemon().Err()))
			continue
		case stopped := <-d.restarts:
			// With no volume it stops, and the review below starts another.
			stopped <- d.keeper.Sync(ctx, nil)
			d.swapDue(nil)
			ended = nil
		case <-d.reviews:
			select {
			case <-ctx.Done():
				return
			case <-time.After(reviewDelay):
			}
		case <-retry:
		}
		// They are taken first, so that the snapshot shows what made them due.
		names := d.swapDue(map[string]bool{})
		snap, err := d.local.Store.Sync(ctx)
		if err != nil {
			d.swapDue(nil)
			retry = time.After(backoff.First)
			continue
		}
		before, dropping := d.keeper.Daemon(), d.keeper.Dropping()
		if names == nil {
			err = d.keeper.Sync(ctx, d.volumes(snap, snap.BricksOf(d.local.Self)))
		} else {
			err = d.keeper.Amend(ctx, names, d.volumes(snap, d.bricksOf(snap, names)))
		}
		if after := d.keeper.Daemon(); before != nil && after != before && (after != nil || err != nil) {
			d.noteReplacement(before, dropping)
		}
		ended, retry = d.keeper.Done(), nil
		if err != nil && ctx.Err() == nil {
			d.swapDue(nil)
			ended, retry = nil, time.After(fail(err))
		} else {
			d.fault.Store(nil)
			if d.keeper.Dropping() {
				retry = time.After(dropWatch)
			}
		}
	}
}

// noteReplacement logs how a daemon ended that was still needed.
func (d *Daemon) noteReplacement(before *process.Process, dropping bool) {
	if log := d.local.Log.WithError(before.Err()); dropping {
		log.Warn("replaced the self-heal daemon, which had not let go of a volume's old graph")
	} else {
		log.Info("replaced the self-heal daemon")
	}
}

// bricksOf lists this peer's bricks of the named volumes.
func (d *Daemon) bricksOf(snap *store.Snapshot, names map[string]bool) []state.Brick {
	var bricks []state.Brick
	for name := range names {
		v, _ := snap.Volume(name)
		for _, id := range status.BricksOn(v, d.local.Self) {
			if b, ok := snap.Brick(d.local.Ref(id)); ok {
				bricks = append(bricks, b)
			}
		}
	}
	return bricks
}

// volumes lists what the daemon is to heal for some of this peer's bricks. A
// volume waits for the first start of a brick here, because the daemon retries
// a brick only every 3 s.
func (d *Daemon) volumes(snap *store.Snapshot, bricks []state.Brick) []volfile.Layout {
	var layouts []volfile.Layout
	listed := map[uuid.UUID]bool{}
	ports := volfile.ClientPorts(snap.Peers())
	for _, b := range bricks {
		if s := d.local.Table.Get(b.ID); listed[b.VolumeID] || (!s.SignedIn && s.LastError == "") {
			continue
		}
		if v, subvol, ok := status.PlaceOf(snap, b); ok && status.Serves(v) && subvol.Redundant() {
			listed[v.ID] = true
			layouts = append(layouts, volfile.Layout{Volume: v, Bricks: snap.BricksIn(v), ClientPorts: ports})
		}
	}
	return layouts
}
