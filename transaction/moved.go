package transaction

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// LocksLostByStopping is LocksLostWith for all the bricks of a peer.
func LocksLostByStopping(ctx context.Context, peers Peers, snap *store.Snapshot, peer state.Peer) []string {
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
func LocksLostWith(ctx context.Context, peers Peers, volumes []state.Volume, leaving []state.Slot) []string {
	q := wire.Query{Locks: true}
	for _, v := range volumes {
		q.VolumeIDs = append(q.VolumeIDs, v.ID)
	}
	look := func() []string { return lostLocks(volumes, Gather(ctx, peers, Owners(volumes...), q), leaving) }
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

func lostLocks(volumes []state.Volume, answers Answers, leaving []state.Slot) []string {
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
func outlasts(id wire.LockID, sv state.Subvol, answers Answers, going []string) bool {
	group := Group(sv, answers, func(r wire.BrickReport) bool {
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

// Serves reports whether the bricks that answered are enough for a subvolume's
// clients: a quorum of them runs, and is not known to lack data. A backlog that
// blames nobody does not count against them, since every write under way is in it.
func Serves(sv state.Subvol, answers Answers) bool {
	var blamed []string
	for _, slot := range sv.Slots {
		report, _ := answers.Brick(slot.BrickRef)
		blamed = append(blamed, report.Blames...)
	}
	group := Group(sv, answers, Serving)
	for i, slot := range sv.Slots {
		group.Members[i].Behind = slot.Stage != state.StageHealed || slices.Contains(blamed, slot.Name) || Rejoining(sv, slot, answers)
	}
	return group.WholeWithout() >= group.Needed()
}

// SplitBrains counts the files of a subvolume that have no copy from which
// GlusterFS would heal the others. It sees only the bricks' samples, so the
// count is a lower limit; a file that is merely behind somewhere never counts.
func SplitBrains(sv state.Subvol, answers Answers) int {
	files := map[uuid.UUID]copies{}
	for _, slot := range sv.Slots {
		report, _ := answers.Brick(slot.BrickRef)
		for _, m := range report.Marks {
			if files[m.GFID] == nil {
				files[m.GFID] = copies{}
			}
			files[m.GFID][slot.Name] = m
		}
	}
	count := 0
	for _, c := range files {
		if InSplitBrain(sv, c) {
			count++
		}
		count += c.namesSplit(sv)
	}
	return count
}

// InSplitBrain reports whether one file's contents or attributes are in
// split-brain, from its marks by the name of the slot that has them.
func InSplitBrain(sv state.Subvol, marks map[string]wire.Marks) bool {
	return copies(marks).contentsSplit(sv) || copies(marks).attributesSplit(sv)
}

// copies holds the marks of one file, by the slot that has them.
type copies map[string]wire.Marks

// noSource reports whether every candidate is blamed. As in GlusterFS, the word
// of a replica that blames itself does not count.
func (c copies) noSource(candidates []state.Slot, blames func(wire.Marks) []string) bool {
	var blamed []string
	for slot, m := range c {
		if !slices.Contains(blames(m), slot) {
			blamed = append(blamed, blames(m)...)
		}
	}
	return !slices.ContainsFunc(candidates, func(s state.Slot) bool { return !slices.Contains(blamed, s.Name) })
}

// empty reports whether no copy has contents, which lets GlusterFS choose.
func (c copies) empty() bool {
	for _, m := range c {
		if !m.Empty {
			return false
		}
	}
	return true
}

func (c copies) contentsSplit(sv state.Subvol) bool {
	holders := slices.DeleteFunc(slices.Clone(sv.Slots), func(s state.Slot) bool { return s.Arbiter })
	return !c.empty() && c.noSource(holders, func(m wire.Marks) []string { return m.Data })
}

// attributesSplit leaves out directories and empty files that differ only in
// their times, which GlusterFS settles by itself.
func (c copies) attributesSplit(sv state.Subvol) bool {
	digests := map[uint64]bool{}
	for _, m := range c {
		if len(m.Metadata) > 0 {
			digests[m.Attributes] = true
		}
	}
	return (len(digests) > 1 || !c.empty()) && c.noSource(sv.Slots, func(m wire.Marks) []string { return m.Metadata })
}

// namesSplit counts the names of a directory that stand for different files.
// Directories that blame each other are otherwise just merged.
func (c copies) namesSplit(sv state.Subvol) int {
	if !c.noSource(sv.Slots, func(m wire.Marks) []string { return m.Entries }) {
		return 0
	}
	meanings := map[uint64][]uuid.UUID{}
	for _, m := range c {
		for name, file := range m.Names {
			if !slices.Contains(meanings[name], file) {
				meanings[name] = append(meanings[name], file)
			}
		}
	}
	// Among three replicas, GlusterFS lets two that agree overrule the third.
	undecided := 2
	if len(sv.Slots) == 3 {
		undecided = 3
	}
	count := 0
	for _, files := range meanings {
		if len(files) >= undecided {
			count++
		}
	}
	return count
}

// SurveyTimeout lets a read that asks the peers answer within two seconds.
const SurveyTimeout = 1500 * time.Millisecond

// HarmOfStopping asks the peers now, and names each subvolume that could not do
// without the given peer's bricks. Bricks that wait to be healed count as absent.
func HarmOfStopping(ctx context.Context, peers Peers, snap *store.Snapshot, peer state.Peer) []string {
	return harmAmong(ctx, peers, snap.Volumes(), peer)
}

// AvoidableHarmOfStopping is HarmOfStopping without the subvolumes that could
// not do without the peer even if all were well.
func AvoidableHarmOfStopping(ctx context.Context, peers Peers, snap *store.Snapshot, peer state.Peer) []string {
	volumes := snap.Volumes()
	for i, v := range volumes {
		allWell := Suppose(snap.BricksIn(v), func(state.Brick) (wire.BrickReport, error) { return wire.BrickReport{Online: true}, nil })
		volumes[i].Subvols = slices.DeleteFunc(slices.Clone(v.Subvols), func(sv state.Subvol) bool {
			return len(harms([]state.Volume{{Subvols: []state.Subvol{sv}}}, allWell, peer)) > 0
		})
	}
	return harmAmong(ctx, peers, volumes, peer)
}

func harmAmong(ctx context.Context, peers Peers, volumes []state.Volume, peer state.Peer) []string {
	volumes = slices.DeleteFunc(volumes, func(v state.Volume) bool {
		return v.State != state.Started || !slices.Contains(Owners(v), peer.ID)
	})
	answers := Gather(ctx, peers, Owners(volumes...), wire.Query{Blame: true})
	if err := answers[peer.ID].Err; err != nil && peers.Online(peer.ID) {
		return []string{fmt.Sprintf("peer %s did not report on its bricks: %v", peer.Name, err)}
	}
	return harms(volumes, answers, peer)
}

func harms(volumes []state.Volume, answers Answers, peer state.Peer) []string {
	var found []string
	for _, v := range volumes {
		for _, sv := range v.Subvols {
			var stopping []string
			for _, slot := range sv.Slots {
				if slot.PeerID == peer.ID {
					stopping = append(stopping, slot.Name)
				}
			}
			if group := Group(sv, answers, Serving); !group.MayStop(stopping...) {
				found = append(found, fmt.Sprintf("volume %s would lose quorum in %s: %d of its %d bricks would be online and healed, and %d are needed",
					v.Name, sv.Name, group.WholeWithout(stopping...), len(sv.Slots), group.Needed()))
			}
		}
	}
	return found
}
