// Package health judges volumes from their records and their peers' reports: how
// well each is and why, and what it would lose if a peer or a brick were stopped.
// Package quorum does the counting.
package health

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Of judges a volume by its worst subvolume. The bricks of a volume that
// is not started count as up if they could start.
func Of(snap *store.Snapshot, v state.Volume, answers transaction.Answers) api.Health {
	up, healing := transaction.Stored, "once the volume is started with all its bricks"
	if v.State == state.Started {
		up, healing = transaction.Serving, "by themselves while all its bricks are online"
	}
	if volfile.SelfHealOff(v) {
		healing = "only once the option cluster.self-heal-daemon is on again"
	}
	worst, tolerance, spare := quorum.Healthy, math.MaxInt, math.MaxInt
	reasons := []api.HealthReason{}
	for _, sv := range v.Subvols {
		group := transaction.Group(sv, answers, up)
		worst = max(worst, group.Health())
		tolerance, spare = min(tolerance, group.Tolerance()), min(spare, redundancy(sv, group))
		if !group.Quorate() {
			reasons = append(reasons, reason(api.ReasonQuorumLost,
				"subvolume %s has %d of its %d bricks and needs %d; its files are out of reach until enough are back",
				sv.Name, group.Up(), len(sv.Slots), group.Needed()))
		}
		backlog, unhealable, unless, leftovers := 0, wire.Unhealable{}, "", false
		var hold string
		for i, slot := range sv.Slots {
			report, _ := answers.Brick(slot.BrickRef)
			backlog, leftovers = max(backlog, report.HealBacklog), leftovers || (report.Leftovers && report.Online)
			if report.Unhealable.Count > unhealable.Count {
				unhealable = report.Unhealable
			}
			if report.Uncompared != "" && group.Up() == len(sv.Slots) {
				unless = ". The names on its bricks are not known to be the same: " + report.Uncompared
			}
			if report.HealHold != "" {
				hold = ". It gets no full heal and no new brick, because " + report.HealHold
			}
			if report.Changing != nil && group.Up() == len(sv.Slots) {
				unless = fmt.Sprintf(". The directory %q is being changed, and heals only in a pause; if this lasts, hold its writers for a moment",
					report.Changing)
			}
			if report.IndexGap {
				reasons = append(reasons, reason(api.ReasonBrickFull, "the brick of %s on %s ran out of space or inodes, so its list of files to heal "+
					"is checked once it runs and has room; if this lasts, remove files or expand the volume", sv.Name, PeerName(snap, slot.PeerID)))
			}
			if !group.Members[i].Up {
				reasons = append(reasons, whyDown(snap, sv, slot, answers))
			} else if transaction.Rejoining(sv, slot, answers) {
				reasons = append(reasons, reason(api.ReasonBrickRejoining, "the brick of %s on %s has just started; mounts find it within seconds",
					sv.Name, PeerName(snap, slot.PeerID)))
			}
		}
		reasons = append(reasons, rebuildReasons(snap, v, sv, group.Health() == quorum.Healthy)...)
		if len(sv.Moves) > 0 {
			// Whoever waits for Healthy may be about to pull the old brick's disk.
			worst = max(worst, quorum.Healing)
		}
		split := SplitBrains(sv, answers)
		if split > 0 {
			worst = max(worst, quorum.Degraded)
			reasons = append(reasons, reason(api.ReasonSplitBrain,
				"subvolume %s has files in split-brain (at least %d), which cannot be read and do not heal; "+
					"list them with 'glustercli volume heal info %s --split-brain-info', "+
					"and choose the copy to keep with 'glustercli volume heal split-brain %[3]s'", sv.Name, split, v.Name))
		}
		if unhealable.Count > 0 {
			worst = max(worst, quorum.Degraded)
			reasons = append(reasons, whyUnhealable(sv, unhealable))
		}
		unless = cmp.Or(hold, unless)
		if backlog > split+unhealable.Count || (backlog > 0 && unless != "") {
			reasons = append(reasons, reason(api.ReasonHealPending, "subvolume %s has entries to heal (at least %d); they heal %s%s",
				sv.Name, backlog, healing, unless))
		} else if leftovers {
			worst = max(worst, quorum.Healing)
			reasons = append(reasons, reason(api.ReasonHealPending, "subvolume %s still holds names that a heal or a rename has removed; they go %s",
				sv.Name, healing))
		}
	}
	reasons = append(reasons, expansionReasons(snap, v, answers)...)
	statuses := [...]api.HealthStatus{
		quorum.Healthy: api.HealthHealthy, quorum.Healing: api.HealthHealing,
		quorum.Degraded: api.HealthDegraded, quorum.Unavailable: api.HealthUnavailable,
	}
	return api.Health{Status: statuses[worst], Reasons: reasons, FaultTolerance: tolerance, Redundancy: spare}
}

func reason(code api.HealthCode, format string, args ...any) api.HealthReason {
	return api.HealthReason{Code: code, Message: fmt.Sprintf(format, args...)}
}

func whyUnhealable(sv state.Subvol, u wire.Unhealable) api.HealthReason {
	var names []string
	for _, file := range u.Files {
		names = append(names, strconv.Quote(file.Name()))
	}
	advice := "remove each with 'rm' on a mount and restore it from a backup; without one, first save its fragments from the bricks"
	if u.Obstacle != "" {
		// The file may be whole, and in use.
		advice = "remove no file while that cause can be mended; docs/healing.md has the way out of each"
	}
	return reason(api.ReasonUnhealable,
		"subvolume %s has files that do not heal (at least %d), because a write was cut short and fewer than %d fragments agree: %s%s; %s",
		sv.Name, u.Count, sv.DataBricks(), strings.Join(names, ", "), aside(u.Obstacle), advice)
}

// redundancy counts a subvolume's working data bricks beyond those that it
// takes to hold the data once. A brick that is still being filled holds none.
func redundancy(sv state.Subvol, group quorum.Group) int {
	working := 0
	for i, slot := range sv.Slots {
		if group.Members[i].Up && !slot.Arbiter && slot.Stage == state.StageHealed {
			working++
		}
	}
	return max(0, working-sv.DataBricks())
}
