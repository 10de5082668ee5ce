package brick

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// healNow has a brick's backlog looked at now, and its back-off begun anew.
func (h *healer) healNow(id uuid.UUID) {
	h.mu.Lock()
	delete(h.progress, id)
	h.mu.Unlock()
	h.parkings.Wake(id, controller.Background)
	h.backlogs.Wake(id, controller.Background)
}

// noticeReturns has the backlogs looked at of the bricks that share a subvolume with a peer that has
// come online, or restarted between two looks. Only Run calls it.
func (h *healer) noticeReturns() {
	snap := h.local.Store.Snapshot()
	online, returned := map[uuid.UUID]uuid.UUID{}, map[uuid.UUID]bool{}
	for _, p := range snap.Peers() {
		if !h.local.Online(p.ID) {
			continue
		}
		online[p.ID] = h.peers.RunOf(p.ID)
		if run, was := h.online[p.ID]; !was || run != online[p.ID] {
			returned[p.ID] = true
		}
	}
	if h.online = online; len(returned) == 0 {
		return
	}
	h.returned(snap, returned)
	for _, b := range snap.BricksOf(h.local.Self) {
		_, subvol, _ := status.PlaceOf(snap, b)
		if slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return returned[s.PeerID] }) {
			h.healNow(b.ID)
			h.compareAnew(b.ID)
		}
	}
}

// triggerHeal starts a heal if a brick has a backlog that can be healed, and
// asks to run again until that is gone: a heal does nothing until the daemon
// has reconnected, and each may uncover further entries.
func (h *healer) triggerHeal(ctx context.Context, id uuid.UUID) time.Duration {
	h.parkings.WakeIdle(id)
	volume, backlog := h.healDue(ctx, id)
	if backlog.NeedsEntryCheck {
		h.names.WakeIdle(id)
	}
	// What is parked on a brick goes only in a heal that its own peer orders.
	entries, idle := backlog.Entries, backlog.Entries == 0 && !backlog.Leftovers.Parked
	h.mu.Lock()
	u, full := h.progress[id].next(entries, time.Now())
	if h.progress[id] = u; idle {
		delete(h.progress, id)
	}
	h.mu.Unlock()
	if idle {
		return 0
	}
	log := h.local.Log.WithField("brick", id)
	if len(backlog.Fragments) > 0 && u.heals > 1 {
		if left, err := h.repairPartialWrites(ctx, id, backlog.Fragments, time.Since(u.shrank) > stallLimit/4); err != nil {
			log.WithError(err).Debug("the fragments cannot be compared yet")
		} else {
			h.mu.Lock()
			h.progress[id] = h.progress[id].saw(left)
			h.mu.Unlock()
		}
	}
	if time.Since(u.shrank) > stallLimit/4 {
		h.parkStaleNames(ctx, id, false)
	} else if entries == 0 && u.heals > 5 {
		h.dropDuplicates(ctx, id)
	}
	if full {
		h.guardStalled(ctx, id)
		h.clearHalfMade(ctx, id, backlog)
	}
	if entries < heal.Limit {
		h.followRenames(ctx, id)
	}
	err := h.startHeal(ctx, wire.HealOrder{VolumeID: volume, Full: full})
	if log := log.WithField("entries", entries); errors.Is(err, heal.ErrHeld) {
		log.WithError(err).Warn("the heal backlog does not shrink, and gets no full heal")
	} else if full {
		log.Info("the heal backlog does not shrink; starting a full heal")
	}
	if err != nil {
		log.WithError(err).Debug("the self-heal daemon cannot heal yet")
	}
	return healPause(u.heals)
}

// stalled says how long the heals of a brick's backlog have left it no smaller.
func (h *healer) stalled(id uuid.UUID) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if u, ok := h.progress[id]; ok {
		return time.Since(u.shrank)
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
func (h *healer) healDue(ctx context.Context, id uuid.UUID) (volume uuid.UUID, _ disk.Backlog) {
	snap, s := h.local.Store.Snapshot(), h.local.Table.Get(id)
	b, _ := snap.Brick(h.local.Ref(id))
	v, subvol, ok := status.PlaceOf(snap, b)
	if !ok || !status.Serves(v) || !s.Online() || len(subvol.At(state.Waiting)) > 0 || slices.ContainsFunc(subvol.Joined(), h.local.Away) {
		return uuid.Nil, disk.Backlog{}
	}
	found, err := disk.ReadBacklog(ctx, b, heal.Query{Path: b.Path, Kind: subvol.Kind, Started: s.Process.Started(), Now: time.Now(), Sightings: h.disks.FirstSeen()})
	if err != nil {
		return uuid.Nil, disk.Backlog{}
	}
	return v.ID, found
}
