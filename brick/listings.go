package brick

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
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

// Names answers from a brick's directories.
func (m *Manager) Names(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	pathOf := m.local.ServingPath
	if q.Stopped {
		pathOf = m.mountedFragments
	}
	path, err := pathOf(q.Brick.ID)
	if err != nil {
		return wire.NameAnswer{}, err
	}
	if q.Healing {
		b, _ := m.local.Store.Snapshot().Brick(m.local.Ref(q.Brick.ID))
		query := heal.Query{Path: path, Kind: state.Disperse, Now: time.Now()}
		if s := m.local.Table.Get(b.ID); s.Online() {
			query.Started = s.Process.Started()
		}
		// The heal itself may be what keeps the disk from answering.
		found, err := m.disks.Read(ctx, b, query, false)
		return wire.NameAnswer{Healing: err != nil || found.Backlog.Directories}, nil
	}
	answer, err := heal.ReadNames(ctx, path, q)
	if answer.Uncounted {
		// The brick that asks is about to return. The marks must be sighted before a heal touches them.
		_, _ = heal.Read(ctx, heal.Query{Path: path, Kind: state.Disperse, Now: time.Now(), Sightings: m.disks.FirstSeen()})
	}
	return answer, err
}

// CompareNames returns nil if a walk of a disperse brick, begun after the call,
// finds the same names on all bricks of its subvolume.
func (m *Manager) CompareNames(ctx context.Context, brick state.BrickRef) error {
	h := m.healer
	select {
	case <-h.listings.Wake(brick.ID, controller.Background):
	case <-ctx.Done():
		return ctx.Err()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.compared[brick.ID].err
}

// checkEntries has the names of a disperse brick's subvolume compared.
func (h *healer) checkEntries(ctx context.Context, b state.Brick, subvol state.Subvol) time.Duration {
	// A peer's return, or a brick's start, calls for this again.
	if slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.Stale || h.local.Away(s) }) || len(subvol.At(state.Waiting)) > 0 {
		return 0
	}
	doubt := heal.Doubt(b.Path)
	err := doubt.Resolve(func() error {
		if found, err := disk.ReadBacklog(ctx, b, heal.Query{Path: b.Path, Kind: subvol.Kind, Now: time.Now()}); err != nil {
			return err
		} else if found.Directories {
			return errDirectoriesHealing
		}
		return h.peers.CompareNames(ctx, subvol.Slots[0].BrickRef)
	})
	switch {
	case errors.Is(err, errDirectoriesHealing):
		return 0 // Each look at the backlog calls for this again.
	case err != nil:
		h.local.Log.WithField("brick", b.ID).WithError(err).Debug("the names on the bricks are not known to be the same yet")
		return namesRetry
	case doubt.Stands():
		return controller.DefaultBackoff().First
	}
	return 0
}

// compareListings does one walk for CompareNames.
func (h *healer) compareListings(ctx context.Context, id uuid.UUID) time.Duration {
	h.mu.Lock()
	c := h.compared[id]
	h.mu.Unlock()
	if time.Now().Before(c.retry) {
		return 0
	}
	if walked, err := h.markUnlike(ctx, id); walked && err != nil {
		c = c.failed(err, time.Now())
	} else {
		c.err = err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.compared[id] = c; c.err == nil {
		delete(h.compared, id)
	}
	return 0
}

func (h *healer) markUnlike(ctx context.Context, id uuid.UUID) (walked bool, _ error) {
	b, _, subvol, ok := h.local.Find(id)
	wanted := func() bool { return ctx.Err() == nil && h.local.Table.Get(id).Online() }
	if !ok || subvol.Kind != state.Disperse || !wanted() {
		return false, errNotYet
	}
	ask := func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		ctx, cancel := context.WithTimeout(ctx, listingTimeout)
		defer cancel()
		walked = walked || !q.Healing
		return h.peers.Names(ctx, q)
	}
	walk := heal.Comparison{Brick: b.Path, Subvol: subvol, Ask: ask, Pause: listingPause}
	marked, err := walk.MarkUnlike(ctx, wanted)
	h.shareOutcome(ctx, subvol, err)
	log := h.local.Log.WithFields(logrus.Fields{"volume": b.VolumeName, "brick": id})
	// Not while names differ: their heal changes which files there are.
	if err == nil && len(marked) == 0 {
		var behind int
		if behind, err = walk.MarkBehind(ctx, wanted); behind > 0 {
			log.WithField("files", behind).Info("found files or directories whose versions differ from brick to brick; they are healed")
			h.healNow(id)
		}
	}
	for gfid, was := range marked {
		if was {
			continue
		}
		log.WithField("directory", heal.Identify(b.Path, wire.File{GFID: gfid}).Name()).
			Warn("the bricks differ in their names with no mark, as after a heal that was cut short; they are healed")
	}
	if err != nil && walked {
		log.WithError(err).Warn("the comparison of the bricks' names has failed; trying again")
	}
	if len(marked) > 0 || errors.Is(err, heal.ErrNameless) {
		_ = heal.Doubt(b.Path).Raise() // Without the note, only health does not wait.
		h.healNow(id)
		return walked, cmp.Or(err, errNamesDiffer)
	}
	return walked, err
}

// uncompared says why the walks of a brick are in vain, or returns "".
func (h *healer) uncompared(id uuid.UUID) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.compared[id].cause
}

// requireEntryCheck has a rebuild wait for a comparison when one of its disperse
// bricks starts. A power cut may have taken names that were healed.
func requireEntryCheck(b state.Brick, subvol state.Subvol) error {
	if subvol.Kind != state.Disperse || !subvol.Rebuild.Active() {
		return nil
	}
	return heal.Doubt(b.Path).Raise()
}

// healsDirectories reports whether the self-heal daemon may be at work on a
// dispersed directory of a volume. It can take up one that only other bricks list.
func (h *healer) healsDirectories(ctx context.Context, volume uuid.UUID) bool {
	snap := h.local.Store.Snapshot()
	for _, id := range h.local.Table.Recorded(volume) {
		b, _ := snap.Brick(h.local.Ref(id))
		_, subvol, placed := status.PlaceOf(snap, b)
		if !placed {
			subvol, _ = status.FormerPlaceOf(snap, b)
		}
		if subvol.Kind == state.Disperse && slices.ContainsFunc(subvol.Joined(), func(slot state.Slot) bool {
			ctx, cancel := context.WithTimeout(ctx, 2*disk.Timeout)
			defer cancel()
			answer, err := h.peers.Names(ctx, wire.NameQuery{Brick: slot.BrickRef, Healing: true})
			return answer.Healing || errors.Is(err, context.DeadlineExceeded)
		}) {
			return true
		}
	}
	return false
}
