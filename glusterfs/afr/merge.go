package afr

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// GlusterFS heals a replicated directory from one brick only if that brick is not
// blamed and none is dirty. Otherwise it merges: every name that any brick has is made
// on all, by a heal or by any client's lookup. That brings back what was removed while a
// brick was away, and never ends if a directory has two names, or a name two files.
// So the stale names are parked before it can.

// Merge finds the stale names in the directories that a heal would merge.
type Merge struct {
	// Comparison has the slots whose bricks answer.
	compare.Comparison
	// Slots names all slots.
	Slots []string
	Park  func(ctx context.Context, stale wire.StaleName) error
	Blame func(ctx context.Context, b wire.Blame) error
	// Starting is set if Brick, the directory of that replica, is about to start.
	Starting uuid.UUID
}

// majority is how many replicas a change needs, whichever they are.
func (m Merge) majority() int { return quorum.Rule{}.Needed(len(m.Slots)) }

// ParkStale parks the stale names of those of dirs that would be merged, and those of a
// starting brick in the others. It reports whether any may be, and counts the names.
func (m Merge) ParkStale(ctx context.Context, dirs []uuid.UUID) (merges bool, parked int, failure error) {
	var merged, sourced []uuid.UUID
	for batch := range slices.Chunk(dirs, compare.NameBatch) {
		marks, err := m.Changes(ctx, batch)
		if err != nil {
			return true, 0, err
		}
		for _, dir := range batch {
			if m.merged(marks[dir]) {
				merged = append(merged, dir)
			} else if m.Starting != uuid.Nil {
				sourced = append(sourced, dir)
			}
		}
	}
	for batch := range slices.Chunk(merged, compare.DirectoryBatch) {
		if ctx.Err() == nil {
			n, err := m.parkInMerged(ctx, batch)
			parked, failure = parked+n, errors.Join(failure, err)
		}
	}
	for i := 0; i < len(sourced) && ctx.Err() == nil; i++ {
		n, err := m.parkOnStarting(ctx, sourced[i])
		parked, failure = parked+n, errors.Join(failure, err)
	}
	return len(merged) > 0, parked, errors.Join(failure, ctx.Err())
}

// merged reports whether a directory with these marks has no source. If a brick does
// not answer, it may be the one that blames the last.
func (m Merge) merged(bricks []wire.EntryChanges) bool {
	blamed := map[string]bool{}
	for _, b := range bricks {
		if b.Dirty {
			return true
		}
		for _, slot := range b.Blames {
			blamed[slot] = true
		}
	}
	unblamed := slices.DeleteFunc(slices.Clone(m.Slots), func(slot string) bool { return blamed[slot] })
	return len(unblamed) == 0 || (len(bricks) < len(m.Slots) && len(unblamed) < m.majority())
}

// parkOnStarting is for a directory that has a source. It may lose that before its heal,
// at a time when this brick's daemon cannot be asked. And a rename between two links of one
// file succeeds and does nothing. So on a brick that has a link which the others have removed,
// a client's rename to that name would leave the old name too, with no mark.
func (m Merge) parkOnStarting(ctx context.Context, dir uuid.UUID) (parked int, _ error) {
	place := slices.IndexFunc(m.Subvol.Slots, func(s state.Slot) bool { return s.ID == m.Starting })
	if place < 0 {
		return 0, nil
	}
	var own []notedName
	if err := ondisk.InDirectory(m.Brick, dir, func(path string) error {
		names, err := m.noted(ctx, dir)
		own = slices.DeleteFunc(names, func(n notedName) bool {
			id, err := ondisk.GFIDIn(path, string(n.Base))
			return err != nil || id == uuid.Nil
		})
		return err
	}); err != nil {
		return 0, err
	}
	// One look is enough, since this brick takes part in no change.
	l, err := m.view(ctx, own)
	for key, stale := range l.stale() {
		if key.place == place {
			parked, err = parked+1, errors.Join(err, m.blameAndPark(ctx, place, stale))
		}
	}
	return parked, err
}

// parkInMerged looks twice. The bricks are read one by one, so a change that is under
// way looks the same as a stale name.
func (m Merge) parkInMerged(ctx context.Context, dirs []uuid.UUID) (parked int, failure error) {
	staleIn := func(dir uuid.UUID) map[staleKey]staleName {
		names, err := m.noted(ctx, dir)
		var l replicaView
		// A change that is under way while a brick is away makes a directory dirty for a moment.
		if len(names) > 0 && m.merged(names[0].marks) {
			l, err = m.view(ctx, names)
		}
		failure = errors.Join(failure, err)
		return l.stale()
	}
	first := map[uuid.UUID]map[staleKey]staleName{}
	for _, dir := range dirs {
		if stale := staleIn(dir); len(stale) > 0 {
			first[dir] = stale
		}
	}
	if len(first) == 0 {
		return 0, failure
	}
	if !wake.After(ctx, m.Pause) {
		return 0, failure
	}
	for dir, earlier := range first {
		for key, stale := range staleIn(dir) {
			if earlier[key].ID == stale.ID {
				parked, failure = parked+1, errors.Join(failure, m.blameAndPark(ctx, key.place, stale))
			}
		}
	}
	return parked, failure
}

// blameAndPark first has the bricks that keep the name, or another name of its file, blame
// the one at place. That may have been blameless, and would pass for a whole copy without them.
func (m Merge) blameAndPark(ctx context.Context, place int, stale staleName) error {
	if stale.known {
		return m.Park(ctx, stale.StaleName)
	}
	answers, err := m.AskAll(ctx, wire.NameQuery{Names: []uuid.UUID{stale.ID}})
	if err != nil {
		return err
	}
	for other, a := range answers {
		named := slices.DeleteFunc(a.Names[0].Known, func(name wire.Name) bool { return anoninode.IsParked(name, stale.ID) })
		dirs := compare.Column(named, func(name wire.Name) uuid.UUID { return name.Directory })
		if id := stale.ids[other]; id == stale.ID {
			continue // It is about to lose the name too.
		} else if id != uuid.Nil {
			dirs = append(dirs, stale.Directory)
		}
		for _, dir := range dirs {
			if err := m.Blame(ctx, wire.Blame{Brick: m.Subvol.Slots[other].BrickRef, Directory: dir, Slot: m.Subvol.Slots[place].Name}); err != nil {
				return err
			}
		}
	}
	return m.Park(ctx, stale.StaleName)
}

// noted returns the names of a directory that some brick has noted, and the further ones.
func (m Merge) noted(ctx context.Context, dir uuid.UUID, further ...[]byte) ([]notedName, error) {
	answers, err := m.AskAll(ctx, wire.NameQuery{Noted: dir, Changes: []uuid.UUID{dir}})
	if err != nil {
		return nil, err
	}
	marks := compare.Column(answers, func(a wire.NameAnswer) wire.EntryChanges { return a.Changes[0] })
	byBase := map[string]notedName{}
	add := func(base []byte) notedName {
		if _, known := byBase[string(base)]; !known {
			byBase[string(base)] = notedName{Name: wire.Name{Directory: dir, Base: base}, noted: make([]bool, len(answers)), marks: marks}
		}
		return byBase[string(base)]
	}
	for _, base := range further {
		add(base)
	}
	for place, a := range answers {
		for _, base := range a.Noted {
			add(base).noted[place] = true
		}
	}
	// Peers that look at once then choose alike.
	return slices.SortedFunc(maps.Values(byBase), func(a, b notedName) int { return bytes.Compare(a.Base, b.Base) }), nil
}

// view reads what the bricks have under some names. With an error it has none.
func (m Merge) view(ctx context.Context, names []notedName) (replicaView, error) {
	l := replicaView{slots: m.Subvol.Slots, replicas: len(m.Slots), quorum: m.majority()}
	var err error
	if l.disputed, err = m.disputed(ctx, names); err != nil {
		return replicaView{}, err
	}
	ids := slices.Concat(compare.Column(l.disputed, func(n notedName) []uuid.UUID { return n.ids })...)
	slices.SortFunc(ids, ondisk.CompareGFIDs)
	ids = slices.DeleteFunc(slices.Compact(ids), func(id uuid.UUID) bool { return id == uuid.Nil })
	if l.directories, err = m.Directories(ctx, ids); err != nil {
		return replicaView{}, err
	}
	if l.copies, err = m.Changes(ctx, ids); err != nil {
		return replicaView{}, err
	}
	if l.elsewhere, err = m.otherNames(ctx, l.directories); err != nil {
		return replicaView{}, err
	}
	return l, nil
}

// disputed returns the names that do not lead to the same file on all bricks.
func (m Merge) disputed(ctx context.Context, names []notedName) (disputed []notedName, _ error) {
	gfids, err := m.GFIDs(ctx, compare.Column(names, func(n notedName) wire.Name { return n.Name }))
	if err != nil {
		return nil, err
	}
	for i, n := range names {
		n.ids = gfids[i]
		if !quorum.Unanimous(n.ids) {
			disputed = append(disputed, n)
		}
	}
	return disputed, nil
}

// otherNames reads all names of the directories that have several, and none with a quorum.
func (m Merge) otherNames(ctx context.Context, directories map[uuid.UUID][]wire.Name) ([]notedName, error) {
	wanted, bases := map[compare.NameKey]bool{}, map[uuid.UUID][][]byte{}
	for _, names := range directories {
		if _, bricks := commonest(names); bricks < min(m.majority(), len(names)) {
			for _, name := range names {
				wanted[compare.KeyOf(name)], bases[name.Directory] = true, append(bases[name.Directory], name.Base)
			}
		}
	}
	var found []notedName
	for parent, further := range bases {
		names, err := m.noted(ctx, parent, further...)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(names, func(n notedName) bool { return !wanted[compare.KeyOf(n.Name)] })...)
	}
	return m.disputed(ctx, found)
}
