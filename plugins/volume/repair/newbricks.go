package repair

import (
	"cmp"
	"context"
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// headroom is what a brick that is sized by its contents gets beyond half as much again.
const headroom = 256 * storage.MiB

// growthMargin is what such a brick gets on top where there is room to spare. XFS can grow only
// about twice a minute, and a client writes this much in between at 10 Gbit/s.
const growthMargin = 32 << 30

// withGrowthMargin is the size to give a brick that needs some bytes and grows up to a
// ceiling. Half of a device is never spent on margins, so that other bricks find room.
func withGrowthMargin(bytes, ceiling uint64, device state.Device) uint64 {
	spare := device.Free() - min(device.Free(), device.Total/2+bytes)
	return max(bytes, min(bytes+min(spare/2, growthMargin), ceiling))
}

// brickSize is the least size of a new data brick, or 0 if no brick tells.
//
// Directories that an operator named have none, and their file systems may be
// far larger than any device. Beside those a brick is sized by what they hold,
// and grows up to a ceiling: the smallest of the file systems.
func (s subvolView) brickSize() (bytes, ceiling uint64) {
	var fixed uint64
	for _, slot := range s.Slots {
		b, _ := s.snap.Brick(slot.BrickRef)
		report := s.Report(slot)
		if slot.Arbiter {
			continue
		}
		bytes = max(bytes, b.Size)
		if b.Ceiling == 0 {
			fixed = max(fixed, b.Size)
		}
		if limit := cmp.Or(b.Ceiling, report.Usage.Capacity); limit > 0 {
			ceiling = min(cmp.Or(ceiling, limit), limit)
		}
	}
	switch held := cmp.Or(s.held, s.fullest()); {
	case fixed > 0:
		return bytes, 0
	case ceiling == 0 || s.snap.Format() < 2:
		return ceiling, 0
	case s.hasNamed(s.Slots):
		return min(held+held/2+headroom, ceiling), ceiling
	default:
		return max(bytes, min(held+held/2+headroom, ceiling)), ceiling
	}
}

// fullest is what the fullest data brick holds. For a directory that was not
// walked, that is all that its file system holds.
func (s subvolView) fullest() (bytes uint64) {
	for _, slot := range s.Slots {
		if report := s.Report(slot); !slot.Arbiter {
			bytes = max(bytes, cmp.Or(report.Held, report.Usage.Used))
		}
	}
	return bytes
}

// measureContents has the named directories of a view walked, and returns fullest. It
// returns 0 if there are none, or if a brick that answered before does not.
func measureContents(ctx context.Context, peers transaction.Peers, s subvolView) uint64 {
	if !s.hasNamed(s.Slots) {
		return 0
	}
	walked := look(ctx, peers, s, wire.Query{Usage: true, Held: true})
	if slices.ContainsFunc(s.Slots, func(slot state.Slot) bool {
		then := s.Report(slot)
		now := walked.Report(slot)
		return then.Usage.Capacity > 0 && now.Usage.Capacity == 0
	}) {
		return 0
	}
	return walked.fullest()
}

// brickRequest asks for new bricks of a subvolume, on devices.
type brickRequest struct {
	placement.SlotRequest
	ceiling uint64
	// arbiter is set if the last is one.
	arbiter bool
}

func (s subvolView) requestBeside(staying []state.Slot, f placement.Filter) brickRequest {
	want := brickRequest{SlotRequest: placement.SlotRequest{Subvol: s.Name, Filter: f, ReservePercent: 100, Claim: draft.Claim}}
	for _, slot := range s.Slots {
		b, _ := s.snap.Brick(slot.BrickRef)
		want.ReservePercent = max(want.ReservePercent, b.ReservePercent)
	}
	for _, slot := range staying {
		if peer, ok := s.snap.Peer(slot.PeerID); ok {
			want.TakenZones = append(want.TakenZones, peer.FailureDomain())
		}
	}
	for peer, answer := range s.Answers {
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
func (w brickRequest) bricks(snap *store.Snapshot, v state.Volume, candidates []placement.Candidate) ([]state.Brick, error) {
	if len(w.Sizes) == 0 {
		return nil, nil
	}
	devices, err := placement.PlanSlots(w.SlotRequest, candidates)
	if err != nil {
		return nil, rebuild.Blocked(api.ReasonNoPlace, "%s", err)
	}
	var bricks []state.Brick
	for i, device := range devices {
		owner, _ := snap.Peer(device.PeerID)
		bytes := w.Sizes[i]
		if !w.arbiter || i < len(w.Sizes)-1 {
			bytes = withGrowthMargin(bytes, w.ceiling, device)
		}
		b := draft.OnDevice(v, owner, device, bytes, w.ReservePercent)
		b.Ceiling = w.ceiling
		bricks = append(bricks, b)
	}
	return bricks, nil
}
