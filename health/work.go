package health

import (
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// rebuildReasons explains a subvolume's new bricks, and what holds its repair up.
func rebuildReasons(snap *store.Snapshot, v state.Volume, sv state.Subvol, well bool) []api.HealthReason {
	var reasons []api.HealthReason
	for _, slot := range sv.At(state.Filling) {
		when := "is being healed"
		if v.State != state.Started {
			when = "is healed once the volume is started"
		}
		if !slot.Stale {
			reasons = append(reasons, reason(api.ReasonBrickRebuilding, "the new brick of %s on %s %s, and is not a full copy until then",
				sv.Name, PeerName(snap, slot.PeerID), when))
		}
	}
	var postponed []string
	for _, slot := range sv.Slots {
		if _, ok := sv.Postponed(slot.ID); ok {
			postponed = append(postponed, PeerName(snap, slot.PeerID))
		}
	}
	if len(postponed) > 0 {
		reasons = append(reasons, reason(api.ReasonRepairHeld,
			"the brick of %s on %s got its slot back, because files had come to depend on it; it is replaced again once the subvolume has healed",
			sv.Name, strings.Join(postponed, " and ")))
	}
	if h := sv.Blocked; h.Code != "" && (!well || len(postponed) > 0) {
		reasons = append(reasons, api.HealthReason{Code: api.HealthCode(h.Code), Message: h.Message})
	}
	return reasons
}

// expansionReasons names the parts of an expansion that are still to come.
// They cost no copy of any file, so they leave the volume's status as it is.
func expansionReasons(snap *store.Snapshot, v state.Volume, answers transaction.Answers) []api.HealthReason {
	var reasons []api.HealthReason
	if v.LayoutFix != nil {
		when := "once the volume is started"
		if v.State == state.Started {
			when = "which is under way" + aside(v.LayoutFix.Error)
		}
		what := "new files in existing directories reach the added subvolumes"
		if v.LayoutsFinal() {
			what = "old files get their link files in the added subvolumes"
		}
		reasons = append(reasons, reason(api.ReasonLayoutPending, "%s after a layout fix, %s", what, when))
	}
	for _, sv := range v.Subvols {
		for _, slot := range sv.Slots {
			b, _ := snap.Brick(slot.BrickRef)
			if !b.Growing || !b.Provisioned {
				continue
			}
			peer := PeerName(snap, slot.PeerID)
			report, err := answers.Brick(slot.BrickRef)
			why := aside(report.Error)
			if err != nil {
				why = ", because " + WhyNoReport(peer, err)
			}
			reasons = append(reasons, reason(api.ReasonGrowthPending, "the brick of %s on %s has yet to grow to %s%s; its space is claimed",
				sv.Name, peer, size.Format(b.Size), why))
		}
	}
	return reasons
}
