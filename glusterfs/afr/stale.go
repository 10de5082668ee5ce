package afr

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// notedName is a name that a replica may have noted. Its lists are in the order of the slots.
type notedName struct {
	wire.Name
	noted []bool
	// ids has uuid.Nil where the name is absent.
	ids []uuid.UUID
	// marks has those of its directory.
	marks []wire.EntryChanges
}

// cutShort reports whether a change in the name's directory may have been.
func (n notedName) cutShort() bool {
	return slices.ContainsFunc(n.marks, func(m wire.EntryChanges) bool { return m.Dirty })
}

// replicaView is what the replicas that answer have under some names.
//
// A name differs because a brick missed a change, or because a change was cut short.
// The first kind must go. The second may be done or undone, but all must agree, and
// undoing it loses nothing.
type replicaView struct {
	// slots has the bricks that answer, of so many replicas. quorum is more than half of those.
	slots            []state.Slot
	replicas, quorum int
	disputed         []notedName
	// directories has, for those of their ids that are directories, the name on each brick that has one.
	directories map[uuid.UUID][]wire.Name
	// elsewhere has such names that are not among the disputed.
	elsewhere []notedName
	// copies has all their ids, in the order of the slots.
	copies map[uuid.UUID][]wire.EntryChanges
}

type staleKey struct {
	place int
	base  string
}

// staleName is a name to park, with what it leads to on each brick.
type staleName struct {
	wire.StaleName
	ids []uuid.UUID
	// known is set if the blames already show that its brick is behind on it.
	known bool
}

// stale picks the names to park. It takes each off the copies, since a file may lose one
// name or another, but not both.
func (l replicaView) stale() map[staleKey]staleName {
	stale := map[staleKey]staleName{}
	park := func(n notedName, place int) {
		// With its note, the gap that an undone change leaves would count as a removal.
		undone := !l.overruled(n, place)
		name := wire.StaleName{Brick: l.slots[place].BrickRef, Name: n.Name, ID: n.ids[place], Unnote: undone && quorum.Votes(n.noted, true) > 1}
		stale[staleKey{place, string(n.Base)}] = staleName{StaleName: name, ids: n.ids, known: !undone && l.blamed(n.marks, place)}
		c := &l.copies[n.ids[place]][place]
		c.Links, c.Parked = c.Links-1, c.Parked || c.Links == 1
	}
	kept := l.keptNames()
	left := make([][]int, len(l.disputed))
	// A name that its brick has not noted is the older.
	for _, noted := range []bool{false, true} {
		for i, n := range l.disputed {
			for place, id := range n.ids {
				if id == uuid.Nil || n.noted[place] != noted {
					continue
				}
				if l.outdated(n, place, kept) {
					park(n, place)
				} else {
					left[i] = append(left[i], place)
				}
			}
		}
	}
	for i, n := range l.disputed {
		winner, decided := l.winner(n, left[i])
		for _, place := range left[i] {
			if decided && n.ids[place] != winner {
				park(n, place)
			}
		}
	}
	return stale
}

func (l replicaView) complete() bool { return len(l.slots) == l.replicas }

func (l replicaView) paired() bool { return l.replicas == 2 }

// takers is the fewest bricks on which a change can succeed: half will do if the first is among them.
func (l replicaView) takers() int { return quorum.Rule{FirstBreaksTie: true}.Fewest(l.replicas) }

func (l replicaView) blames(marks []wire.EntryChanges, accuser, accused int) bool {
	return slices.Contains(marks[accuser].Blames, l.slots[accused].Name)
}

func (l replicaView) blamed(marks []wire.EntryChanges, place int) bool {
	return slices.ContainsFunc(marks, func(m wire.EntryChanges) bool { return slices.Contains(m.Blames, l.slots[place].Name) })
}

// outdated reports whether the brick at place has a name that others have changed since.
func (l replicaView) outdated(n notedName, place int, kept map[uuid.UUID]wire.Name) bool {
	id := n.ids[place]
	if name, decided := kept[id]; decided {
		return !compare.SameName(name)(n.Name)
	}
	return l.superseded(n, place) || (len(l.directories[id]) == 0 && l.withoutContents(n, id))
}

// superseded is overruled, but for the name that a file may be left with after a rename was
// cut short. Notes on a brick that is behind can overrule both the old name and the new, and
// GlusterFS deletes what is parked everywhere.
func (l replicaView) superseded(n notedName, place int) bool {
	copies := l.copies[n.ids[place]]
	others := slices.Delete(slices.Clone(copies), place, place+1)
	named := quorum.Votes(compare.Column(others, func(c wire.EntryChanges) bool { return c.Links > 0 }), true)
	halfRenamed := n.cutShort() && copies[place].Links <= 1 && slices.ContainsFunc(others, wire.EntryChanges.Held) &&
		(named == 0 || (n.noted[place] && named < l.takers()))
	return l.overruled(n, place) && !halfRenamed
}

// overruled reports whether the name has been changed without the brick at place. That takes
// the others' notes: bricks can also lack a name because one missed its create and a power
// cut took it from another, and that file must stay.
func (l replicaView) overruled(n notedName, place int) bool {
	var outcomes []uuid.UUID
	witnessed := false
	for other, id := range n.ids {
		if !n.noted[other] || id == n.ids[place] {
			continue
		}
		outcomes = append(outcomes, id)
		// One brick's word will do if it cannot be the one that is behind: this one has no
		// part in any change to the name that missed a brick, or the other lacks it and nobody blames that.
		ahead := !n.noted[place] || (id == uuid.Nil && l.complete() && !l.blamed(n.marks, other))
		witnessed = witnessed || (ahead && l.blames(n.marks, other, place) && !l.mayHaveLost(n, place, other))
	}
	_, agreed := quorum.Agreed(outcomes, l.quorum)
	return agreed || (witnessed && quorum.Votes(n.ids, n.ids[place]) == 1)
}

// mayHaveLost reports whether a file, or one below a directory, may have been synced at place
// after the other brick lost or removed it. That needs no third brick, or one that does not answer.
func (l replicaView) mayHaveLost(n notedName, place, other int) bool {
	copies := l.copies[n.ids[place]]
	workedAlone := l.paired() && l.blames(n.marks, place, other)
	return len(l.slots) < 3 && !copies[other].Held() && (workedAlone || l.blames(copies, place, other))
}

// withoutContents reports whether a removal was cut short that reached the last brick
// with the file's contents. The arbiter would bring the name back, for an empty or old file.
func (l replicaView) withoutContents(n notedName, file uuid.UUID) bool {
	arbiter := slices.IndexFunc(l.slots, func(s state.Slot) bool { return s.Arbiter })
	copies, removed := l.copies[file], false
	if arbiter < 0 || !l.complete() || !copies[arbiter].Held() {
		return false
	}
	for place := range arbiter {
		if copies[place].Held() && !l.blames(copies, arbiter, place) {
			return false
		}
		removed = removed || (!copies[place].Held() && n.noted[place] && n.marks[place].Dirty && !l.blames(copies, arbiter, place))
	}
	return removed
}

// current reports whether the brick at place can have missed no change to the name that
// a client was told is done. A brick that is being filled has lost the notes of its slot.
func (l replicaView) current(n notedName, place int) bool {
	witnesses := 0
	for other, slot := range l.slots {
		if other != place && (n.noted[other] || slot.Stage != state.StageHealed) {
			witnesses++
		}
	}
	return !l.blamed(n.marks, place) || witnesses < l.takers()
}

// winner chooses among the files to which a name still leads at some places.
// It leaves to the operator a choice that would destroy a file.
func (l replicaView) winner(n notedName, places []int) (_ uuid.UUID, decided bool) {
	ids := compare.Column(places, func(place int) uuid.UUID { return n.ids[place] })
	if !l.complete() || !n.cutShort() || quorum.Unanimous(ids) {
		return uuid.Nil, false
	}
	lastName := func(id uuid.UUID) bool {
		names := 0
		for _, c := range l.copies[id] {
			names += c.Links
		}
		return names <= quorum.Votes(ids, id)
	}
	// What was synced was held by several bricks, or by one of two that blames the other.
	needed := func(id uuid.UUID) bool {
		holders := quorum.Votes(compare.Column(l.copies[id], wire.EntryChanges.Held), true)
		alone := l.paired() && slices.ContainsFunc(l.copies[id], func(c wire.EntryChanges) bool { return len(c.Blames) > 0 })
		return lastName(id) && (holders >= max(2, l.takers()) || alone)
	}
	var current []uuid.UUID
	for _, place := range places {
		if l.current(n, place) || quorum.Votes(ids, n.ids[place]) >= l.quorum {
			current = append(current, n.ids[place])
		}
	}
	for _, preferred := range []func(uuid.UUID) bool{
		func(id uuid.UUID) bool { return quorum.Votes(ids, id) >= l.quorum }, needed, lastName, func(uuid.UUID) bool { return true },
	} {
		if i := slices.IndexFunc(current, preferred); i >= 0 {
			return current[i], !slices.ContainsFunc(ids, func(id uuid.UUID) bool { return id != current[i] && needed(id) })
		}
	}
	return uuid.Nil, false
}

// keptNames chooses among the bricks' names for each directory, where it can.
func (l replicaView) keptNames() map[uuid.UUID]wire.Name {
	known := map[compare.NameKey]notedName{}
	for _, n := range slices.Concat(l.disputed, l.elsewhere) {
		known[compare.KeyOf(n.Name)] = n
	}
	kept := map[uuid.UUID]wire.Name{}
	for id, names := range l.directories {
		if name, bricks := commonest(names); bricks >= l.quorum {
			kept[id] = name
			continue
		}
		noted := compare.Column(names, func(name wire.Name) notedName { return known[compare.KeyOf(name)] })
		if name, decided := l.keptName(id, noted); decided {
			kept[id] = name
		}
	}
	return kept
}

// keptName is for a directory whose name has no quorum. Of several that are not overruled,
// it takes a current one, and by choice one that takes the place of nothing else. It must
// choose alike whichever of their parents is being looked at.
func (l replicaView) keptName(id uuid.UUID, names []notedName) (_ wire.Name, decided bool) {
	if slices.ContainsFunc(names, func(n notedName) bool { return !slices.Contains(n.ids, id) }) {
		return wire.Name{}, false // It has been renamed meanwhile.
	}
	cutShort := slices.ContainsFunc(names, notedName.cutShort)
	standing := slices.DeleteFunc(slices.Clone(names), func(n notedName) bool { return l.superseded(n, slices.Index(n.ids, id)) })
	if len(standing) == 0 && len(names) > 1 && cutShort {
		standing = names
	}
	// The notes and blames that would overrule a name go with its parent, if that is removed.
	orphaned := func(n notedName) bool {
		return slices.ContainsFunc(names, func(other notedName) bool { return !n.marks[slices.Index(other.ids, id)].Held() })
	}
	if len(standing) == 1 {
		return standing[0].Name, !orphaned(standing[0])
	}
	current := slices.DeleteFunc(slices.Clone(standing), func(n notedName) bool {
		return orphaned(n) || !l.current(n, slices.Index(n.ids, id))
	})
	if !l.complete() || !cutShort || len(current) == 0 {
		return wire.Name{}, false
	}
	alone := slices.IndexFunc(current, func(n notedName) bool { return quorum.Votes(n.ids, id)+quorum.Votes(n.ids, uuid.Nil) == len(n.ids) })
	return current[max(alone, 0)].Name, true
}

// commonest returns the name that most bricks give a directory, and of equals the first.
func commonest(names []wire.Name) (best wire.Name, bricks int) {
	return quorum.Commonest(names, func(a, b wire.Name) bool { return compare.SameName(a)(b) })
}
