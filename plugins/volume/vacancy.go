package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// SlotRequest asks for bricks to go beside those of a subvolume.
type SlotRequest struct {
	Subvol string
	// Sizes has one entry a brick. Only the last may differ: it is an arbiter's.
	Sizes          []uint64
	ReservePercent uint64
	ceiling        uint64
	// arbiter is set if the last is one.
	arbiter bool
	Filter  Filter
	// TakenZones holds the zones of the bricks that stay.
	TakenZones []string
	// Broken devices are never used, and avoided ones only if no other will do.
	Broken, Avoided []uuid.UUID
}

func (s subvolView) requestBeside(staying []state.Slot, f Filter) SlotRequest {
	want := SlotRequest{Subvol: s.subvol().Name, Filter: f, ReservePercent: 100}
	for _, slot := range s.subvol().Slots {
		b, _ := s.snap.Brick(slot.BrickRef)
		want.ReservePercent = max(want.ReservePercent, b.ReservePercent)
	}
	for _, slot := range staying {
		if peer, ok := s.snap.Peer(slot.PeerID); ok {
			want.TakenZones = append(want.TakenZones, peer.FailureDomain())
		}
	}
	for peer, answer := range s.answers {
		for id, fault := range answer.Faults {
			if b, ok := s.snap.Brick(state.BrickRef{ID: id, PeerID: peer}); ok && fault.Kind != wire.StorageGone {
				want.Avoided = append(want.Avoided, b.DeviceID)
			}
		}
		for device := range answer.DeviceErrors {
			want.Avoided = append(want.Avoided, device)
		}
	}
	return want
}

// bricks returns the records of the new bricks, in the order of the sizes.
func (w SlotRequest) bricks(snap *store.Snapshot, v state.Volume, candidates []Candidate) ([]state.Brick, error) {
	if len(w.Sizes) == 0 {
		return nil, nil
	}
	devices, err := w.place(candidates)
	var bricks []state.Brick
	for i, device := range devices {
		owner, _ := snap.Peer(device.PeerID)
		bytes := w.Sizes[i]
		if !w.arbiter || i < len(w.Sizes)-1 {
			bytes = withGrowthMargin(bytes, w.ceiling, device)
		}
		b := newBrick(v, owner, device, bytes, w.ReservePercent)
		b.Ceiling = w.ceiling
		bricks = append(bricks, b)
	}
	return bricks, err
}

// place returns a device for each brick, on online peers only: a deferred
// brick would mend nothing.
func (w SlotRequest) place(candidates []Candidate) ([]state.Device, error) {
	if err := w.Filter.check(candidates); err != nil {
		return nil, blocked(api.ReasonNoPlace, "%s", err)
	}
	for _, barred := range [][]uuid.UUID{slices.Concat(w.Broken, w.Avoided), w.Broken} {
		o := createSpec{filter: w.Filter, noDeferral: true, shape: Shape{
			Kind: state.Replicate, Subvols: 1, Width: len(w.Sizes),
			BrickSize: w.Sizes[0], ArbiterSize: w.Sizes[len(w.Sizes)-1], ReservePercent: w.ReservePercent,
		}}
		p, devices := problemOf(o, w.open(candidates, barred))
		p.slots = [classes]int{required: len(w.Sizes) - 1, deferrable: 1}
		if placed := p.place(); placed != nil {
			var chosen []state.Device
			for _, bin := range placed[0] {
				chosen = append(chosen, devices[bin])
			}
			return chosen, nil
		}
	}
	return nil, w.refusal(candidates)
}

func (w SlotRequest) open(candidates []Candidate, barred []uuid.UUID) []Candidate {
	var open []Candidate
	for _, s := range candidates {
		if !slices.Contains(w.TakenZones, s.Peer.FailureDomain()) {
			s.Devices = slices.DeleteFunc(slices.Clone(s.Devices), func(d state.Device) bool { return slices.Contains(barred, d.ID) })
			open = append(open, s)
		}
	}
	return open
}

// refusal gives no free sizes, so that its text stays the same while they vary.
func (w SlotRequest) refusal(candidates []Candidate) error {
	var verdicts []string
	remedy := "add a peer with a device in another zone"
	for _, s := range candidates {
		usable := slices.DeleteFunc(s.working().Devices, func(d state.Device) bool {
			return !w.Filter.admits(d) || slices.Contains(w.Broken, d.ID)
		})
		verdict := w.Filter.Excludes(s.Peer)
		switch {
		case slices.Contains(w.TakenZones, s.Peer.FailureDomain()):
			verdict = "is in a zone that has one of its bricks"
		case verdict != "":
		case !s.Online:
			verdict, remedy = "is offline", remedy+", or bring "+s.Peer.Name+" back"
		case len(usable) == 0 && s.failure(w.Filter) != "":
			verdict, remedy = "has no usable device: it "+s.failure(w.Filter), remedy+", or add a device to "+s.Peer.Name
		case len(usable) == 0:
			verdict, remedy = "has no usable device", remedy+", or add a device to "+s.Peer.Name
		case slices.ContainsFunc(usable, func(d state.Device) bool { return d.Free() >= claimOf(d.Provisioner, w.Sizes[0], w.ReservePercent) }):
			verdict = "has room for one"
		default:
			verdict, remedy = "has too little free space", remedy+", or add a device or free space on "+s.Peer.Name
		}
		verdicts = append(verdicts, s.Peer.Name+" "+verdict)
	}
	needs := "a new brick of " + size.Format(w.Sizes[0])
	if len(w.Sizes) > 1 {
		needs = fmt.Sprintf("%d new bricks of up to %s in different zones", len(w.Sizes), size.Format(w.Sizes[0]))
	}
	return blocked(api.ReasonNoPlace, "subvolume %s needs %s, and there is no place: %s. What would help: %s", w.Subvol, needs, strings.Join(verdicts, "; "), remedy)
}
