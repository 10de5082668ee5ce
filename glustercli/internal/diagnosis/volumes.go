package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
)

// risk is what a volume's health means for its files, from best to worst.
type risk int

const (
	// sound has all the copies that were asked for, however few those are.
	sound risk = iota
	catchingUp
	reduced
	unprotected
	conflicting
	unreachable
)

func riskOf(v api.Volume) risk {
	switch h := v.Health; {
	case h.Status == api.HealthHealthy:
		return sound
	case v.State == api.VolumeCreated:
		// It has never been started, so it has taken no file.
		return sound
	case h.Status == api.HealthUnavailable:
		return unreachable
	case hasReason(v, api.ReasonSplitBrain), hasReason(v, api.ReasonUnhealable):
		return conflicting
	case hasReason(v, api.ReasonSurvivorsIncomplete),
		h.Redundancy == 0 && (h.Status == api.HealthDegraded || hasReason(v, api.ReasonBrickRebuilding)):
		return unprotected
	case h.Status == api.HealthHealing:
		return catchingUp
	}
	return reduced
}

func hasReason(v api.Volume, code api.HealthCode) bool {
	return slices.ContainsFunc(v.Health.Reasons, func(r api.HealthReason) bool { return r.Code == code })
}

// affectedVolume is a volume, and its own words for a cause.
type affectedVolume struct {
	volume  api.Volume
	message string
}

// peersOffline stands for every reason that comes down to an offline peer.
const peersOffline api.HealthCode = "PeersOffline"

// causes returns a message for each root cause of a volume's health.
func (f Facts) causes(v api.Volume) map[api.HealthCode]string {
	var onOffline, unmadeOnOnline bool
	for _, subvol := range v.Subvols {
		for _, b := range subvol.Bricks {
			offline := f.Peers.Offline(b.PeerID)
			onOffline = onOffline || offline
			unmadeOnOnline = unmadeOnOnline || (!offline && !b.Provisioned)
		}
	}
	roots, effects := map[api.HealthCode]string{}, map[api.HealthCode]string{}
	for _, r := range v.Health.Reasons {
		into, code := roots, r.Code
		switch {
		case code == api.ReasonQuorumLost, code == api.ReasonHealPending, code == api.ReasonBrickRejoining:
			into = effects
		case onOffline && (code == api.ReasonPeerOffline || (code == api.ReasonBrickDeferred && !unmadeOnOnline)):
			code = peersOffline
		}
		into[code] = cmp.Or(into[code], r.Message)
	}
	if len(roots) == 0 {
		return effects
	}
	return roots
}

// volumeProblems groups the volumes by cause. Offline peers are a problem even
// if they hold no brick.
func (f Facts) volumeProblems() []Problem {
	groups := map[api.HealthCode][]affectedVolume{}
	if len(f.peersThat(isOffline)) > 0 {
		groups[peersOffline] = nil
	}
	for _, v := range f.Volumes {
		for code, message := range f.causes(v) {
			groups[code] = append(groups[code], affectedVolume{v, message})
		}
	}
	var found []Problem
	for _, code := range slices.Sorted(maps.Keys(groups)) {
		found = append(found, f.volumeProblem(code, groups[code]))
	}
	slices.SortStableFunc(found, func(x, y Problem) int { return len(y.Volumes) - len(x.Volumes) })
	return found
}

func (f Facts) volumeProblem(code api.HealthCode, affected []affectedVolume) Problem {
	slices.SortStableFunc(affected, func(x, y affectedVolume) int {
		return cmp.Or(cmp.Compare(riskOf(y.volume), riskOf(x.volume)), cmp.Compare(x.volume.Name, y.volume.Name))
	})
	p := Problem{Severity: Warning, Code: string(code), Volumes: []string{}, Data: dataLine(affected)}
	for _, c := range affected {
		p.Volumes = append(p.Volumes, c.volume.Name)
	}
	if len(affected) > 0 && riskOf(affected[0].volume) >= unprotected {
		p.Severity = Critical
	}
	if code != peersOffline {
		p.Cause, p.Next = affected[0].message, nextStep(code, affected[0].volume.Name)
		if len(affected) > 1 {
			p.Cause = fmt.Sprintf("%s, as in %s: %s", code, affected[0].volume.Name, p.Cause)
		}
		return p
	}
	offline := f.peersThat(isOffline)
	p.Cause = phrase.Abbreviate(offline) + " is offline"
	p.Next = fmt.Sprintf("start glusterd2 on %s, which then catches up by itself", offline[0])
	if len(offline) > 1 {
		p.Cause, p.Next = phrase.Abbreviate(offline)+" are offline", "start glusterd2 on them; they then catch up by themselves"
	}
	if len(affected) > 0 && riskOf(affected[0].volume) == unreachable {
		p.Data += "; where only the daemon is down, its bricks still serve"
	}
	// Giving a peer up takes quorum, and is no first step while it may hold the only copy.
	if f.storeFigures().Quorum && p.Severity != Critical {
		p.Next += fmt.Sprintf("; if it is gone for good, 'glustercli peer remove --force %s'", offline[0])
	}
	return p
}

// dataLine says what a cause means for the files of its volumes.
func dataLine(affected []affectedVolume) string {
	if len(affected) == 0 {
		return "no volume has a brick there"
	}
	counts, noTolerance := map[risk]int{}, false
	for _, c := range affected {
		r := riskOf(c.volume)
		counts[r]++
		noTolerance = noTolerance || (r == reduced && c.volume.Health.FaultTolerance == 0)
	}
	meanings := [...]string{
		sound:       "no file lacks a copy",
		catchingUp:  "in service; files that wait to be healed have fewer copies",
		reduced:     "in service, with a spare copy of all that is healed",
		unprotected: "AT RISK, with no spare copy",
		conflicting: "AT RISK, with files whose copies differ and cannot be read",
		unreachable: "OUT OF REACH until enough bricks are back",
	}
	if noTolerance {
		meanings[reduced] += ", but one more failure stops I/O"
	}
	var parts []string
	for r := unreachable; r >= sound; r-- {
		switch n := counts[r]; {
		case n == len(affected):
			return meanings[r]
		case n > 0 && r > sound:
			parts = append(parts, fmt.Sprintf("%d %s", n, meanings[r]))
		}
	}
	return strings.Join(parts, "; ")
}

// nextStep is what to type about a reason of a volume.
func nextStep(code api.HealthCode, volume string) string {
	var step string
	switch code {
	case api.ReasonHealPending, api.ReasonBrickRejoining, api.ReasonBrickRebuilding:
		step = "nothing; 'glustercli volume wait %s' follows the heal"
	case api.ReasonSplitBrain:
		step = "run 'glustercli volume heal info %s --split-brain-info'"
	case api.ReasonUnhealable:
		step = "run 'glustercli volume heal info %s'"
	case api.ReasonStorageLost:
		step = "put the disk back, or run 'glustercli volume replace-brick %s PEER [PEER:/BLANK-DIRECTORY]'"
	case api.ReasonBrickStale:
		step = "run 'glustercli volume replace-brick %s PEER'"
	case api.ReasonNoPlace:
		step = "give it a place with 'glustercli device add PEER DEVICE'; 'glustercli volume status %s' says more"
	case api.ReasonBrickOffline:
		step = "clear the error that 'glustercli volume status %s' shows; 'glustercli volume start %[1]s --force' tries at once"
	default:
		step = "run 'glustercli volume status %s'"
	}
	return fmt.Sprintf(step, volume)
}

// HealthStatuses lists them from best to worst.
func HealthStatuses() []api.HealthStatus {
	return []api.HealthStatus{api.HealthHealthy, api.HealthHealing, api.HealthDegraded, api.HealthUnavailable}
}
