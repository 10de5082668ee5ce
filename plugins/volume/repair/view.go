package repair

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// subvolView is one subvolume as it was seen at one moment. Every decision about
// replacing its bricks is made from a view, and is committed only if the
// subvolume's record is still the same.
type subvolView struct {
	snap    *store.Snapshot
	v       state.Volume
	id      state.SubvolID
	answers transaction.Answers
	// complete is set for a disperse subvolume whose survivors were found to
	// have enough like fragments of every file.
	complete bool
	// held is what the fullest data brick holds, if the view was measured.
	held uint64
}

func (s subvolView) subvol() state.Subvol {
	sv, _ := s.v.Subvol(s.id)
	return sv
}

// current returns the volume as a change sees it, or ErrConflict.
func (s subvolView) current(c *store.Change) (state.Volume, error) {
	v, _ := c.Volume(s.v.Name)
	now, found := v.Subvol(s.id)
	// A growth leaves the subvolume's record alone, and changes its bricks' size.
	if v.ID != s.v.ID || v.StateChanges != s.v.StateChanges || v.Capacity != s.v.Capacity || !found {
		return v, ErrConflict
	}
	then := s.subvol()
	then.Hindrance = now.Hindrance
	if !reflect.DeepEqual(then, now) {
		return v, ErrConflict
	}
	return v, nil
}

// brickCondition is how a slot's brick fares.
type brickCondition int

const (
	working brickCondition = iota
	// unwell is a brick that is down or silent, and that its peer may yet mend.
	unwell
	// The rest are absent.
	away
	unreachable
	unmade
	stale
	lost
)

func (st brickCondition) absent() bool { return st > unwell }

func (s subvolView) condition(slot state.Slot) brickCondition {
	b, _ := s.snap.Brick(slot.BrickRef)
	report, err := s.answers.Brick(slot.BrickRef)
	fault := s.fault(slot)
	switch {
	case s.snap.Orphaned(b) || fault.Kind == wire.StorageGone:
		return lost
	case slot.Stale:
		return stale
	case errors.Is(err, transaction.ErrOffline):
		return away
	case fault.Kind == wire.DeviceMissing:
		return unreachable
	case fault.Kind == wire.Unmade:
		return unmade
	case err != nil || !report.Provisioned || (s.v.State == state.Started && slot.MayServe() && !report.Online):
		return unwell
	}
	return working
}

func (s subvolView) fault(slot state.Slot) wire.Fault { return s.answers[slot.PeerID].Faults[slot.ID] }

// restored reports whether the volume's records may have come from a backup.
func (s subvolView) restored() bool { return s.v.Generation != s.snap.Pool().Generation }

// blank reports whether the subvolume is known never to have held a file.
func (s subvolView) blank() bool {
	return s.v.State == state.Created && !s.restored() && !slices.ContainsFunc(s.subvol().Slots, func(slot state.Slot) bool {
		b, _ := s.snap.Brick(slot.BrickRef)
		return b.Explicit // A named directory may have come with files.
	})
}

// used reports whether a slot's brick may ever have served. None does before
// its record says that it is provisioned, but a restore can take that back.
func (s subvolView) used(snap *store.Snapshot, slot state.Slot) bool {
	b, _ := snap.Brick(slot.BrickRef)
	return !s.blank() && (s.restored() || (b.Provisioned && (slot.Stage == state.StageHealed || slot.Stage == state.Filling)))
}

// withAbsent adds to the chosen slots all that must be replaced with them:
// GlusterFS heals only while every brick of the set answers.
func (s subvolView) withAbsent(chosen []state.Slot) []state.Slot {
	if s.needsNoData(chosen) {
		return chosen
	}
	return where(s.subvol().Slots, func(slot state.Slot) bool {
		return slices.Contains(chosen, slot) || (slot.Stage != state.Queued && s.condition(slot).absent())
	})
}

// needsNoData reports whether replacing the slots only moves their claims.
func (s subvolView) needsNoData(slots []state.Slot) bool {
	return s.blank() || !slices.ContainsFunc(slots, func(slot state.Slot) bool { return slot.Stage != state.Queued })
}

// survivors lists the slots, other than those leaving, that are there to be
// healed from.
func (s subvolView) survivors(leaving []state.Slot) []state.Slot {
	return where(s.subvol().At(state.StageHealed), func(slot state.Slot) bool {
		return !slices.Contains(leaving, slot) && !slot.Arbiter && s.condition(slot) == working
	})
}

// noSourceLeft reports whether no file could be read without the leaving slots.
func (s subvolView) noSourceLeft(leaving []state.Slot) bool {
	return !s.needsNoData(leaving) && len(s.survivors(leaving)) < s.subvol().DataBricks()
}

// group presents the subvolume to the health engine. The bricks of a volume that
// is not started count as up if they could start.
func (s subvolView) group() quorum.Group {
	if s.v.State == state.Started {
		return transaction.Group(s.subvol(), s.answers, transaction.Serving)
	}
	return transaction.Group(s.subvol(), s.answers, transaction.Stored)
}

// sources presents the subvolume to the health engine as a source of data.
func (s subvolView) sources(leaving []state.Slot) quorum.Group {
	sv, survivors := s.subvol(), s.survivors(leaving)
	group := quorum.Group{Rule: quorum.Rule{AtLeast: sv.DataBricks()}}
	for _, slot := range sv.At(state.StageHealed, state.Waiting, state.Filling) {
		group.Members = append(group.Members, quorum.Member{
			ID: slot.Name, Up: slices.Contains(survivors, slot),
			Behind: s.blamed(slot) || (sv.Kind == state.Disperse && !s.complete),
		})
	}
	return group
}

func (s subvolView) blamed(slot state.Slot) bool {
	return slices.ContainsFunc(s.subvol().Joined(), func(other state.Slot) bool {
		report, _ := s.answers.Brick(other.BrickRef)
		return !other.Stale && slices.Contains(report.Blames, slot.Name)
	})
}

// unheard says which joined brick, the given ones aside, gave no full answer
// to a probe, or returns "".
func (s subvolView) unheard(aside []state.Slot) string {
	for _, slot := range s.subvol().Joined() {
		report, err := s.answers.Brick(slot.BrickRef)
		switch peer := health.PeerName(s.snap, slot.PeerID); {
		case slices.Contains(aside, slot):
		case err != nil:
			return health.WhyNoReport(peer, err)
		case s.condition(slot) != working:
			return fmt.Sprintf("the brick on %s is not working", peer)
		case !report.Findings.Done || report.BacklogUnread:
			return fmt.Sprintf("the brick on %s cannot be examined%s", peer, trouble(report))
		}
	}
	return ""
}

func trouble(r wire.BrickReport) string {
	if cause := cmp.Or(r.Findings.Error, r.Error); cause != "" {
		return " (" + cause + ")"
	}
	return ""
}

// peersOf names the peers of slots, for a message.
func (s subvolView) peersOf(slots []state.Slot) string {
	var found []string
	for _, slot := range slots {
		found = append(found, health.PeerName(s.snap, slot.PeerID))
	}
	return strings.Join(found, " and ")
}

func where(slots []state.Slot, match func(state.Slot) bool) []state.Slot {
	return slices.DeleteFunc(slices.Clone(slots), func(slot state.Slot) bool { return !match(slot) })
}

func namesOf(slots []state.Slot) []string {
	var names []string
	for _, slot := range slots {
		names = append(names, slot.Name)
	}
	return names
}
