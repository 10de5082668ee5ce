package events

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// derivation turns changes of the records into events. An event's id follows
// from what happened, so all peers arrive at the same one, however the changes
// were batched on their way to each.
type derivation struct {
	before, now *store.Snapshot
	events      []api.Event
}

// derive returns the events between two snapshots, with no origin and no time.
func derive(before, now *store.Snapshot, changes []store.Event) []api.Event {
	d := &derivation{before: before, now: now}
	// Changes come in no order. This is the one in which they usually happen.
	each(changes, d.peer)
	each(changes, d.lease)
	each(changes, d.seat)
	each(changes, d.brick)
	each(changes, d.volume)
	return d.events
}

// each visits the changes of one type of record. One that is absent is zero.
func each[T any](changes []store.Event, visit func(old, now T)) {
	for _, change := range changes {
		if _, ok := change.Record().(T); ok {
			old, _ := change.Old.(T)
			now, _ := change.New.(T)
			visit(old, now)
		}
	}
}

// add notes an event. identity tells it from all others of the same name.
func (d *derivation) add(name string, identity any, about data, format string, args ...any) {
	pool := d.now.Pool()
	e := newEvent(name, about, format, args...)
	e.ID = uuid.NewSHA1(pool.ID, fmt.Append(nil, pool.Generation, " ", name, " ", identity))
	d.events = append(d.events, e)
}

type data = map[string]string

func newEvent(name string, about data, format string, args ...any) api.Event {
	e := api.Event{Name: name, Data: data{api.DataMessage: fmt.Sprintf(format, args...)}}
	maps.Copy(e.Data, about)
	return e
}

func aboutPeer(p state.Peer) data {
	return data{api.DataPeerID: p.ID.String(), api.DataPeerName: p.Name}
}

func aboutVolume(id uuid.UUID, name string) data {
	return data{api.DataVolumeID: id.String(), api.DataVolumeName: name}
}

func aboutBrick(b state.Brick, owner state.Peer) data {
	about := aboutVolume(b.VolumeID, b.VolumeName)
	about[api.DataBrickID] = b.ID.String()
	maps.Copy(about, aboutPeer(owner))
	return about
}

// peerOf also finds a peer that has just been removed.
func (d *derivation) peerOf(id uuid.UUID) state.Peer {
	now, _ := d.now.Peer(id)
	old, _ := d.before.Peer(id)
	return state.Peer{ID: id, Presence: state.Presence{Name: cmp.Or(now.Name, old.Name, id.String())}}
}

func (d *derivation) peer(old, now state.Peer) {
	stay := func(p state.Peer) (admission uuid.UUID) {
		if !p.Joining {
			admission = p.Admission
		}
		return admission
	}
	if stay(old) == stay(now) {
		return
	}
	if stay(old) != uuid.Nil {
		d.add(api.EventPeerRemoved, old.Admission, aboutPeer(old), "%s was removed from the pool", old.Name)
	}
	if stay(now) != uuid.Nil {
		d.add(api.EventPeerAdded, now.Admission, aboutPeer(now), "%s joined the pool", now.Name)
	}
}

func (d *derivation) lease(old, now state.Lease) {
	switch p := d.peerOf(cmp.Or(now.PeerID, old.PeerID)); {
	case now.PeerID == uuid.Nil:
		d.add(api.EventPeerDisconnected, d.before.ProvenanceOf(old).Revision, aboutPeer(p), "%s no longer holds a lease in the store", p.Name)
	case old.Run != now.Run:
		d.add(api.EventPeerConnected, d.now.ProvenanceOf(now).Revision, aboutPeer(p), "%s holds a lease in the store", p.Name)
	}
}

func (d *derivation) seat(old, now state.Seat) {
	if old == now {
		return
	}
	p := d.peerOf(cmp.Or(now.PeerID, old.PeerID))
	if old.MemberID != 0 && !old.Learner {
		d.add(api.EventVoterRemoved, old.MemberID, aboutPeer(p), "%s is no longer a voter", p.Name)
	}
	if now.MemberID != 0 && !now.Learner {
		d.add(api.EventVoterAdded, now.MemberID, aboutPeer(p), "%s became a voter", p.Name)
	}
}

func (d *derivation) brick(old, now state.Brick) {
	if now.Provisioned && !old.Provisioned {
		d.addOfBrick(api.EventBrickProvisioned, now, "the brick of %s on %s was made")
	}
}

// addOfBrick gives format the names of the brick's volume and peer.
func (d *derivation) addOfBrick(name string, b state.Brick, format string) {
	owner := d.peerOf(b.PeerID)
	d.add(name, b.ID, aboutBrick(b, owner), format, b.VolumeName, owner.Name)
}

func (d *derivation) volume(old, now state.Volume) {
	// A pending volume does not exist yet, and may never.
	if old.Pending {
		old = state.Volume{}
	}
	if now.Pending {
		now = state.Volume{}
	}
	if old.ID != uuid.Nil && old.ID != now.ID {
		d.add(api.EventVolumeDeleted, old.ID, aboutVolume(old.ID, old.Name), "volume %s was deleted", old.Name)
		old = state.Volume{}
	}
	if now.ID == uuid.Nil {
		return
	}
	about := aboutVolume(now.ID, now.Name)
	if old.ID == uuid.Nil {
		d.add(api.EventVolumeCreated, now.ID, about, "volume %s was created", now.Name)
	} else if now.Capacity > old.Capacity || len(now.Slots()) > len(old.Slots()) {
		d.add(api.EventVolumeExpanded, []any{now.ID, now.Capacity, len(now.Slots())}, about, "volume %s was expanded", now.Name)
	}
	for _, sv := range now.Subvols {
		if before, known := old.Subvol(sv.ID()); known {
			d.repair(now, before, sv)
		} else {
			d.deferrals(sv)
		}
	}
	d.startsAndStops(old, now)
}

// startsAndStops also finds those that came and went between the snapshots,
// since the two alternate.
func (d *derivation) startsAndStops(old, now state.Volume) {
	about := aboutVolume(now.ID, now.Name)
	for n := old.StateChanges + 1; n <= now.StateChanges; n++ {
		if (now.State == state.Started) == ((now.StateChanges-n)%2 == 0) {
			d.add(api.EventVolumeStarted, []any{now.ID, n}, about, "volume %s was started", now.Name)
		} else {
			d.add(api.EventVolumeStopped, []any{now.ID, n}, about, "volume %s was stopped", now.Name)
		}
	}
}

func (d *derivation) deferrals(accepted state.Subvol) {
	for _, slot := range accepted.Slots {
		if b, ok := d.now.Brick(slot.BrickRef); ok && !b.Provisioned {
			d.addOfBrick(api.EventBrickDeferred, b, "the brick of %s on %s is deferred: its space is claimed, "+
				"and it is made as soon as its peer can")
		}
	}
}

func (d *derivation) repair(v state.Volume, old, now state.Subvol) {
	about := aboutVolume(v.ID, v.Name)
	about[api.DataSubvolName] = now.Name
	var bricks []uuid.UUID
	takenBack := false
	for _, slot := range now.Slots {
		bricks = append(bricks, slot.ID)
		if old.Replaced(slot.ID) {
			takenBack = true
			d.add(api.EventRepairBlocked, []any{old.Rebuild.ID, slot.ID}, about, "the brick of %s on %s has its slot back until "+
				"the files that depend on it are healed", now.Name, d.peerOf(slot.PeerID).Name)
			continue
		}
		i := slices.IndexFunc(old.Slots, func(s state.Slot) bool { return s.Name == slot.Name })
		if b, ok := d.now.Brick(slot.BrickRef); ok && i >= 0 && old.Slots[i].ID != slot.ID {
			owner := d.peerOf(b.PeerID)
			d.add(api.EventBrickReplaced, b.ID, aboutBrick(b, owner), "the brick of %s on %s was replaced by one on %s", v.Name,
				d.peerOf(old.Slots[i].PeerID).Name, owner.Name)
		}
	}
	switch {
	case now.Rebuild.Active() && now.Rebuild.ID != old.Rebuild.ID:
		d.add(api.EventRepairStarted, now.Rebuild.ID, about, "new bricks of %s are being filled", now.Name)
	case old.Rebuild.Active() && !now.Rebuild.Active() && !takenBack:
		d.add(api.EventRepairFinished, old.Rebuild.ID, about, "the new bricks of %s hold their share of the data", now.Name)
	}
	if h := now.Blocked; h.Code != "" && h.Code != old.Blocked.Code {
		d.add(api.EventRepairBlocked, []any{bricks, h.Code}, about, "%s", h.Message)
	}
}
