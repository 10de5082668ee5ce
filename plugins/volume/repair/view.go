package repair

import (
	"errors"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// subvolView is one subvolume as it was seen at one moment, with the whole snapshot
// that its records came from. What is decided from a view is committed only if the
// subvolume's record is still the same.
type subvolView struct {
	rebuild.SubvolView
	snap *store.Snapshot
	// held is what the fullest data brick holds, if the view was measured.
	held uint64
}

func newView(snap *store.Snapshot, v state.Volume, sv state.Subvol) subvolView {
	return subvolView{SubvolView: rebuild.SubvolView{Subvol: sv, Volume: v, Records: snap}, snap: snap}
}

// with returns the view with other answers.
func (s subvolView) with(answers transaction.Answers) subvolView {
	s.Answers = rebuild.Answers{}
	for peer, given := range answers {
		answer := rebuild.Answer{Report: given.Report, Offline: errors.Is(given.Err, transaction.ErrOffline)}
		if given.Err != nil {
			answer.Err = errors.New(health.WhyNoReport(health.PeerName(s.snap, peer), given.Err))
		}
		s.Answers[peer] = answer
	}
	return s
}

// group presents the subvolume to the health engine. The bricks of a volume that
// is not started count as up if they could start.
func (s subvolView) group() quorum.Group {
	answers := transaction.Answers{}
	for peer, answer := range s.Answers {
		answers[peer] = transaction.Answer{Report: answer.Report, Err: answer.Err}
	}
	if s.Volume.State == state.Started {
		return transaction.Group(s.Subvol, answers, transaction.Serving)
	}
	return transaction.Group(s.Subvol, answers, transaction.Stored)
}

func (s subvolView) paused() bool { return s.snap.Paused(state.JobRebuild, s.Volume.ID) }

func (s subvolView) hasNamed(slots []state.Slot) bool {
	return slices.ContainsFunc(slots, func(slot state.Slot) bool {
		b, _ := s.snap.Brick(slot.BrickRef)
		return b.Explicit
	})
}

// current returns the volume as a change sees it, or ErrConflict.
func (s subvolView) current(c *store.Change) (state.Volume, error) {
	v, _ := c.Volume(s.Volume.Name)
	now, found := v.Subvol(s.ID())
	// A growth leaves the subvolume's record alone, and changes its bricks' size.
	if v.ID != s.Volume.ID || v.StateChanges != s.Volume.StateChanges || v.Capacity != s.Volume.Capacity || !found {
		return v, ErrConflict
	}
	then := s.Subvol
	then.Blocked = now.Blocked
	if !reflect.DeepEqual(then, now) {
		return v, ErrConflict
	}
	return v, nil
}

// editable is current, with a copy of the subvolume that may be changed and that nothing blocks.
func (s subvolView) editable(c *store.Change) (state.Volume, state.Subvol, error) {
	v, err := s.current(c)
	sv := s.Subvol
	sv.Slots, sv.Rebuild.Former, sv.Blocked = slices.Clone(sv.Slots), slices.Clone(sv.Rebuild.Former), state.Blocked{}
	return v, sv, err
}

// apply changes the subvolume, if it is still as it was seen and was not paused since.
func (s subvolView) apply(c *store.Change, change func(*state.Subvol, rebuild.Txn)) error {
	v, sv, err := s.editable(c)
	if err != nil {
		return err
	}
	if c.Paused(state.JobRebuild, v.ID) && !s.paused() {
		return ErrConflict
	}
	change(&sv, txn{c})
	c.Put(v.With(sv))
	return nil
}

// txn is a change of the store as a rebuild.Txn.
type txn struct{ *store.Change }

func (t txn) Keep(ref state.BrickRef)   { t.Change.Keep(state.Brick{BrickRef: ref}) }
func (t txn) Drop(ref state.BrickRef)   { transaction.DropBrick(t.Change, ref) }
func (t txn) Undo(ref state.BrickRef)   { transaction.UndoBrick(t.Change, ref) }
func (t txn) Disown(ref state.BrickRef) { transaction.DisownBrick(t.Change, ref) }
func (t txn) NewID() uuid.UUID          { return uuid.New() }
