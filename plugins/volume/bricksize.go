package volume

import (
	"cmp"
	"context"
	"slices"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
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
	for _, slot := range s.subvol().Slots {
		b, _ := s.snap.Brick(slot.BrickRef)
		report, _ := s.answers.Brick(slot.BrickRef)
		if slot.Arbiter {
			continue
		}
		if bytes = max(bytes, b.Size); b.Ceiling == 0 {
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
	case s.hasNamed(s.subvol().Slots):
		return min(held+held/2+headroom, ceiling), ceiling
	default:
		return max(bytes, min(held+held/2+headroom, ceiling)), ceiling
	}
}

// fullest is what the fullest data brick holds. For a directory that was not
// walked, that is all that its file system holds.
func (s subvolView) fullest() (bytes uint64) {
	for _, slot := range s.subvol().Slots {
		if report, _ := s.answers.Brick(slot.BrickRef); !slot.Arbiter {
			bytes = max(bytes, cmp.Or(report.Held, report.Usage.Used))
		}
	}
	return bytes
}

// measureContents has the named directories of a view walked, and returns fullest. It
// returns 0 if there are none, or if a brick that answered before does not.
func (p *Plugin) measureContents(ctx context.Context, s subvolView) uint64 {
	if !s.hasNamed(s.subvol().Slots) {
		return 0
	}
	walked := p.look(ctx, s, wire.Query{Usage: true, Held: true})
	if slices.ContainsFunc(s.subvol().Slots, func(slot state.Slot) bool {
		then, _ := s.answers.Brick(slot.BrickRef)
		now, _ := walked.answers.Brick(slot.BrickRef)
		return then.Usage.Capacity > 0 && now.Usage.Capacity == 0
	}) {
		return 0
	}
	return walked.fullest()
}
