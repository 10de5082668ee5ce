package selfheal

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Mender mends what the self-heal daemon cannot, or would make worse.
type Mender interface {
	// CompareNames has the names on a disperse brick's subvolume compared, unless that is under way.
	CompareNames(id uuid.UUID)
	// RepairPartialWrites makes healable what it can of some files, and returns what no heal can mend.
	RepairPartialWrites(ctx context.Context, id uuid.UUID, files []uuid.UUID, stalled bool) (wire.Unhealable, error)
	// Stalled is for a backlog that heals have left no smaller for some seconds.
	Stalled(ctx context.Context, id uuid.UUID)
	// StillParked is for a brick with no backlog, whose parked directories several heals have not taken back.
	StillParked(ctx context.Context, id uuid.UUID)
	BeforeFullHeal(ctx context.Context, id uuid.UUID, backlog disk.Backlog)
	// BeforeHeal is for a backlog that could be read whole.
	BeforeHeal(ctx context.Context, id uuid.UUID)
}

// Trigger starts heals for as long as a brick has a backlog.
type Trigger struct {
	local  status.Local
	daemon *Daemon
	disks  *disk.Reader
	// mender is set by Run.
	mender Mender
	// backlogs is keyed by brick.
	backlogs *status.Controller
	parkings *parkings

	mu sync.Mutex
	// progress has, by brick, the heals started for its present backlog.
	progress map[uuid.UUID]healProgress
}

// NewTrigger returns a Trigger that has yet to Run.
func NewTrigger(local status.Local, daemon *Daemon, disks *disk.Reader) *Trigger {
	t := &Trigger{local: local, daemon: daemon, disks: disks, parkings: newParkings(local), progress: map[uuid.UUID]healProgress{}}
	// A heal is safe whatever the records say, so it needs no quorum.
	t.backlogs = local.NewController("heal-backlogs", t.triggerHeal)
	return t
}

// Run works until ctx ends. It takes the mender, which may itself need the Trigger.
func (t *Trigger) Run(ctx context.Context, mender Mender) {
	t.mender = mender
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { t.parkings.run(ctx) })
	t.backlogs.Run(ctx)
}

// Wake has a brick's backlog looked at now.
func (t *Trigger) Wake(id uuid.UUID) { t.backlogs.Wake(id, controller.Background) }

// WakeIdle is Wake for a backlog that is neither being looked at nor between two heals.
func (t *Trigger) WakeIdle(id uuid.UUID) { t.backlogs.WakeIdle(id) }

// HealNow has a brick's backlog looked at now, and its back-off begun anew.
func (t *Trigger) HealNow(id uuid.UUID) {
	t.mu.Lock()
	delete(t.progress, id)
	t.mu.Unlock()
	t.parkings.bricks.Wake(id, controller.Background)
	t.backlogs.Wake(id, controller.Background)
}

// triggerHeal starts a heal if a brick has a backlog that can be healed, and
// asks to run again until that is gone: a heal does nothing until the daemon
// has reconnected, and each may uncover further entries.
func (t *Trigger) triggerHeal(ctx context.Context, id uuid.UUID) time.Duration {
	t.parkings.bricks.WakeIdle(id)
	volume, backlog := t.healDue(ctx, id)
	if backlog.NeedsEntryCheck {
		t.mender.CompareNames(id)
	}
	// What is parked on a brick goes only in a heal that its own peer orders.
	entries, idle := backlog.Entries, backlog.Entries == 0 && !backlog.Leftovers.Parked
	t.mu.Lock()
	progress, full := t.progress[id].next(entries, time.Now())
	t.progress[id] = progress
	if idle {
		delete(t.progress, id)
	}
	t.mu.Unlock()
	if idle {
		return 0
	}
	log := t.local.Log.WithField("brick", id)
	if len(backlog.Fragments) > 0 && progress.heals > 1 {
		if left, err := t.mender.RepairPartialWrites(ctx, id, backlog.Fragments, time.Since(progress.shrank) > stallLimit/4); err != nil {
			log.WithError(err).Debug("the fragments cannot be compared yet")
		} else {
			t.mu.Lock()
			t.progress[id] = t.progress[id].saw(left)
			t.mu.Unlock()
		}
	}
	if time.Since(progress.shrank) > stallLimit/4 {
		t.mender.Stalled(ctx, id)
	} else if entries == 0 && progress.heals > 5 {
		t.mender.StillParked(ctx, id)
	}
	if full {
		t.mender.BeforeFullHeal(ctx, id, backlog)
	}
	if entries < healindex.Limit {
		t.mender.BeforeHeal(ctx, id)
	}
	err := t.daemon.startHeal(ctx, wire.HealRequest{VolumeID: volume, Full: full})
	if log := log.WithField("entries", entries); errors.Is(err, ecdir.ErrHeld) {
		log.WithError(err).Warn("the heal backlog does not shrink, and gets no full heal")
	} else if full {
		log.Info("the heal backlog does not shrink; starting a full heal")
	}
	if err != nil {
		log.WithError(err).Debug("the self-heal daemon cannot heal yet")
	}
	return healPause(progress.heals)
}

// Stalled says how long the heals of a brick's backlog have left it no smaller.
func (t *Trigger) Stalled(id uuid.UUID) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if progress, ok := t.progress[id]; ok {
		return time.Since(progress.shrank)
	}
	return 0
}

// healPause is the pause after the nth heal of one backlog. It stays at a
// second for as long as a returning brick and the reconnect to it may take.
func healPause(n int) time.Duration {
	const prompt = 10
	return max(time.Second, controller.DefaultBackoff().After(max(n-prompt, 1)))
}

// healDue reads a brick's backlog, or returns none if it cannot be healed now.
func (t *Trigger) healDue(ctx context.Context, id uuid.UUID) (volume uuid.UUID, _ disk.Backlog) {
	snap, s := t.local.Store.Snapshot(), t.local.Table.Get(id)
	b, _ := snap.Brick(t.local.Ref(id))
	v, subvol, ok := status.PlaceOf(snap, b)
	if !ok || !status.Serves(v) || !s.Online() || len(subvol.At(state.Waiting)) > 0 || slices.ContainsFunc(subvol.Joined(), t.local.Away) {
		return uuid.Nil, disk.Backlog{}
	}
	q := healindex.Query{Path: b.Path, Kind: subvol.Kind, Started: s.Process.Started(), Now: time.Now(), History: t.disks.FirstSeen()}
	found, err := disk.ReadBacklog(ctx, b, q)
	if err != nil {
		return uuid.Nil, disk.Backlog{}
	}
	return v.ID, found
}

// Unhealable returns what the last look at a brick's backlog found.
func (t *Trigger) Unhealable(id uuid.UUID) wire.Unhealable {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress[id].unhealable
}
