package volume

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// swap is an order to give some slots of a scene new bricks.
type swap struct {
	scene
	leaving []state.Slot
	by      mandate
	filter  filter
}

// write records the swap. The new bricks wait, empty, for the rebuild.
func (s swap) write(c *store.Change, sites func(*store.Snapshot) []site) error {
	v, err := s.current(c)
	if err != nil {
		return err
	}
	sv := v.Subvols[s.index]
	sv.Slots, sv.Rebuild.Former, sv.Hindrance = slices.Clone(sv.Slots), slices.Clone(sv.Rebuild.Former), state.Hindrance{}
	wiped := s.wiped(s.leaving)
	if wiped {
		s.leaving = slices.Clone(sv.Slots)
		for _, former := range sv.Rebuild.Former {
			transaction.DisownBrick(c, former.BrickRef)
		}
		sv.Rebuild = state.Rebuild{}
	}
	want, err := s.vacancy(sv)
	if err != nil {
		return err
	}
	// Claims are returned first, so that a brick can be rebuilt where it was.
	for _, slot := range s.leaving {
		s.retire(c, &sv, slot, wiped)
	}
	devices, err := want.place(sites(c.Snapshot))
	if err != nil {
		return err
	}
	for i, old := range s.leaving {
		owner, _ := c.Peer(devices[i].PeerID)
		b := newBrick(v, owner, devices[i], want.sizes[i], want.reservePercent)
		if err := transaction.AddBrick(c, b); err != nil {
			return err
		}
		slot := state.Slot{Name: old.Name, Arbiter: old.Arbiter, BrickRef: b.BrickRef}
		switch {
		case wiped || s.blank():
		case old.Stage == state.Queued:
			slot.Stage = state.Queued
		default:
			slot.Stage, sv.Rebuild.ID = state.Waiting, uuid.New()
		}
		sv.Slots[slices.Index(sv.Slots, old)] = slot
	}
	c.Put(v.WithSubvol(s.index, sv))
	return nil
}

// retire settles what becomes of a leaving brick. One that may hold data of its
// own keeps its record, and so its claim, until the rebuild ends.
func (s swap) retire(c *store.Change, sv *state.Subvol, slot state.Slot, wiped bool) {
	// This is read anew, because its peer may have just made and started it.
	used := s.used(c.Snapshot, slot)
	c.Keep(state.Brick{BrickRef: slot.BrickRef})
	if !wiped && !s.blank() && (used || slot.Stage == "") {
		sv.Rebuild.Former = append(sv.Rebuild.Former, state.Former{BrickRef: slot.BrickRef, PeerName: peerName(c.Snapshot, slot.PeerID), Stopped: !used})
	}
	switch {
	case !used || s.standing(slot) == lost:
		transaction.DropBrick(c, slot.BrickRef)
	case wiped:
		transaction.DisownBrick(c, slot.BrickRef)
	case slot.Stage != "" && s.by != byForce:
		// All that it was given came from bricks that are whole.
		transaction.DropBrick(c, slot.BrickRef)
	}
}

func (s swap) vacancy(sv state.Subvol) (vacancy, error) {
	want := s.vacancyBeside(where(sv.Slots, func(slot state.Slot) bool { return !slices.Contains(s.leaving, slot) }), s.filter)
	for _, slot := range s.leaving {
		b, _ := s.snap.Brick(slot.BrickRef)
		bytes := cmp.Or(b.Size, s.brickSize())
		if bytes == 0 {
			return want, hinder(api.ReasonNoPlace, "no brick of %s says how large a new one must be; bring one online", sv.Name)
		}
		want.sizes = append(want.sizes, bytes)
		switch s.standing(slot) {
		case unreachable, unmade, unwell:
			want.broken = append(want.broken, b.DeviceID)
		case working:
			want.shunned = append(want.shunned, b.DeviceID)
		default:
		}
	}
	return want, nil
}

// brickSize is that of the subvolume's data bricks. A directory that an
// operator named is as large as its file system.
func (s scene) brickSize() (bytes uint64) {
	var smallest uint64
	for _, slot := range s.subvol().Slots {
		b, _ := s.snap.Brick(slot.BrickRef)
		report, _ := s.answers.Brick(slot.BrickRef)
		if capacity := report.Usage.Capacity; !slot.Arbiter && capacity > 0 {
			smallest = min(cmp.Or(smallest, capacity), capacity)
		}
		if !slot.Arbiter {
			bytes = max(bytes, b.Size)
		}
	}
	return cmp.Or(bytes, smallest)
}

// vacancy asks for bricks to go beside those of a subvolume.
type vacancy struct {
	subvol string
	// sizes has one entry a brick. Only the last may differ: it is an arbiter's.
	sizes          []uint64
	reservePercent uint64
	filter         filter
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
			if b, ok := s.snap.Brick(state.BrickRef{ID: id, PeerID: peer}); ok && fault.Kind != state.StorageGone {
				want.shunned = append(want.shunned, b.DeviceID)
			}
		}
		for device := range answer.DeviceErrors {
			want.shunned = append(want.shunned, device)
		}
	}
	return want
}

// place returns a device for each brick, on online peers only: a deferred
// brick would mend nothing.
func (w vacancy) place(sites []site) ([]state.Device, error) {
	if err := w.filter.check(sites); err != nil {
		return nil, err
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
		usable := slices.DeleteFunc(slices.Clone(s.devices), func(d state.Device) bool {
			return !w.filter.admits(d) || slices.Contains(w.broken, d.ID)
		})
		verdict := w.filter.bars(s.peer)
		switch {
		case slices.Contains(w.taken, s.peer.FailureDomain()):
			verdict = "is in a zone that has one of its bricks"
		case verdict != "":
		case !s.online:
			verdict, remedy = "is offline", remedy+", or bring "+s.peer.Name+" back"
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
