package heal

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

// GlusterFS heals a replicated directory from one brick only if that brick is not
// blamed and none is dirty. Otherwise it merges: every name that any brick has is made
// on all. That brings back what was removed while a brick was away, and never ends if
// a directory has two names. So the stale names are parked before it can.

// Merge finds the stale names in the directories that a heal would merge.
type Merge struct {
	// Comparison has the slots whose bricks answer.
	Comparison
	// Slots names all slots, and Quorum is how many of them a change needs.
	Slots  []string
	Quorum int
	Park   func(ctx context.Context, stale state.StaleName) error
	// Starting is set if Brick, the directory of that replica, is about to start.
	Starting uuid.UUID
}

// notedName is a name that some replica has noted. Its lists are in the order of the slots.
type notedName struct {
	state.Name
	noted []bool
	// ids has uuid.Nil where the name is absent.
	ids []uuid.UUID
}

// ParkStale parks the stale names of those of dirs that would be merged, and the stale hard
// links of a starting brick in the others. It counts them.
func (m Merge) ParkStale(ctx context.Context, dirs []uuid.UUID) (parked int, failure error) {
	for batch := range slices.Chunk(dirs, nameBatch) {
		answers, err := m.askAll(ctx, state.NameQuery{Changes: batch})
		if err != nil {
			return parked, err
		}
		for i, dir := range batch {
			park := m.parkStaleLinks
			if m.merged(column(answers, func(a state.NameAnswer) state.EntryChanges { return a.Changes[i] })) {
				park = m.parkStaleIn
			}
			n, err := park(ctx, dir)
			parked, failure = parked+n, errors.Join(failure, err)
		}
	}
	return parked, failure
}

// merged reports whether a directory with these marks has no source. If a brick does
// not answer, it may be the one that blames the last.
func (m Merge) merged(bricks []state.EntryChanges) bool {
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
	return len(unblamed) == 0 || (len(bricks) < len(m.Slots) && len(unblamed) < m.Quorum)
}

func (m Merge) noted(ctx context.Context, dir uuid.UUID) ([]notedName, error) {
	answers, err := m.askAll(ctx, state.NameQuery{Noted: dir})
	byBase := map[string]notedName{}
	for place, a := range answers {
		for _, base := range a.Noted {
			if _, known := byBase[string(base)]; !known {
				byBase[string(base)] = notedName{Name: state.Name{Directory: dir, Base: base}, noted: make([]bool, len(answers))}
			}
			byBase[string(base)].noted[place] = true
		}
	}
	return slices.Collect(maps.Values(byBase)), err
}

// parkStaleLinks is for a directory that has a source. A rename between two links of one
// file succeeds and does nothing. So on a brick that has a link which the others have removed,
// a client's rename to that name would leave the old name too, with no mark.
func (m Merge) parkStaleLinks(ctx context.Context, dir uuid.UUID) (parked int, _ error) {
	place := slices.IndexFunc(m.Subvol.Slots, func(s state.Slot) bool { return s.ID == m.Starting })
	if place < 0 {
		return 0, nil
	}
	names, err := m.noted(ctx, dir)
	var links []notedName
	err = errors.Join(err, inDirectory(m.Brick, dir, func(path string) error {
		links = slices.DeleteFunc(names, func(n notedName) bool {
			var stat unix.Stat_t // A file's handle is a link too.
			return unix.Lstat(path+"/"+string(n.Base), &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR || stat.Nlink <= 2
		})
		return nil
	}))
	if err != nil {
		return 0, err
	}
	// One look is enough, since this brick takes part in no change.
	_, found, err := m.staleAmong(ctx, links)
	for key, stale := range found {
		if key.place == place {
			parked, err = parked+1, errors.Join(err, m.Park(ctx, stale))
		}
	}
	return parked, err
}

func (m Merge) parkStaleIn(ctx context.Context, dir uuid.UUID) (parked int, _ error) {
	names, err := m.noted(ctx, dir)
	if err != nil {
		return 0, err
	}
	suspects, first, err := m.staleAmong(ctx, names)
	if err != nil || len(first) == 0 {
		return 0, err
	}
	// The bricks are read one by one, so a change that is under way looks the same.
	select {
	case <-time.After(m.Pause):
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	_, second, err := m.staleAmong(ctx, suspects)
	for key, stale := range second {
		if first[key].ID == stale.ID {
			parked, err = parked+1, errors.Join(err, m.Park(ctx, stale))
		}
	}
	return parked, err
}

type staleKey struct {
	place int
	base  string
}

// staleAmong takes one look at the names, and returns those that differ, and where they are stale.
func (m Merge) staleAmong(ctx context.Context, names []notedName) (suspects []notedName, stale map[staleKey]state.StaleName, _ error) {
	leads, err := m.leads(ctx, column(names, func(n notedName) state.Name { return n.Name }))
	if err != nil {
		return nil, nil, err
	}
	var disputed []notedName
	var ids []uuid.UUID
	for i, n := range names {
		if n.ids = leads[i]; votes(n.ids, n.ids[0]) < len(n.ids) {
			disputed, ids = append(disputed, n), append(ids, n.ids...)
		}
	}
	directories, err := m.directories(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	return disputed, m.judge(disputed, directories), nil
}

// judge picks the stale names of one directory. directories has the names that the bricks
// have for those of their ids that are directories. GlusterFS deletes a directory that is
// parked everywhere, so one that a quorum has keeps a name whatever else holds.
func (m Merge) judge(disputed []notedName, directories map[uuid.UUID][]state.Name) map[staleKey]state.StaleName {
	overruled := map[string]bool{}
	for _, n := range disputed {
		for place, id := range n.ids {
			overruled[id.String()+string(n.Base)] = overruled[id.String()+string(n.Base)] || n.overruled(place, m.Quorum)
		}
	}
	stale := map[staleKey]state.StaleName{}
	for _, n := range disputed {
		for place, id := range n.ids {
			isOverruled := func(name state.Name) bool { return overruled[id.String()+string(name.Base)] }
			kept, decided := m.keptName(n.Directory, directories[id], isOverruled)
			if id != uuid.Nil && ((decided && !sameName(kept)(n.Name)) || (len(directories[id]) < m.Quorum && isOverruled(n.Name))) {
				stale[staleKey{place, string(n.Base)}] = state.StaleName{Brick: m.Subvol.Slots[place].BrickRef, Name: n.Name, ID: id}
			}
		}
	}
	return stale
}

// keptName chooses among the bricks' names for a directory: that which a quorum has. If there
// is none, a rename was cut short and any will do, provided that all are known and within the
// parent that is merged. Two replicas take renames alone, so there the older name would not do.
func (m Merge) keptName(parent uuid.UUID, names []state.Name, overruled func(state.Name) bool) (_ state.Name, decided bool) {
	if name, bricks := commonest(names); bricks >= m.Quorum {
		return name, true
	}
	elsewhere := slices.ContainsFunc(names, func(name state.Name) bool { return name.Directory != parent })
	first := slices.IndexFunc(names, func(name state.Name) bool { return !overruled(name) })
	if elsewhere || first < 0 || len(m.Slots) == 2 || len(m.Subvol.Slots) < len(m.Slots) {
		return state.Name{}, false
	}
	return names[first], true
}

// overruled reports whether a quorum has changed the name, to the same outcome, without
// the brick at place. It takes their notes: bricks can also lack a name because one
// missed its create and a power cut took it from another, and that file must stay.
func (n notedName) overruled(place, quorum int) bool {
	outcomes := map[uuid.UUID]int{}
	for other, id := range n.ids {
		if n.noted[other] && id != n.ids[place] {
			if outcomes[id]++; outcomes[id] >= quorum {
				return true
			}
		}
	}
	return false
}

func sameName(a state.Name) func(state.Name) bool {
	return func(b state.Name) bool { return a.Directory == b.Directory && bytes.Equal(a.Base, b.Base) }
}

// commonest returns the name that most bricks give a directory, and of equals the first.
func commonest(names []state.Name) (best state.Name, most int) {
	for _, name := range names {
		if n := votes(column(names, sameName(name)), true); n > most {
			best, most = name, n
		}
	}
	return best, most
}

// directories returns, for those of the ids that are directories, the name that each
// brick has for it. A parked one has none.
func (c Comparison) directories(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID][]state.Name, error) {
	slices.SortFunc(ids, compareIDs)
	found := map[uuid.UUID][]state.Name{}
	for batch := range slices.Chunk(slices.Compact(ids), nameBatch) {
		answers, err := c.askAll(ctx, state.NameQuery{Names: batch})
		if err != nil {
			return nil, err
		}
		for _, a := range answers {
			for i, names := range a.Names {
				if names.IsDir && string(names.Known[0].Base) != batch[i].String() {
					found[batch[i]] = append(found[batch[i]], names.Known[0])
				}
			}
		}
	}
	return found, nil
}
