package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// rebuildReasons explains a subvolume's new bricks, and what holds its repair up.
func rebuildReasons(s subvolView, well bool) []api.HealthReason {
	var reasons []api.HealthReason
	sv := s.subvol()
	for _, slot := range sv.At(state.Filling) {
		when := "is being healed"
		if s.v.State != state.Started {
			when = "is healed once the volume is started"
		}
		if !slot.Stale {
			reasons = append(reasons, reason(api.ReasonBrickRebuilding, "the new brick of %s on %s %s, and is not a full copy until then", sv.Name, peerName(s.snap, slot.PeerID), when))
		}
	}
	postponed := where(sv.Slots, s.postponed)
	if len(postponed) > 0 {
		reasons = append(reasons, reason(api.ReasonRepairHeld, "the brick of %s on %s got its slot back, because files had come to depend on it; it is replaced again once the subvolume has healed", sv.Name, s.peersOf(postponed)))
	}
	if h := sv.Hindrance; h.Code != "" && (!well || len(postponed) > 0) {
		reasons = append(reasons, api.HealthReason{Code: api.HealthCode(h.Code), Message: h.Message})
	}
	return reasons
}

// whyWithheld explains a brick that is down by its records alone.
func whyWithheld(snap *store.Snapshot, sv state.Subvol, slot state.Slot, answers transaction.Answers) (api.HealthReason, bool) {
	b, _ := snap.Brick(slot.BrickRef)
	report, err := answers.Brick(slot.BrickRef)
	brick := fmt.Sprintf("brick of %s on %s", sv.Name, peerName(snap, slot.PeerID))
	switch {
	case b.Abandoned:
	case snap.Orphaned(b):
		return reason(api.ReasonStorageLost, "the %s was given up with its device; %s", brick, afterGivingUp), true
	case slot.Stale:
		return reason(api.ReasonBrickStale, "the %s may lack writes that no heal would find, so it stays stopped and must be replaced", brick), true
	case err != nil || report.Error != "":
	case slot.Stage == state.Queued:
		return reason(api.ReasonBrickRebuilding, "the new %s joins once the one before it is healed", brick), true
	case slot.Stage == state.Waiting:
		return reason(api.ReasonBrickRebuilding, "the new %s starts once no write can bypass it", brick), true
	}
	return api.HealthReason{}, false
}

func describeClients(clients []wire.Client) string {
	const most = 10
	var names []string
	for _, c := range clients {
		name := fmt.Sprintf("process %d", c.PID)
		if c.Program != "" {
			name += " (" + c.Program + ")"
		}
		names = append(names, name+" on "+c.Host)
	}
	if slices.Sort(names); len(names) > most {
		names = append(names[:most], fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

func clientsInTheWay(sv state.Subvol, clients []wire.Client) error {
	remedy := "remount or end them, or bring back the daemon that they were mounted through"
	if !sv.Rebuild.Contained() && !sv.Rebuild.Widening && !sv.Rebuild.Exposed {
		remedy += ", or let the old brick's peer reach the pool"
	}
	if slices.ContainsFunc(clients, func(c wire.Client) bool { return c.Program != "" }) {
		remedy += ". A libgfapi program never turns from the one host that it names: restart it, and give it one host name with every peer's address"
	}
	return blocked(api.ReasonClientsOutdated, "the new brick of %s waits for clients that still use an earlier volfile, whose writes would not reach it: %s. They usually move on within a minute; otherwise %s",
		sv.Name, describeClients(clients), remedy)
}
