package repair

import (
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// replacement is an order to give some slots of a view new bricks.
type replacement struct {
	subvolView
	leaving []state.Slot
	by      Requester
	filter  placement.Filter
	// named holds, by leaving brick, the directories that an operator gave.
	// The other slots get bricks on devices.
	named map[uuid.UUID]state.Destination
}

// write records the replacement. The new bricks wait, empty, for the rebuild.
func (s replacement) write(c *store.Change, candidates func(*store.Snapshot) []placement.Candidate) error {
	v, err := s.current(c)
	if err != nil {
		return err
	}
	sv, _ := v.Subvol(s.id)
	sv.Slots, sv.Rebuild.Former, sv.Hindrance = slices.Clone(sv.Slots), slices.Clone(sv.Rebuild.Former), state.Hindrance{}
	noSource := s.noSourceLeft(s.leaving)
	if noSource {
		s.leaving = slices.Clone(sv.Slots)
		for _, former := range sv.Rebuild.Former {
			transaction.DisownBrick(c, former.BrickRef)
		}
		sv.Rebuild = state.Rebuild{}
	}
	want, err := s.request(sv)
	if err != nil {
		return err
	}
	// Claims are returned first, so that a brick can be rebuilt where it was.
	for _, slot := range s.leaving {
		s.retire(c, &sv, slot, noSource)
	}
	placed, err := want.bricks(c.Snapshot, v, candidates(c.Snapshot))
	if err != nil {
		return s.withNamingAdvice(err)
	}
	for _, old := range s.leaving {
		var b state.Brick
		if _, named := s.named[old.ID]; !named {
			b, placed = placed[0], placed[1:]
		} else if b, err = s.successor(c, v, old); err != nil {
			return err
		}
		var early *store.FormatError
		if err := transaction.AddBrick(c, b); errors.As(err, &early) {
			return blocked(api.ReasonRepairHeld, "subvolume %s gets no new brick yet: %v", sv.Name, early)
		} else if err != nil {
			return err
		}
		slot := state.Slot{Name: old.Name, Arbiter: old.Arbiter, BrickRef: b.BrickRef}
		switch {
		case noSource || s.blank():
		case old.Stage == state.Queued:
			slot.Stage = state.Queued
		default:
			slot.Stage, sv.Rebuild.ID, sv.Rebuild.Whole = state.Waiting, uuid.New(), nil
		}
		sv.Slots[slices.Index(sv.Slots, old)] = slot
	}
	fewest := quorum.Rule{FirstBreaksTie: true}.Fewest(len(sv.WithoutQueued().Slots))
	if slices.ContainsFunc(s.leaving, s.inPlace) && len(sv.At(state.Waiting, state.Filling)) >= fewest {
		sv.Rebuild.Exposed = true
	}
	if s.by == ByForce {
		sv = sv.Confirmed()
	}
	c.Put(v.With(sv))
	return nil
}

// retire decides what becomes of a leaving brick. One that may hold data of its
// own keeps its record, and so its claim, until the rebuild ends.
func (s replacement) retire(c *store.Change, sv *state.Subvol, slot state.Slot, noSource bool) {
	// This is read anew, because its peer may have just made and started it.
	used := s.used(c.Snapshot, slot)
	b, known := c.Brick(slot.BrickRef)
	c.Keep(state.Brick{BrickRef: slot.BrickRef})
	sv.Moves = slices.DeleteFunc(slices.Clone(sv.Moves), func(m state.Move) bool { return m.From.ID == slot.ID })
	if !noSource && !s.blank() && (used || slot.Stage == state.StageHealed) {
		sv.Rebuild.Former = append(sv.Rebuild.Former, state.Former{
			BrickRef: slot.BrickRef, PeerName: health.PeerName(c.Snapshot, slot.PeerID),
			Stopped: !used, Unused: !used && known && !b.Explicit, Stale: slot.Stale,
		})
	}
	switch {
	case !used && b.Successor:
		transaction.UndoBrick(c, slot.BrickRef)
	case !used || s.condition(slot) == lost || s.inPlace(slot):
		transaction.DropBrick(c, slot.BrickRef)
	case noSource:
		transaction.DisownBrick(c, slot.BrickRef)
	case slot.Stage != state.StageHealed && s.by != ByForce && !s.indispensable(slot):
		transaction.DropBrick(c, slot.BrickRef)
	case slot.MayServe():
		earlier, _ := s.subvol().Postponed(slot.ID)
		asked := s.by == ByOperator || earlier.Asked
		sv.Moves = append(sv.Moves, state.Move{From: slot, Generation: c.Pool().Generation, Asked: asked, Limits: s.filter.Limits()})
	}
}

// indispensable reports whether a file can depend on what a client wrote to a
// half-filled brick: a fragment, or the one copy beside an arbiter.
func (s subvolView) indispensable(slot state.Slot) bool {
	sv := s.subvol()
	return sv.Kind == state.Disperse || (sv.Slots[len(sv.Slots)-1].Arbiter && !slot.Arbiter && !slot.Stale)
}

func (s replacement) request(sv state.Subvol) (brickRequest, error) {
	want := s.requestBeside(where(sv.Slots, func(slot state.Slot) bool { return !slices.Contains(s.leaving, slot) }), s.filter)
	least, ceiling := s.brickSize()
	want.ceiling = ceiling
	for _, slot := range s.leaving {
		if to, named := s.named[slot.ID]; named {
			peer, _ := s.snap.Peer(to.PeerID)
			want.TakenZones = append(want.TakenZones, peer.FailureDomain())
			continue
		}
		b, _ := s.snap.Brick(slot.BrickRef)
		postponed, _ := s.subvol().Postponed(slot.ID)
		bytes, needed := max(b.Size, postponed.Size), least
		want.arbiter = slot.Arbiter
		if slot.Arbiter {
			needed = placement.ArbiterSizeFor(least, s.v.AverageFileSize)
		} else if ceiling > 0 {
			bytes = 0 // The old one's may be mostly its lead.
		}
		if bytes == 0 || ceiling > 0 {
			bytes = max(bytes, needed)
		}
		if bytes == 0 {
			return want, s.withNamingAdvice(blocked(api.ReasonNoPlace, "no brick of %s says how large a new one must be; bring one online", sv.Name))
		}
		want.Sizes = append(want.Sizes, bytes)
		switch s.condition(slot) {
		case unreachable, unmade, unwell:
			want.Broken = append(want.Broken, b.DeviceID)
		case working:
			want.Avoided = append(want.Avoided, b.DeviceID)
		default:
		}
	}
	return want, nil
}
