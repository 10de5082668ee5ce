package repair

import (
	"path"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// BrickChange is one brick that a request wants replaced. To is zero if the
// pool is to place the new one.
type BrickChange struct {
	From draft.Directory
	To   state.Destination
}

func (r BrickChange) isNamed() bool { return r.To.Path != "" }

func (s subvolView) isAt(ref state.BrickRef, dir draft.Directory) bool {
	b, ok := s.snap.Brick(ref)
	// The record may be gone, but the path of a brick that the pool made has its id.
	return ref.PeerID == dir.PeerID && (b.Path == dir.Path || (!ok && path.Base(path.Dir(dir.Path)) == ref.ID.String()))
}

func (s subvolView) slotsAt(dir draft.Directory) []state.Slot {
	return rebuild.Where(s.Slots, func(slot state.Slot) bool { return s.isAt(slot.BrickRef, dir) })
}

// viewOf finds the one subvolume that has the bricks, or is replacing them.
func viewOf(snap *store.Snapshot, v state.Volume, wanted []BrickChange) (subvolView, error) {
	var found subvolView
	for n, r := range wanted {
		s, ok := viewWith(snap, v, r.From)
		switch {
		case !ok:
			return s, invalid(`volume %s has no brick %s on peer %s; it may have been replaced already, and GET /v1/volumes/%[1]s lists its bricks`,
				v.Name, r.From.Path, r.From.PeerID)
		case n > 0 && found.Name != s.Name:
			return s, invalid("the bricks are of two subvolumes, %s and %s; replace those of each in a request of their own",
				found.Name, s.Name)
		}
		found = s
	}
	return found, nil
}

func viewWith(snap *store.Snapshot, v state.Volume, dir draft.Directory) (subvolView, bool) {
	for _, sv := range v.Subvols {
		s := newView(snap, v, sv)
		isFormer := func(f state.Former) bool { return s.isAt(f.BrickRef, dir) }
		if len(s.slotsAt(dir)) > 0 || slices.ContainsFunc(sv.Rebuild.Former, isFormer) {
			return s, true
		}
	}
	return subvolView{}, false
}

// choose returns the slots that are still to get the wanted replacements, and
// the directories that were named for them.
func (s subvolView) choose(wanted []BrickChange) (chosen []state.Slot, named map[uuid.UUID]state.Destination, _ error) {
	named = map[uuid.UUID]state.Destination{}
	for _, r := range wanted {
		slots, successors := s.slotsAt(r.From), s.slotsAt(draft.Directory{PeerID: r.To.PeerID, Path: r.To.Path})
		switch {
		case len(slots) == 0 && r.isNamed() && len(successors) == 0:
			return nil, nil, rebuild.Blocked(api.ReasonRepairHeld, "the brick %s on %s is being replaced by another already; "+
				"to use %s instead, replace that one, which `glustercli volume info %s` shows",
				r.From.Path, health.PeerName(s.snap, r.From.PeerID), r.To.Path, s.Volume.Name)
		case len(slots) == 0:
		case slices.Equal(slots, successors) && s.onItsWay(slots[0]):
		default:
			chosen = append(chosen, slots[0])
			if r.isNamed() {
				named[slots[0].ID] = r.To
			}
		}
	}
	return rebuild.Where(s.Slots, func(slot state.Slot) bool { return slices.Contains(chosen, slot) }), named, nil
}

// onItsWay reports whether a slot has a new brick that is still fit to be filled.
func (s subvolView) onItsWay(slot state.Slot) bool {
	unfit := []rebuild.Condition{rebuild.Unreachable, rebuild.Stale, rebuild.Lost}
	return slot.Stage != state.StageHealed && !slices.Contains(unfit, s.Condition(slot))
}
