package repair

import (
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// replacement is an order to give some slots of a view new bricks.
type replacement struct {
	subvolView
	leaving []state.Slot
	by      rebuild.Requester
	filter  placement.Filter
	// named holds, by leaving brick, the directories that an operator gave.
	// The other slots get bricks on devices.
	named map[uuid.UUID]state.Destination
}

// write records the replacement. The new bricks wait, empty, for the rebuild.
func (s replacement) write(c *store.Change, candidates func(*store.Snapshot) []placement.Candidate) error {
	v, sv, err := s.editable(c)
	if err != nil {
		return err
	}
	begun := rebuild.Replacement{
		Seen: s.SubvolView, Leaving: s.leaving, By: s.by, InPlace: rebuild.Where(s.leaving, s.inPlace), Limits: s.filter.Limits(),
	}
	s.leaving = begun.Slots()
	want, err := s.request()
	if err != nil {
		return err
	}
	// Claims are returned first, so that a brick can be rebuilt where it was.
	begun.Retire(&sv, txn{c})
	placed, err := want.bricks(c.Snapshot, v, candidates(c.Snapshot))
	if err != nil {
		return s.withNamingAdvice(err)
	}
	var bricks []state.BrickRef
	for _, old := range s.leaving {
		var b state.Brick
		if _, named := s.named[old.ID]; !named {
			b, placed = placed[0], placed[1:]
		} else if b, err = s.successor(c, v, old); err != nil {
			return err
		}
		var early *store.FormatError
		if err := transaction.AddBrick(c, b); errors.As(err, &early) {
			return rebuild.Blocked(api.ReasonRepairHeld, "subvolume %s gets no new brick yet: %v", sv.Name, early)
		} else if err != nil {
			return err
		}
		bricks = append(bricks, b.BrickRef)
	}
	begun.Install(&sv, bricks, txn{c})
	c.Put(v.With(sv))
	return nil
}

func (s replacement) request() (brickRequest, error) {
	want := s.requestBeside(rebuild.Where(s.Slots, func(slot state.Slot) bool { return !slices.Contains(s.leaving, slot) }), s.filter)
	least, ceiling := s.brickSize()
	want.ceiling = ceiling
	for _, slot := range s.leaving {
		if to, named := s.named[slot.ID]; named {
			peer, _ := s.snap.Peer(to.PeerID)
			want.TakenZones = append(want.TakenZones, peer.FailureDomain())
			continue
		}
		b, _ := s.snap.Brick(slot.BrickRef)
		postponed, _ := s.Postponed(slot.ID)
		bytes, needed := max(b.Size, postponed.Size), least
		want.arbiter = slot.Arbiter
		if slot.Arbiter {
			needed = placement.ArbiterSizeFor(least, s.Volume.AverageFileSize)
		} else if ceiling > 0 {
			bytes = 0 // The old one's may be mostly its lead.
		}
		if bytes == 0 || ceiling > 0 {
			bytes = max(bytes, needed)
		}
		if bytes == 0 {
			err := rebuild.Blocked(api.ReasonNoPlace, "no brick of %s says how large a new one must be; bring one online", s.Name)
			return want, s.withNamingAdvice(err)
		}
		want.Sizes = append(want.Sizes, bytes)
		switch s.Condition(slot) {
		case rebuild.Unreachable, rebuild.Unmade, rebuild.Unwell:
			want.Broken = append(want.Broken, b.DeviceID)
		case rebuild.Working:
			want.Avoided = append(want.Avoided, b.DeviceID)
		default:
		}
	}
	return want, nil
}
