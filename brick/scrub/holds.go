package scrub

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/space"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A heal that runs out of room in its last write passes a fragment with a hole in it. A client
// that writes part of a stripe reads the rest, and so copies that hole to every brick. This
// file holds such heals off.

const (
	// maxHeldHeals bounds the connections that one brick's holds take.
	maxHeldHeals = 64
	// busyFor is how long after a change a fragment counts as being written. Such a file
	// may outgrow the room at any moment.
	busyFor = 10 * time.Second
	// indexHold is how long a hold on a file in the index lasts. Half of it spans a look at
	// its slowest, and the pause before the next.
	indexHold = 10 * indexPoll
)

// holdEnds has the end of the last hold on each of a brick's files.
type holdEnds map[uuid.UUID]time.Time

// due picks the files to hold now: all whose hold is half over, and the first others that there is room for.
func (h holdEnds) due(files []uuid.UUID, now time.Time) (due []uuid.UUID) {
	room := maxHeldHeals
	for _, end := range h {
		if end.After(now) {
			room--
		}
	}
	for _, file := range files {
		switch left := h[file].Sub(now); {
		case left > indexHold/2:
		case left > 0:
			due = append(due, file)
		case room > 0:
			due, room = append(due, file), room-1
		}
	}
	return due
}

// busyAndIdle splits files by their last change. Each list has the newest first.
func busyAndIdle(changed map[uuid.UUID]time.Time, now time.Time) (busy, idle []uuid.UUID) {
	for _, file := range slices.SortedFunc(maps.Keys(changed), func(a, b uuid.UUID) int { return changed[b].Compare(changed[a]) }) {
		if now.Sub(changed[file]) <= busyFor {
			busy = append(busy, file)
		} else {
			idle = append(idle, file)
		}
	}
	return busy, idle
}

// holdIndexed is quicker than the walk for suspects: the index gets each file before it is written.
func (f *fullBricks) holdIndexed(ctx context.Context, b state.Brick, subvol state.Subvol, held holdEnds) error {
	hold := func(files []uuid.UUID) error {
		now := time.Now()
		maps.DeleteFunc(held, func(_ uuid.UUID, end time.Time) bool { return !end.After(now) })
		taken, err := askHolds(ctx, f.peers.RepairFragment, subvol, held.due(files, now), indexHold)
		for _, file := range taken {
			held[file] = now.Add(indexHold)
		}
		return err
	}
	changed, err := ec.IndexedChanges(ctx, b.Path)
	if err != nil {
		return err
	}
	busy, idle := busyAndIdle(changed, time.Now())
	failure := hold(busy)
	short, err := f.endingShort(ctx, b, subvol, idle)
	return errors.Join(failure, err, hold(short))
}

// holdSuspects holds heals off some files for a while, if they would end short.
func (f *fullBricks) holdSuspects(ctx context.Context, b state.Brick, subvol state.Subvol, files []uuid.UUID, length time.Duration) error {
	short, err := f.endingShort(ctx, b, subvol, files)
	_, failure := askHolds(ctx, f.peers.RepairFragment, subvol, short[:min(len(short), maxHeldHeals)], length)
	return errors.Join(err, failure)
}

// endingShort lists the files whose heal might run out of room on a brick in its last write.
func (f *fullBricks) endingShort(ctx context.Context, b state.Brick, subvol state.Subvol, files []uuid.UUID) (short []uuid.UUID, _ error) {
	room, err := storage.RoomAt(b.Path)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	// This bounds the time between two renewals of a hold.
	ctx, cancel := context.WithTimeout(ctx, indexPoll)
	defer cancel()
	for some := range slices.Chunk(files, healindex.Limit) {
		for i, length := range compare.Longest(ctx, f.peers, subvol, b.ID, some) {
			s, _, err := ec.ReadSuspect(b.Path, subvol.DataBricks(), some[i])
			if err == nil && s.Beside(length).HealEndsShort(room.Free-min(room.Free, space.IndexBytes)) {
				short = append(short, some[i])
			}
		}
	}
	return short, nil
}

// askHolds has heals held off files, and lists those that it could. A heal waits for any other
// brick's lock, and gives up on the first brick's. That brick may lack a file, and a hold waits
// for a heal that has begun, so no file's request waits for another's.
func askHolds(
	ctx context.Context, mend func(context.Context, wire.FragmentRepair) error, subvol state.Subvol, files []uuid.UUID, length time.Duration,
) (taken []uuid.UUID, _ error) {
	ctx, cancel := context.WithTimeout(ctx, indexPoll)
	defer cancel()
	errs := make([]error, len(files))
	var asking sync.WaitGroup
	for i, file := range files {
		asking.Go(func() {
			errs[i] = mend(ctx, wire.FragmentRepair{Brick: subvol.Slots[0].BrickRef, GFID: file, HoldHeals: length})
		})
	}
	asking.Wait()
	for i, err := range errs {
		if err == nil {
			taken = append(taken, files[i])
		}
	}
	return taken, cmp.Or(errs...)
}
