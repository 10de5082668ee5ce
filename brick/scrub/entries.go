package scrub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/afr"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Replicas keeps the heals between replicas from losing files or bringing removed ones
// back, and answers the peers that do.
type Replicas struct {
	env
}

// checkEntriesBeforeStart keeps a replica that has lost names, this one or another, from being the
// source of their directories' heals. The brick may start whatever comes of it.
func (r *Replicas) checkEntriesBeforeStart(ctx context.Context, b state.Brick) {
	_, subvol, _ := status.PlaceOf(r.local.Store.Snapshot(), b)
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
			r.awaitFirstProbe(ctx, q.Brick.PeerID)
		}
		answer, err := r.peers.Names(ctx, q)
		answered[q.Brick.ID] = err == nil
		return answer, err
	}
	replica := afr.StartingReplica{Brick: b.Path, Slot: subvol.Slots[place], Subvol: subvol, Ask: ask, Blame: r.peers.Blame}
	dirs, err := replica.BlameLostEntries(ctx)
	log := r.local.LogFor(b.ID, b.VolumeName)
	if len(dirs) > 0 {
		log.WithField("directories", len(dirs)).Info("the brick lacks names that most others have, so they blame it before it starts")
	}
	if !errors.Is(err, afr.ErrTooFew) {
		guarded, failure := replica.ProtectEntries(ctx)
		err = cmp.Or(err, failure)
		if len(guarded) > 0 {
			log.WithField("directories", len(guarded)).
				Info("a replica lacks names of files that wait for a heal, so the others blame it before this brick starts")
		}
	}
	if err != nil {
		log.WithError(err).Warn("cannot tell whether the brick has lost names; starting it all the same")
	}
}

// guardStalled has a running replica blamed where it is outvoted on the name of a file
// that does not heal. A rename goes by name. So on a brick that has missed the last change
// of that name it moves the wrong file, into a directory that has no mark.
func (r *Replicas) guardStalled(ctx context.Context, id uuid.UUID) {
	b, subvol, ok := r.replica(id)
	place := slices.IndexFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == id })
	if !ok || place < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	replica := afr.StartingReplica{
		Brick: b.Path, Slot: subvol.Slots[place], Subvol: subvol, Running: true, Ask: r.peers.Names, Blame: r.peers.Blame,
	}
	guarded, err := replica.ProtectEntries(ctx)
	log := r.local.Log.WithField("brick", id).WithField("volume", b.VolumeName)
	if len(guarded) > 0 {
		log.WithField("directories", len(guarded)).Info("a replica differs in the names of files that do not heal, so the others blame it")
	}
	if err != nil {
		log.WithError(err).Debug("the names of the files that do not heal cannot be compared yet")
	}
}

// Blame has a replica blame another slot of its subvolume for a directory.
func (r *Replicas) Blame(_ context.Context, blame wire.Blame) error {
	b, subvol, err := r.mountedReplica(blame.Brick.ID)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.Name == blame.Slot && s.ID != b.ID }) {
		return fmt.Errorf("%s is no other replica of brick %s", blame.Slot, b.ID)
	}
	// HealNow would begin the wait for a full heal anew, at each repeat of a blame.
	defer r.heals.Wake(b.ID)
	return afr.BlameNames(b.Path, blame)
}
