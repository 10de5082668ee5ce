package scrub

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/afr"
	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// mergeTimeout bounds the search for stale names, and so what it adds to a start.
const mergeTimeout = 30 * time.Second

// merges says whether GlusterFS would merge any directory of a subvolume.
type merges int

const (
	noMerges merges = iota
	// mergesChecked has had its stale names parked, as far as they can be told.
	mergesChecked
	// mergesUnchecked lacks the answer of some replica.
	mergesUnchecked
	// mergesUnknown lacks so many answers that a change can have missed all who gave one.
	mergesUnknown
)

// mergesFrom judges a look at a subvolume. Of its replicas, so many gave no answer,
// and of those so many may be running.
func mergesFrom(found bool, replicas, missing, running int) merges {
	switch {
	// Half of the replicas can take a change, if the first is among them.
	case running >= quorum.Rule{FirstBreaksTie: true}.Fewest(replicas):
		return mergesUnknown
	case !found:
		return noMerges
	case missing > 0:
		return mergesUnchecked
	}
	return mergesChecked
}

// ReplicaNames is Names for a replica that need not run.
func (r *Replicas) ReplicaNames(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	b, _, err := r.mountedReplica(q.Brick.ID)
	if err != nil {
		return wire.NameAnswer{}, err
	}
	return compare.ReadNames(ctx, b.Path, q)
}

// Park takes a stale name from a replica.
func (r *Replicas) Park(_ context.Context, stale wire.StaleName) error {
	b, _, err := r.mountedReplica(stale.Brick.ID)
	if err != nil {
		return err
	}
	return anoninode.DirOf(b.Path, b.VolumeID).Park(stale)
}

// parkStaleNames keeps the merges of a replica's subvolume from bringing names back.
// It is due before the brick starts, before each connection to it, and when heals stall.
func (r *Replicas) parkStaleNames(ctx context.Context, id uuid.UUID, starting bool) merges {
	b, subvol, ok := r.replica(id)
	if !ok {
		return noMerges
	}
	ctx, cancel := context.WithTimeout(ctx, mergeTimeout)
	defer cancel()
	answers := askReplicas(ctx, subvol.Joined(), contactTimeout, func(ctx context.Context, ref state.BrickRef) (wire.NameAnswer, error) {
		return r.peers.ReplicaNames(ctx, wire.NameQuery{Brick: ref, Noting: true})
	})
	merge := afr.Merge{
		Comparison: compare.Comparison{Brick: b.Path, Ask: r.peers.ReplicaNames, Pause: listingPause},
		Park:       r.peers.Park, Blame: r.peers.Blame,
	}
	if starting {
		merge.Starting = id
	}
	dirs, running, snap := map[uuid.UUID]bool{}, 0, r.local.Store.Snapshot()
	for _, slot := range subvol.Slots {
		merge.Slots = append(merge.Slots, slot.Name)
		if answer, ok := answers[slot.Name]; ok && !slot.Stale {
			merge.Subvol.Slots = append(merge.Subvol.Slots, slot)
			for _, dir := range answer.Noting {
				dirs[dir] = true
			}
		} else if other, _ := snap.Brick(slot.BrickRef); slot.MayServe() && other.Provisioned {
			running++
		}
	}
	merged, parked, err := merge.ParkStale(ctx, slices.Collect(maps.Keys(dirs)))
	log := r.local.Log.WithField("brick", id).WithField("volume", b.VolumeName)
	if parked > 0 {
		log.WithField("names", parked).Info("parked stale names that a heal could have brought back")
	}
	if err != nil {
		log.WithError(err).Warn("cannot tell whether a heal would bring removed names back")
	}
	if snap.Format() < state.MergeFormat {
		return mergesFrom(merged, len(merge.Slots), 0, 0) // An older daemon never answers.
	}
	return mergesFrom(merged, len(merge.Slots), len(merge.Slots)-len(merge.Subvol.Slots), running)
}

// dropDuplicates ends the wait for parked directories that no heal will take back.
func (r *Replicas) dropDuplicates(ctx context.Context, id uuid.UUID) {
	b, subvol, ok := r.replica(id)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, mergeTimeout)
	defer cancel()
	isOwn := func(s state.Slot) bool { return s.ID == id }
	own := slices.IndexFunc(subvol.Slots, isOwn)
	if own < 0 {
		return
	}
	duplicates := afr.Duplicates{Anonymous: anoninode.DirOf(b.Path, b.VolumeID), Slot: subvol.Slots[own].Name, Blame: r.peers.Blame}
	subvol.Slots = slices.DeleteFunc(subvol.At(state.StageHealed), func(s state.Slot) bool { return isOwn(s) || s.Stale })
	duplicates.Comparison = compare.Comparison{Subvol: subvol, Ask: r.peers.ReplicaNames}
	found, err := duplicates.Drop(ctx)
	log := r.local.Log.WithField("brick", id).WithField("volume", b.VolumeName)
	if found > 0 {
		log.WithField("directories", found).Info("dropping directories that a heal has made twice, to be healed anew")
	}
	if err != nil {
		log.WithError(err).Warn("cannot tell why directories stay parked")
	}
}
