package health

import (
	"context"
	"fmt"
	"slices"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// LocksLostByStopping is LocksLostWith for all the bricks of a peer.
func LocksLostByStopping(ctx context.Context, peers transaction.Peers, snap *store.Snapshot, peer state.Peer) []string {
	var volumes []state.Volume
	var leaving []state.Slot
	for _, v := range snap.Volumes() {
		own := slices.DeleteFunc(slices.Clone(v.Slots()), func(slot state.Slot) bool { return slot.PeerID != peer.ID })
		if v.State == state.Started && len(own) > 0 {
			volumes, leaving = append(volumes, v), append(leaving, own...)
		}
	}
	return LocksLostWith(ctx, peers, volumes, leaving)
}

// LocksLostWith asks the peers now, and names each lock of an application that
// too few bricks would know without the leaving ones. A brick keeps locks in memory
// alone, and neither a restart nor a heal gives it any.
func LocksLostWith(ctx context.Context, peers transaction.Peers, volumes []state.Volume, leaving []state.Slot) []string {
	q := wire.Query{Locks: true}
	for _, v := range volumes {
		q.VolumeIDs = append(q.VolumeIDs, v.ID)
	}
	look := func() []string {
		return lostLocks(volumes, transaction.Gather(ctx, peers, transaction.Owners(volumes...), q), leaving)
	}
	first := look()
	if len(first) == 0 {
		return nil
	}
	// A lock is also on too few bricks while it is being taken or released.
	second := look()
	if ctx.Err() != nil {
		return first
	}
	return slices.DeleteFunc(first, func(lost string) bool { return !slices.Contains(second, lost) })
}

func lostLocks(volumes []state.Volume, answers transaction.Answers, leaving []state.Slot) []string {
	var found []string
	for _, v := range volumes {
		for _, sv := range v.Subvols {
			var going []string
			var held []wire.Lock
			for _, slot := range sv.Slots {
				if !slices.Contains(leaving, slot) {
					continue
				}
				going = append(going, slot.Name)
				if report, _ := answers.Brick(slot.BrickRef); report.Locks != nil {
					held = append(held, report.Locks.Held...)
					if report.Locks.Error != "" {
						found = append(found, fmt.Sprintf("a program may hold a lock in volume %s, whose brick did not list them (%s)",
							v.Name, report.Locks.Error))
					}
				}
			}
			for _, lock := range held {
				if !outlasts(lock.ID, sv, answers, going) {
					found = append(found, describeLoss(v, lock))
				}
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// outlasts reports whether a quorum of bricks that stay has a lock. Where the
// subvolume has no quorum without the going ones anyway, one must have it.
func outlasts(id wire.LockID, sv state.Subvol, answers transaction.Answers, going []string) bool {
	group := transaction.Group(sv, answers, func(r wire.BrickReport) bool {
		// The daemon of an earlier release lists none.
		return r.Online && (r.Locks == nil || slices.ContainsFunc(r.Locks.Held, func(l wire.Lock) bool { return l.ID == id }))
	})
	for i := range group.Members {
		group.Members[i].Behind = false
	}
	if len(sv.Slots)-len(going) < group.Needed() {
		return group.WholeWithout(going...) > 0
	}
	return group.WholeWithout(going...) >= group.Needed()
}

func describeLoss(v state.Volume, lock wire.Lock) string {
	file := "<gfid:" + lock.ID.File.String() + ">"
	if lock.Path != nil {
		file = fmt.Sprintf("%q", lock.Path)
	}
	return fmt.Sprintf("process %d on %s would lose its lock on %s in volume %s", lock.PID, lock.Host, file, v.Name)
}
