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

// vacancy asks for bricks to go beside those of a subvolume.
type vacancy struct {
	subvol string
	// sizes has one entry a brick. Only the last may differ: it is an arbiter's.
	sizes          []uint64
	reservePercent uint64
	ceiling        uint64
	// arbiter is set if the last is one.
	arbiter bool
	filter  filter
	// taken holds the zones of the bricks that stay.
	taken []string
	// broken devices are never used, and shunned ones only if no other will do.
	broken, shunned []uuid.UUID
}

func (s scene) vacancyBeside(staying []state.Slot, f filter) vacancy {
	want := vacancy{subvol: s.subvol().Name, filter: f, reservePercent: 100}
	for _, slot := range s.subvol().Slots {
		b, _ := s.snap.Brick(slot.BrickRef)
		want.reservePercent = max(want.reservePercent, b.ReservePercent)
	}
	for _, slot := range staying {
		if peer, ok := s.snap.Peer(slot.PeerID); ok {
			want.taken = append(want.taken, peer.FailureDomain())
		}
	}
	for peer, answer := range s.answers {
		for id, fault := range answer.Faults {
			if b, ok := s.snap.Brick(state.BrickRef{ID: id, PeerID: peer}); ok && fault.Kind != wire.StorageGone {
				want.shunned = append(want.shunned, b.DeviceID)
			}
		}
		for device := range answer.DeviceErrors {
			want.shunned = append(want.shunned, device)
		}
	}
	return want
}

// bricks returns the records of the new bricks, in the order of the sizes.
func (w vacancy) bricks(snap *store.Snapshot, v state.Volume, sites []site) ([]state.Brick, error) {
	if len(w.sizes) == 0 {
		return nil, nil
	}
	devices, err := w.place(sites)
	var bricks []state.Brick
	for i, device := range devices {
		owner, _ := snap.Peer(device.PeerID)
		bytes := w.sizes[i]
		if !w.arbiter || i < len(w.sizes)-1 {
			bytes = withLead(bytes, w.ceiling, device)
		}
		b := newBrick(v, owner, device, bytes, w.reservePercent)
		b.Ceiling = w.ceiling
		bricks = append(bricks, b)
	}
	return bricks, err
}

// place returns a device for each brick, on online peers only: a deferred
// brick would mend nothing.
func (w vacancy) place(sites []site) ([]state.Device, error) {
	if err := w.filter.check(sites); err != nil {
		return nil, hinder(api.ReasonNoPlace, "%s", err)
	}
	for _, barred := range [][]uuid.UUID{slices.Concat(w.broken, w.shunned), w.broken} {
		o := order{filter: w.filter, noDeferral: true, shape: shape{
			kind: state.Replicate, subvols: 1, width: len(w.sizes),
			brickSize: w.sizes[0], arbiterSize: w.sizes[len(w.sizes)-1], reservePercent: w.reservePercent,
		}}
		p, devices := problemOf(o, w.open(sites, barred))
		p.slots = [classes]int{firm: len(w.sizes) - 1, loose: 1}
		if placed := p.place(); placed != nil {
			var chosen []state.Device
			for _, bin := range placed[0] {
				chosen = append(chosen, devices[bin])
			}
			return chosen, nil
		}
	}
	return nil, w.refusal(sites)
}

func (w vacancy) open(sites []site, barred []uuid.UUID) []site {
	var open []site
	for _, s := range sites {
		if !slices.Contains(w.taken, s.peer.FailureDomain()) {
			s.devices = slices.DeleteFunc(slices.Clone(s.devices), func(d state.Device) bool { return slices.Contains(barred, d.ID) })
			open = append(open, s)
		}
	}
	return open
}

// refusal gives no free sizes, so that its text stays the same while they vary.
func (w vacancy) refusal(sites []site) error {
	var verdicts []string
	remedy := "add a peer with a device in another zone"
	for _, s := range sites {
		usable := slices.DeleteFunc(s.working().devices, func(d state.Device) bool {
			return !w.filter.admits(d) || slices.Contains(w.broken, d.ID)
		})
		verdict := w.filter.bars(s.peer)
		switch {
		case slices.Contains(w.taken, s.peer.FailureDomain()):
			verdict = "is in a zone that has one of its bricks"
		case verdict != "":
		case !s.online:
			verdict, remedy = "is offline", remedy+", or bring "+s.peer.Name+" back"
		case len(usable) == 0 && s.failure(w.filter) != "":
			verdict, remedy = "has no usable device: it "+s.failure(w.filter), remedy+", or add a device to "+s.peer.Name
		case len(usable) == 0:
			verdict, remedy = "has no usable device", remedy+", or add a device to "+s.peer.Name
		case slices.ContainsFunc(usable, func(d state.Device) bool { return d.Free() >= claimOf(d.Provisioner, w.sizes[0], w.reservePercent) }):
			verdict = "has room for one"
		default:
			verdict, remedy = "has too little free space", remedy+", or add a device or free space on "+s.peer.Name
		}
		verdicts = append(verdicts, s.peer.Name+" "+verdict)
	}
	needs := "a new brick of " + size.Format(w.sizes[0])
	if len(w.sizes) > 1 {
		needs = fmt.Sprintf("%d new bricks of up to %s in different zones", len(w.sizes), size.Format(w.sizes[0]))
	}
	return hinder(api.ReasonNoPlace, "subvolume %s needs %s, and there is no place: %s. What would help: %s", w.subvol, needs, strings.Join(verdicts, "; "), remedy)
}
