package repair

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const resumeAdvice = "`glustercli job resume` lets it go on"

func rebuildPaused(volume string) string { return "the rebuild of " + volume + " is paused" }

// DrainProgress reads a drain's progress from the records. The device is zero for a whole peer.
func DrainProgress(snap *store.Snapshot, peer state.Peer, device state.Device) api.Drain {
	whole := device.ID == uuid.Nil
	shown := api.Drain{Bricks: []api.DrainBrick{}}
	_, seated := snap.Seat(peer.ID)
	shown.Voter = whole && seated
	stuck := 0
	for _, b := range snap.BricksOf(peer.ID) {
		if !whole && b.DeviceID != device.ID {
			continue
		}
		left := drainBrick(snap, b)
		shown.Bricks = append(shown.Bricks, left)
		if left.State == api.DrainBlocked {
			stuck++
		}
	}
	// A peer with a lease and no seat can take the vote.
	replaceable := slices.ContainsFunc(snap.Peers(), func(other state.Peer) bool {
		_, seated := snap.Seat(other.ID)
		_, leased := snap.Lease(other.ID)
		return leased && !seated && !other.Draining && !other.Leaving
	}) || len(snap.Seats()) > snap.Pool().Voters
	switch {
	case !peer.Draining && !device.Draining:
		shown.State, shown.Message = api.DrainIdle, "no drain was asked for"
	case stuck > 0 && stuck == len(shown.Bricks):
		shown.State, shown.Message = api.DrainBlocked, fmt.Sprintf("bricks that cannot move for now: %d", stuck)
	case len(shown.Bricks) > 0:
		shown.State, shown.Message = api.DrainRunning, fmt.Sprintf("bricks left: %d", len(shown.Bricks))
	case shown.Voter && replaceable:
		shown.State, shown.Message = api.DrainRunning, "no brick is left, and the vote is moving"
	case shown.Voter:
		shown.State, shown.Message = api.DrainDone, "no brick is left; the peer keeps its vote, because no other can take it"
	default:
		shown.State, shown.Message = api.DrainDone, "no brick is left"
	}
	return shown
}

func drainBrick(snap *store.Snapshot, b state.Brick) api.DrainBrick {
	left := api.DrainBrick{Volume: b.VolumeName, Path: b.Path, State: api.DrainRunning, Message: "it waits for its turn"}
	v, _ := snap.Volume(b.VolumeName)
	for _, sv := range v.Subvols {
		replaced := sv.Replaced(b.ID)
		switch {
		case !replaced && !slices.ContainsFunc(sv.Slots, func(slot state.Slot) bool { return slot.ID == b.ID }):
		case snap.Paused(state.JobRebuild, v.ID):
			left.State, left.Message = api.DrainBlocked, rebuildPaused(v.Name)+"; "+resumeAdvice
		case !replaced && !draining(snap, b.BrickRef) && (snap.Paused(state.JobDrain, b.PeerID) || snap.Paused(state.JobDrain, b.DeviceID)):
			left.State, left.Message = api.DrainBlocked, "its drain is paused; "+resumeAdvice
		case sv.Blocked.Code != "":
			left.State, left.Message = api.DrainBlocked, sv.Blocked.Message
		case replaced && v.State != state.Started:
			left.State, left.Message = api.DrainBlocked, "it is kept until its successor is healed; start the volume"
		case replaced:
			left.Message = "it is kept until its successor is healed"
		}
	}
	return left
}
