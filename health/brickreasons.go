package health

import (
	"cmp"
	"fmt"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// BrickReasons says why each brick that health counts as down or behind is so.
func BrickReasons(snap *store.Snapshot, v state.Volume, answers transaction.Answers) map[uuid.UUID]api.HealthCode {
	up := transaction.Stored
	if v.State == state.Started {
		up = transaction.Serving
	}
	codes := map[uuid.UUID]api.HealthCode{}
	for _, sv := range v.Subvols {
		for i, member := range transaction.Group(sv, answers, up).Members {
			switch slot := sv.Slots[i]; {
			case !member.Up:
				codes[slot.ID] = whyDown(snap, sv, slot, answers).Code
			case slot.Stage != state.StageHealed:
				codes[slot.ID] = api.ReasonBrickRebuilding
			case transaction.Rejoining(sv, slot, answers):
				codes[slot.ID] = api.ReasonBrickRejoining
			case member.Behind:
				codes[slot.ID] = api.ReasonHealPending
			}
		}
	}
	return codes
}

// afterGivingUp is what can be done about a brick that was given up.
const afterGivingUp = "replace it or, if its disk is intact, " +
	"put it back with `glustercli device add --reuse` and `glustercli cluster unexplained adopt`"

func whyDown(snap *store.Snapshot, sv state.Subvol, slot state.Slot, answers transaction.Answers) api.HealthReason {
	if withheld, ok := whyWithheld(snap, sv, slot, answers); ok {
		return withheld
	}
	b, _ := snap.Brick(slot.BrickRef)
	report, err := answers.Brick(slot.BrickRef)
	peer := PeerName(snap, slot.PeerID)
	brick := fmt.Sprintf("the brick of %s on %s", sv.Name, peer)
	made := b.Provisioned || report.Provisioned
	switch {
	case b.Abandoned && b.Explicit:
		return reason(api.ReasonStorageLost, "the brick of %s at %s was given up when its peer was removed by force; "+
			"replace it with `glustercli volume replace-brick %s %s:%s PEER:PATH`", sv.Name, b.Host, b.VolumeName, b.PeerID, b.Path)
	case b.Abandoned:
		return reason(api.ReasonStorageLost, "the brick of %s at %s was given up when its peer or device was removed by force; %s",
			sv.Name, b.Host, afterGivingUp)
	case err != nil && !made:
		return reason(api.ReasonBrickDeferred, "%s is not made yet, because %s; its space is claimed, and it is made when %s is back",
			brick, WhyNoReport(peer, err), peer)
	case err != nil:
		return reason(api.ReasonPeerOffline, "%s; its brick of %s counts again when it is back", WhyNoReport(peer, err), sv.Name)
	case b.Explicit && made && answers[slot.PeerID].Faults[slot.ID].Kind != "":
		return reason(api.ReasonStorageLost, "%s has lost its storage on %s%s; mount its disk again, or mount a blank one there and run %s",
			brick, b.Path, aside(report.Error), inPlaceCommand(snap, b))
	case report.StorageLost:
		return reason(api.ReasonStorageLost,
			"%s has lost its storage on %s%s; it is never made again empty, so put the storage back or let it be replaced",
			brick, cmp.Or(b.RootDevice, b.Path), aside(report.Error))
	case !made:
		return reason(api.ReasonBrickDeferred, "%s is not made yet%s; its space is claimed, and %s keeps trying",
			brick, aside(report.Error), peer)
	}
	return reason(api.ReasonBrickOffline, "%s is not running%s; %s keeps trying to start it",
		brick, aside(cmp.Or(report.Error, report.LastError)), peer)
}

// whyWithheld explains a brick that is down by its records alone.
func whyWithheld(snap *store.Snapshot, sv state.Subvol, slot state.Slot, answers transaction.Answers) (api.HealthReason, bool) {
	b, _ := snap.Brick(slot.BrickRef)
	report, err := answers.Brick(slot.BrickRef)
	brick := fmt.Sprintf("brick of %s on %s", sv.Name, PeerName(snap, slot.PeerID))
	switch {
	case b.Abandoned:
	case snap.Orphaned(b):
		return reason(api.ReasonStorageLost, "the %s was given up with its device; %s", brick, afterGivingUp), true
	case slot.Stale:
		return reason(api.ReasonBrickStale, "the %s may lack writes that no heal would find, so it stays stopped and must be replaced",
			brick), true
	case err != nil || report.Error != "":
	case slot.Stage == state.Queued:
		return reason(api.ReasonBrickRebuilding, "the new %s joins once the one before it is healed", brick), true
	case slot.Stage == state.Waiting:
		return reason(api.ReasonBrickRebuilding, "the new %s starts once no write can bypass it", brick), true
	}
	return api.HealthReason{}, false
}

// inPlaceCommand gives a named brick a successor at its own path.
func inPlaceCommand(snap *store.Snapshot, b state.Brick) string {
	return fmt.Sprintf("`glustercli volume replace-brick %s %s %[2]s`", b.VolumeName, PeerName(snap, b.PeerID)+":"+b.Path)
}
