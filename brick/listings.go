package brick

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
)

// The names on the bricks of a dispersed subvolume are compared whenever one of
// them has cause. All ask the first brick's peer, so that they share its walks.

const (
	// listingPause spaces the looks at a directory that differs.
	listingPause = time.Second
	// listingPatience bounds one answer. A directory can hold millions of names.
	listingPatience = 10 * time.Minute
)

var (
	errDirectoriesHealing = errors.New("directories are still being healed")
	errNamesDiffer        = errors.New("the names on the bricks differ")
)

// comparison is the course of the walks of one brick, until one finds all alike.
type comparison struct {
	// err is the outcome of the last.
	err error
	// failures counts those that were in vain, and retry is when the next may begin.
	failures int
	retry    time.Time
}

// failed doubles the pause, because a walk is costly and a heal may not help.
func (c comparison) failed(err error, now time.Time) comparison {
	return comparison{err: err, failures: c.failures + 1, retry: now.Add(min(time.Second<<min(c.failures, 10), walkRetry))}
}

// Listings digests a disperse brick's copies of the query's directories.
func (m *Manager) Listings(ctx context.Context, q state.ListingQuery) ([]state.Listing, error) {
	path, err := m.servingPath(q.Brick.ID)
	if err != nil {
		return nil, err
	}
	if len(q.Directories) == 0 {
		return nil, directoriesHealed(ctx, path)
	}
	listings := make([]state.Listing, len(q.Directories))
	for i, id := range q.Directories {
		if listings[i], err = heal.ReadListing(ctx, path, id, q.Parts); err != nil {
			return nil, err
		}
	}
	return listings, nil
}

// CompareNames returns nil if a walk of a disperse brick, begun after the call,
// finds the same names on all bricks of its subvolume.
func (m *Manager) CompareNames(ctx context.Context, brick state.BrickRef) error {
	h := m.healer
	select {
	case <-h.listings.wake(brick.ID, background):
	case <-ctx.Done():
		return ctx.Err()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.compared[brick.ID].err
}

// backlog is what a brick has left to heal.
type backlog struct {
	heal.Backlog
	// doubted is set from a heal of dispersed directories until their names have
	// been compared.
	doubted bool
}

// count takes a comparison that is due for an entry.
func (b backlog) count() int {
	if b.doubted {
		return max(b.Entries, 1)
	}
	return b.Entries
}

func readBacklog(ctx context.Context, q heal.Query) (backlog, error) {
	found, err := heal.Read(ctx, q)
	if err != nil || q.Kind != state.Disperse {
		return backlog{Backlog: found}, err
	}
	if found.Directories {
		_ = heal.Doubt(q.Path).Raise() // A brick that is full must still give its backlog.
	}
	return backlog{Backlog: found, doubted: found.Directories || heal.Doubt(q.Path).Stands()}, nil
}

// resolveDoubt has the names of a disperse brick's subvolume compared.
func (h *healer) resolveDoubt(ctx context.Context, b state.Brick, subvol state.Subvol) (retry time.Duration) {
	// A peer's return, or a brick's start, calls for this again.
	if slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.Stale || h.away(s) }) || len(subvol.At(state.Waiting)) > 0 {
		return 0
	}
	doubt := heal.Doubt(b.Path)
	if subvol.Rebuild.Active() {
		// A power cut may have taken names from the new brick, so the rebuild waits.
		_ = doubt.Raise()
	}
	err := doubt.Resolve(func() error {
		if err := directoriesHealed(ctx, b.Path); err != nil {
			return err
		}
		return h.cfg.Siblings.CompareNames(ctx, subvol.Slots[0].BrickRef)
	})
	switch {
	case errors.Is(err, errDirectoriesHealing):
		return 0 // Each look at the backlog calls for this again.
	case err != nil:
		h.cfg.Log.WithField("brick", b.ID).WithError(err).Debug("the names on the bricks are not known to be the same yet")
		return namesRetry
	case doubt.Stands():
		return minBackoff
	}
	return 0
}

func directoriesHealed(ctx context.Context, brick string) error {
	found, err := readBacklog(ctx, heal.Query{Path: brick, Kind: state.Disperse, Now: time.Now()})
	if found.Directories {
		return errDirectoriesHealing
	}
	return err
}

// compareListings does one walk for CompareNames.
func (h *healer) compareListings(ctx context.Context, id uuid.UUID) time.Duration {
	h.mu.Lock()
	c := h.compared[id]
	h.mu.Unlock()
	if time.Now().Before(c.retry) {
		return 0
	}
	switch walked, err := h.markUnlike(ctx, id); {
	case walked && err != nil:
		c = c.failed(err, time.Now())
	default:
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
	snap := h.cfg.Store.Snapshot()
	b, _ := snap.Brick(state.BrickRef{ID: id, PeerID: h.cfg.Self})
	_, subvol, ok := placeOf(snap, b)
	wanted := func() bool { return ctx.Err() == nil && h.table.get(id).online() }
	if !ok || subvol.Kind != state.Disperse || !wanted() {
		return false, errNotYet
	}
	ask := func(ctx context.Context, q state.ListingQuery) ([]state.Listing, error) {
		ctx, cancel := context.WithTimeout(ctx, listingPatience)
		defer cancel()
		walked = walked || len(q.Directories) > 0
		return h.cfg.Siblings.Listings(ctx, q)
	}
	found, err := heal.Comparison{Brick: b.Path, Subvol: subvol, Ask: ask, Pause: listingPause}.MarkUnlike(ctx, wanted)
	log := h.cfg.Log.WithFields(logrus.Fields{"volume": b.VolumeName, "brick": id})
	if err != nil && walked {
		log.WithError(err).Warn("cannot compare all the names on the bricks; trying again")
	}
	if found > 0 {
		log.WithField("directories", found).Warn("the bricks differ in their names with no mark, as after a heal that was cut short; they are healed")
		h.hurry(id)
		return walked, errNamesDiffer
	}
	return walked, err
}

// healsDirectories reports whether the self-heal daemon may be at work on a
// dispersed directory of a volume.
func (m *Manager) healsDirectories(ctx context.Context, volume uuid.UUID) bool {
	snap := m.cfg.Store.Snapshot()
	for _, id := range m.table.recorded(volume) {
		b, _ := snap.Brick(m.ref(id))
		_, subvol, placed := placeOf(snap, b)
		if !placed {
			subvol, _ = formerPlaceOf(snap, b)
		}
		if subvol.Kind != state.Disperse {
			continue
		}
		query := heal.Query{Path: b.Path, Kind: subvol.Kind, Now: time.Now()}
		if s := m.table.get(id); s.online() {
			query.Started = s.process.Started()
		}
		if found, _ := m.readDisk(ctx, b, query, false); found.backlog.Directories {
			return true
		}
	}
	return false
}
