package brick

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// contactTimeout is how long a start waits to learn that another brick is out of reach.
const contactTimeout = 2 * time.Second

// checkEntriesBeforeStart keeps a replica that has lost names, this one or another, from being the
// source of their directories' heals. The brick may start whatever comes of it.
func (m *Manager) checkEntriesBeforeStart(ctx context.Context, b state.Brick) {
	_, subvol, _ := status.PlaceOf(m.local.Store.Snapshot(), b)
	place := slices.IndexFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == b.ID })
	if subvol.Kind != state.Replicate || place < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answered := map[uuid.UUID]bool{}
	ask := func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		if !answered[q.Brick.ID] {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, contactTimeout)
			defer cancel()
			m.awaitFirstProbe(ctx, q.Brick.PeerID)
		}
		answer, err := m.peers.Names(ctx, q)
		answered[q.Brick.ID] = err == nil
		return answer, err
	}
	r := heal.Return{Brick: b.Path, Slot: subvol.Slots[place], Subvol: subvol, Ask: ask, Blame: m.peers.Blame}
	dirs, err := r.Confess(ctx)
	log := m.local.LogFor(b.ID, b.VolumeName)
	if len(dirs) > 0 {
		log.WithField("directories", len(dirs)).Info("the brick lacks names that most others have, so they blame it before it starts")
	}
	if !errors.Is(err, heal.ErrTooFew) {
		guarded, failure := r.GuardBacklogs(ctx)
		if err = cmp.Or(err, failure); len(guarded) > 0 {
			log.WithField("directories", len(guarded)).Info("a replica lacks names of files that wait for a heal, so the others blame it before this brick starts")
		}
	}
	if err != nil {
		log.WithError(err).Warn("cannot tell whether the brick has lost names; starting it all the same")
	}
}

// guardStalled has a running replica blamed where it is outvoted on the name of a file
// that does not heal. A rename goes by name. So on a brick that has missed the last change
// of that name it moves the wrong file, into a directory that has no mark.
func (h *healer) guardStalled(ctx context.Context, id uuid.UUID) {
	b, subvol, ok := h.replica(id)
	place := slices.IndexFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == id })
	if !ok || place < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r := heal.Return{Brick: b.Path, Slot: subvol.Slots[place], Subvol: subvol, Running: true, Ask: h.peers.Names, Blame: h.peers.Blame}
	guarded, err := r.GuardBacklogs(ctx)
	log := h.local.Log.WithField("brick", id).WithField("volume", b.VolumeName)
	if len(guarded) > 0 {
		log.WithField("directories", len(guarded)).Info("a replica differs in the names of files that do not heal, so the others blame it")
	}
	if err != nil {
		log.WithError(err).Debug("the names of the files that do not heal cannot be compared yet")
	}
}

// awaitFirstProbe gives a daemon that has just begun the time to find a peer.
func (m *Manager) awaitFirstProbe(ctx context.Context, peer uuid.UUID) {
	for ctx.Err() == nil && !m.local.Online(peer) && time.Since(m.began) < contactTimeout {
		time.Sleep(contactTimeout / 100)
	}
}

// Blame has a replica blame another slot of its subvolume for a directory.
func (m *Manager) Blame(_ context.Context, blame wire.Blame) error {
	b, subvol, err := m.mountedReplica(blame.Brick.ID)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.Name == blame.Slot && s.ID != b.ID }) {
		return fmt.Errorf("%s is no other replica of brick %s", blame.Slot, b.ID)
	}
	// healNow would begin the wait for a full heal anew, at each repeat of a blame.
	defer m.healer.backlogs.Wake(b.ID, controller.Background)
	return heal.BlameNames(b.Path, blame)
}
