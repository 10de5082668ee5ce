package scrub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The names on the bricks of a dispersed subvolume are compared whenever one of
// them has cause. All ask the first brick's peer, so that they share its walks.

const (
	// listingPause spaces the looks at a name that differs.
	listingPause = time.Second
	// listingTimeout bounds one answer. A directory can hold millions of names.
	listingTimeout = 10 * time.Minute
)

var (
	errDirectoriesHealing = errors.New("directories are still being healed")
	errNamesDiffer        = errors.New("they differed, and are compared again after a heal")
)

// comparison is the course of the walks of one brick, until one finds all alike.
type comparison struct {
	// err is the outcome of the last.
	err error
	// cause is that of the last walk that was in vain.
	cause string
	// failures counts those that were in vain, and retry is when the next may begin.
	failures int
	retry    time.Time
}

// failed doubles the pause, because a walk is costly and a heal may not help.
func (c comparison) failed(err error, now time.Time) comparison {
	pause := retry.Backoff{First: time.Second, Max: walkRetry}.After(c.failures + 1)
	return comparison{err: err, cause: err.Error(), failures: c.failures + 1, retry: now.Add(pause)}
}

// Compare returns nil if a walk of a disperse brick, begun after the call,
// finds the same names on all bricks of its subvolume.
func (n *Names) Compare(ctx context.Context, brick state.BrickRef) error {
	select {
	case <-n.listings.Wake(brick.ID, controller.Background):
	case <-ctx.Done():
		return ctx.Err()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.compared[brick.ID].err
}

// checkEntries has the names of a disperse brick's subvolume compared.
func (n *Names) checkEntries(ctx context.Context, b state.Brick, subvol state.Subvol) time.Duration {
	// A peer's return, or a brick's start, calls for this again.
	if slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.Stale || n.local.Away(s) }) || len(subvol.At(state.Waiting)) > 0 {
		return 0
	}
	due := ecdir.NeedsEntryCheck(b.Path)
	err := due.Resolve(func() error {
		if found, err := disk.ReadBacklog(ctx, b, healindex.Query{Path: b.Path, Kind: subvol.Kind, Now: time.Now()}); err != nil {
			return err
		} else if found.Directories {
			return errDirectoriesHealing
		}
		return n.peers.CompareNames(ctx, subvol.Slots[0].BrickRef)
	})
	switch {
	case errors.Is(err, errDirectoriesHealing):
		return 0 // Each look at the backlog calls for this again.
	case err != nil:
		n.local.Log.WithField("brick", b.ID).WithError(err).Debug("the names on the bricks are not known to be the same yet")
		return namesRetry
	case due.IsSet():
		return controller.DefaultBackoff().First
	}
	return 0
}

// compareListings does one walk for Compare.
func (n *Names) compareListings(ctx context.Context, id uuid.UUID) time.Duration {
	n.mu.Lock()
	c := n.compared[id]
	n.mu.Unlock()
	if time.Now().Before(c.retry) {
		return 0
	}
	if walked, err := n.markUnlike(ctx, id); walked && err != nil {
		c = c.failed(err, time.Now())
	} else {
		c.err = err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.compared[id] = c
	if c.err == nil {
		delete(n.compared, id)
	}
	return 0
}

func (n *Names) markUnlike(ctx context.Context, id uuid.UUID) (walked bool, _ error) {
	b, _, subvol, ok := n.local.Find(id)
	wanted := func() bool { return ctx.Err() == nil && n.local.Table.Get(id).Online() }
	if !ok || subvol.Kind != state.Disperse || !wanted() {
		return false, errNotYet
	}
	ask := func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		ctx, cancel := context.WithTimeout(ctx, listingTimeout)
		defer cancel()
		walked = walked || !q.Healing
		return n.peers.Names(ctx, q)
	}
	walk := compare.Comparison{Brick: b.Path, Subvol: subvol, Ask: ask, Pause: listingPause}
	marked, err := ecdir.MarkMismatched(ctx, walk, wanted)
	n.shareOutcome(ctx, subvol, err)
	log := n.local.Log.WithFields(logrus.Fields{"volume": b.VolumeName, "brick": id})
	// Not while names differ: their heal changes which files there are.
	if err == nil && len(marked) == 0 {
		var behind int
		behind, err = ec.MarkBehind(ctx, walk, wanted)
		if behind > 0 {
			log.WithField("files", behind).Info("found files or directories whose versions differ from brick to brick; they are healed")
			n.heals.HealNow(id)
		}
	}
	for gfid, was := range marked {
		if was {
			continue
		}
		log.WithField("directory", ondisk.Identify(b.Path, wire.File{GFID: gfid}).Name()).
			Warn("the bricks differ in their names with no mark, as after a heal that was cut short; they are healed")
	}
	if err != nil && walked {
		log.WithError(err).Warn("the comparison of the bricks' names has failed; trying again")
	}
	if len(marked) > 0 || errors.Is(err, ecdir.ErrNameless) {
		_ = ecdir.NeedsEntryCheck(b.Path).Set() // Without the note, only health does not wait.
		n.heals.HealNow(id)
		return walked, cmp.Or(err, errNamesDiffer)
	}
	return walked, err
}

// uncompared says why the walks of a brick are in vain, or returns "".
func (n *Names) uncompared(id uuid.UUID) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.compared[id].cause
}

// requireEntryCheck has a rebuild wait for a comparison when one of its disperse
// bricks starts. A power cut may have taken names that were healed.
func requireEntryCheck(b state.Brick, subvol state.Subvol) error {
	if subvol.Kind != state.Disperse || !subvol.Rebuild.Active() {
		return nil
	}
	return ecdir.NeedsEntryCheck(b.Path).Set()
}

// One peer compares a dispersed subvolume's names, and any may order a heal. So each
// brick keeps the outcome on its own disk, where it outlasts restarts and the loss
// of the others.

// HoldHeals sets or drops a brick's ecdir.HealHold.
func (n *Names) HoldHeals(_ context.Context, hold wire.HealHold) error {
	path, err := n.local.ServingPath(hold.Brick.ID)
	if err != nil {
		return err
	}
	return ecdir.HealHold(path).Set(hold.Cause)
}

// shareOutcome tells each brick of a subvolume how a comparison of its names ended. A
// hold on any brick has the comparison repeated, so one that is missed hears later.
func (n *Names) shareOutcome(ctx context.Context, subvol state.Subvol, outcome error) {
	var cause string
	if errors.Is(outcome, ecdir.ErrNameless) {
		cause = outcome.Error()
	} else if outcome != nil {
		return // It shows nothing.
	}
	for _, slot := range subvol.Slots {
		asking, cancel := context.WithTimeout(ctx, callTimeout)
		err := n.peers.HoldHeals(asking, wire.HealHold{Brick: slot.BrickRef, Cause: cause})
		cancel()
		if err != nil && cause != "" {
			n.local.Log.WithField("slot", slot.Name).WithError(err).Warn("cannot tell a brick that a full heal would destroy a file")
		}
	}
}

// compareAnew has a brick's names compared, with no pause for earlier failures.
func (n *Names) compareAnew(id uuid.UUID) {
	n.mu.Lock()
	if c, failed := n.compared[id]; failed {
		c.failures, c.retry = 0, time.Time{}
		n.compared[id] = c
	}
	n.mu.Unlock()
	n.due.Wake(id, controller.Background)
}
