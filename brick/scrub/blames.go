package scrub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/afr"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// indexTimeout bounds the wait for another replica to look in its index.
	indexTimeout = 2 * time.Second
	// indexBatch is the number of files in one such question.
	indexBatch = 1000
	// blamesTimeout bounds the wait of a starting replica for the others' blames.
	blamesTimeout = 2 * indexTimeout
)

// missedChange works out which slots missed an unfinished change that the replica in
// slot self has in its xattrop index. Only a brick that took a change is told to
// blame for it, so those that took it have it in their indices too. answers has those
// of the replicas that could be asked, self included.
func missedChange(file uuid.UUID, subvol state.Subvol, self string, answers map[string]wire.IndexAnswer) afr.MissedChange {
	change := afr.MissedChange{File: file}
	took := func(slot state.Slot) bool {
		return slot.Name == self || slices.Contains(answers[slot.Name].Indexed, file)
	}
	var group quorum.Group
	for _, slot := range subvol.Slots {
		group.Members = append(group.Members, quorum.Member{ID: slot.Name, Up: took(slot)})
	}
	// One of two replicas takes changes alone. If it is stopped, the other may have too.
	change.Confirmed = group.Quorate() || (len(subvol.Slots) == 2 && answers[self].Running)
	source := false
	for _, slot := range subvol.Slots {
		if slot.Name != self {
			change.Others = append(change.Others, slot.Name)
		}
		// Between two bricks that run, the client's order to blame may be on its way.
		answer, answered := answers[slot.Name]
		if !took(slot) && (change.Confirmed || (answered && (!answer.Running || !answers[self].Running))) {
			change.Missed = append(change.Missed, slot.Name)
		} else if !slot.Arbiter {
			source = true
		}
	}
	if !source {
		change.Missed = nil
	}
	return change
}

// Indexed answers from a replica's xattrop index.
func (r *Replicas) Indexed(ctx context.Context, q wire.IndexQuery) (wire.IndexAnswer, error) {
	b, _, err := r.mountedReplica(q.Brick.ID)
	if err != nil {
		return wire.IndexAnswer{}, err
	}
	answer := wire.IndexAnswer{Running: r.local.Table.Get(b.ID).Process != nil}
	answer.Indexed, err = healindex.Indexed(b.Path, q.Files)
	if err == nil && !answer.Running {
		// It may have stopped before the change, with the entry of an earlier one.
		var dirty []uuid.UUID
		dirty, err = afr.Unblamed(ctx, b.Path)
		answer.Indexed = slices.DeleteFunc(answer.Indexed, func(file uuid.UUID) bool { return !slices.Contains(dirty, file) })
	}
	return answer, err
}

// RecordBlames has a replica write the blames that GlusterFS had no room for.
func (r *Replicas) RecordBlames(ctx context.Context, brick state.BrickRef) (wire.BlameOutcome, error) {
	outcome := wire.BlameOutcome{Unrecorded: map[string]wire.File{}}
	b, subvol, err := r.mountedReplica(brick.ID)
	place := slices.IndexFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == b.ID })
	if err != nil || place < 0 {
		return outcome, err
	}
	files, failure := afr.Unblamed(ctx, b.Path)
	recorded := 0
	for batch := range slices.Chunk(files, indexBatch) {
		answers := askReplicas(ctx, subvol.Slots, indexTimeout, func(ctx context.Context, ref state.BrickRef) (wire.IndexAnswer, error) {
			return r.peers.Indexed(ctx, wire.IndexQuery{Brick: ref, Files: batch})
		})
		for _, file := range batch {
			change := missedChange(file, subvol, subvol.Slots[place].Name, answers)
			blamed, err := change.Record(b.Path)
			recorded += min(len(blamed), 1)
			if !errors.Is(err, afr.ErrNoRoomForBlame) {
				failure = errors.Join(failure, err)
				continue
			}
			for _, slot := range change.Missed {
				if !slices.Contains(blamed, slot) {
					outcome.Unrecorded[slot] = ondisk.Identify(b.Path, wire.File{GFID: file})
				}
			}
		}
	}
	if recorded > 0 {
		r.local.LogFor(b.ID, b.VolumeName).WithField("files", recorded).Debug("wrote blames that GlusterFS had not")
		failure = errors.Join(failure, ondisk.Flush(b.Path))
	}
	if failure != nil && len(outcome.Unrecorded) > 0 {
		return outcome, nil // A call that fails brings no outcome, and that matters more.
	}
	return outcome, failure
}

// awaitBlames has every replica of a brick's subvolume record its blames before that
// brick starts. It fails if the brick is behind on a file and cannot be blamed for it.
func (r *Replicas) awaitBlames(ctx context.Context, b state.Brick) error {
	_, subvol, _ := status.PlaceOf(r.local.Store.Snapshot(), b)
	place := slices.IndexFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == b.ID })
	if subvol.Kind != state.Replicate {
		return nil
	}
	outcomes := askReplicas(ctx, subvol.Slots, blamesTimeout, func(ctx context.Context, ref state.BrickRef) (wire.BlameOutcome, error) {
		r.awaitFirstProbe(ctx, ref.PeerID)
		outcome, err := r.peers.RecordBlames(ctx, ref)
		if errors.Is(err, context.DeadlineExceeded) {
			r.local.LogFor(b.ID, b.VolumeName).WithField("replica", ref.ID).
				Warn("another replica has not finished its blames; starting all the same")
		}
		return outcome, err
	})
	for _, outcome := range outcomes {
		if file, ok := outcome.Unrecorded[subvol.Slots[place].Name]; ok {
			return fmt.Errorf("the brick is held back, because it missed a change to %s and %w; "+
				"remove one of them through a mount, or replace the brick", file.Name(), afr.ErrNoRoomForBlame)
		}
	}
	return nil
}
