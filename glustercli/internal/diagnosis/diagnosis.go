// Package diagnosis judges a pool from what its API says: what is wrong, whether
// data is at risk, and which command to type next. It does no I/O.
package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// Facts is all that a diagnosis is made from.
type Facts struct {
	Store   api.ClusterStatus
	Peers   peerlist.List
	Devices []api.Device
	Volumes []api.Volume
}

// Severity says how urgent a problem is.
type Severity string

// The severities, from best to worst.
const (
	OK       Severity = "OK"
	Warning  Severity = "Warning"
	Critical Severity = "Critical"
)

// Diagnosis is the result of "status", and its JSON.
type Diagnosis struct {
	Health  Severity `json:"health"`
	Summary string   `json:"summary"`
	// DataAtRisk is set if the loss of one more disk could lose files that
	// were meant to survive that, or if some cannot be read now.
	DataAtRisk bool            `json:"data-at-risk"`
	Store      StoreFigures    `json:"store"`
	Peers      PeerFigures     `json:"peers"`
	Capacity   CapacityFigures `json:"capacity"`
	Volumes    VolumeFigures   `json:"volumes"`
	// Problems has the worst first. Notes need no action.
	Problems []Problem `json:"problems"`
	Notes    []string  `json:"notes"`
}

// StoreFigures counts the store's voters.
type StoreFigures struct {
	Quorum         bool `json:"quorum"`
	Voters         int  `json:"voters"`
	Ready          int  `json:"ready"`
	FaultTolerance int  `json:"fault-tolerance"`
}

// PeerFigures counts the peers, and names those that are offline.
type PeerFigures struct {
	Total   int      `json:"total"`
	Offline []string `json:"offline"`
}

// CapacityFigures sums the space of the devices, in bytes.
type CapacityFigures struct {
	Devices int    `json:"devices"`
	Total   uint64 `json:"total"`
	Claimed uint64 `json:"claimed"`
	// Usable is the free space of the devices that can make a brick now.
	Usable uint64 `json:"usable"`
}

// VolumeFigures counts the volumes.
type VolumeFigures struct {
	Total      int                      `json:"total"`
	NotStarted int                      `json:"not-started"`
	ByHealth   map[api.HealthStatus]int `json:"by-health"`
}

// Problem is one cause, with all the volumes that it touches.
type Problem struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"`
	Cause    string   `json:"cause"`
	// Volumes has the worst first.
	Volumes []string `json:"volumes"`
	// Data says what the problem means for the files.
	Data string `json:"data"`
	Next string `json:"next"`
}

// Diagnose groups all that is wrong by its cause.
func Diagnose(f Facts) Diagnosis {
	d := Diagnosis{
		Health: OK, Summary: "nothing needs attention",
		Store: f.storeFigures(), Peers: PeerFigures{len(f.Peers), f.peersThat(isOffline)},
		Capacity: f.capacityFigures(), Volumes: f.volumeFigures(), Notes: f.notes(),
		Problems: slices.Concat(f.storeProblems(), f.volumeProblems(), f.deviceProblems(), f.backupProblems(), f.releaseProblems()),
	}
	if len(d.Problems) == 0 {
		d.Problems = []Problem{}
		return d
	}
	// Critical sorts before Warning.
	slices.SortStableFunc(d.Problems, func(x, y Problem) int { return cmp.Compare(x.Severity, y.Severity) })
	d.Health = d.Problems[0].Severity

	byRisk := map[risk]int{}
	for _, v := range f.Volumes {
		byRisk[riskOf(v)]++
	}
	var parts []string
	if !d.Store.Quorum {
		parts = append(parts, "the store has no quorum")
	}
	if n := byRisk[unreachable]; n > 0 {
		parts = append(parts, phrase.Count(n, "volume")+" out of reach")
	}
	if n := byRisk[conflicting] + byRisk[unprotected]; n > 0 {
		parts = append(parts, "data at risk in "+phrase.Count(n, "volume"))
	}
	d.DataAtRisk = byRisk[unreachable]+byRisk[conflicting]+byRisk[unprotected] > 0
	if !d.DataAtRisk {
		parts = append(parts, "no data is at risk")
	}
	d.Summary = phrase.Count(len(d.Problems), "problem") + "; " + strings.Join(parts, "; ")
	return d
}

func isOffline(p api.Peer) bool { return !p.Online }

// peersThat labels the peers that match, in order.
func (f Facts) peersThat(match func(api.Peer) bool) []string {
	names := []string{}
	for _, peer := range f.Peers {
		if match(peer) {
			names = append(names, f.Peers.Label(peer))
		}
	}
	slices.Sort(names)
	return names
}

func (f Facts) condition(kind api.ConditionType) api.Condition {
	if i := slices.IndexFunc(f.Store.Conditions, func(c api.Condition) bool { return c.Type == kind }); i >= 0 {
		return f.Store.Conditions[i]
	}
	return api.Condition{}
}

func (f Facts) storeFigures() StoreFigures {
	s := StoreFigures{
		Quorum: !f.Store.Stale && f.condition(api.ConditionReady).Status == api.ConditionTrue,
		Voters: f.Store.Voters, FaultTolerance: f.Store.FaultTolerance,
	}
	for _, m := range f.Store.Members {
		// A peer is seen to be offline before its member's lease runs out.
		if m.Role != api.RoleLearner && m.Status == api.MemberReady && !f.Peers.Offline(m.PeerID) {
			s.Ready++
		}
	}
	return s
}

func (f Facts) capacityFigures() CapacityFigures {
	c := CapacityFigures{Devices: len(f.Devices)}
	for _, d := range f.Devices {
		c.Total += d.TotalSize
		c.Claimed += d.UsedSize
		peer, _ := f.Peers.ByID(d.PeerID)
		if peer.Online && !peer.Maintenance && !peer.Draining && d.State == api.DeviceEnabled && !d.Draining && d.Error == "" {
			c.Usable += d.FreeSize
		}
	}
	return c
}

func (f Facts) volumeFigures() VolumeFigures {
	v := VolumeFigures{Total: len(f.Volumes), ByHealth: map[api.HealthStatus]int{}}
	for _, status := range HealthStatuses() {
		v.ByHealth[status] = 0
	}
	for _, volume := range f.Volumes {
		v.ByHealth[volume.Health.Status]++
		if volume.State != api.VolumeStarted {
			v.NotStarted++
		}
	}
	return v
}

func (f Facts) storeProblems() []Problem {
	if !f.storeFigures().Quorum {
		return []Problem{{
			Severity: Critical, Code: "NoQuorum", Volumes: []string{},
			Cause: "no quorum: " + cmp.Or(f.condition(api.ConditionReady).Message, "the store does not answer"),
			Data:  "running bricks and mounts go on; changes and new mounts wait; this screen may be out of date",
			Next:  "start the missing voters, or mend the network; if they are gone for good, see 'glusterd2 recover --help'",
		}}
	}
	// The member of an offline peer is a part of that problem.
	var notReady []string
	for _, m := range f.Store.Members {
		if m.Status != api.MemberReady && !f.Peers.Offline(m.PeerID) {
			notReady = append(notReady, fmt.Sprintf("%s (%s)", m.Name, m.Reason))
		}
	}
	if len(notReady) == 0 {
		return nil
	}
	return []Problem{{
		Severity: Warning, Code: "MemberNotReady", Volumes: []string{},
		Cause: "the store's member is not ready on " + phrase.Abbreviate(notReady),
		Next:  "run 'glustercli cluster status', and read the daemon's log on that peer",
	}}
}

func (f Facts) backupProblems() []Problem {
	c := f.condition(api.ConditionBackupReady)
	if c.Status != api.ConditionFalse || !f.storeFigures().Quorum {
		return nil
	}
	return []Problem{{
		Severity: Warning, Code: "BackupFailed", Volumes: []string{},
		Cause: "the store has no recent backup: " + c.Message, Next: "clear the cause, and run 'glustercli cluster backup'",
	}}
}

func (f Facts) releaseProblems() []Problem {
	names := map[string][]string{}
	for _, peer := range f.Store.Peers {
		if peer.GlusterFSCaution != "" {
			names[peer.GlusterFSCaution] = append(names[peer.GlusterFSCaution], peer.Name)
		}
	}
	var problems []Problem
	for _, caution := range slices.Sorted(maps.Keys(names)) {
		problems = append(problems, Problem{
			Severity: Warning, Code: "UnknownGlusterFS", Volumes: []string{},
			Cause: "on " + phrase.Abbreviate(names[caution]) + ": " + caution,
			Data:  "options, heals and shared brick processes are untested there",
			Next:  "install a release that it knows, or a newer Bricklayer, and run 'glustercli cluster rollout --bricks'",
		})
	}
	return problems
}

func (f Facts) devicesThat(match func(api.Device) bool) (names []string, first api.Device) {
	for _, d := range f.Devices {
		if match(d) {
			names = append(names, f.Peers.Name(d.PeerID, "")+":"+d.Device)
			if len(names) == 1 {
				first = d
			}
		}
	}
	return names, first
}

func (f Facts) deviceProblems() (found []Problem) {
	if names, d := f.devicesThat(func(d api.Device) bool { return d.Error != "" && !f.Peers.Offline(d.PeerID) }); names != nil {
		found = append(found, Problem{
			Severity: Warning, Code: "DeviceFailing", Volumes: []string{},
			Cause: fmt.Sprintf("device %s: %s", phrase.Abbreviate(names), d.Error),
			Next: fmt.Sprintf("mend or mount the disk; if it is dead, run 'glustercli device remove --force %s %s'",
				f.Peers.Name(d.PeerID, ""), d.Device),
		})
	}
	if names, _ := f.devicesThat(func(d api.Device) bool { return d.UnexplainedSize > 0 }); names != nil {
		found = append(found, Problem{
			Severity: Warning, Code: "UnexplainedStorage", Volumes: []string{},
			Cause: "storage that no record explains is on " + phrase.Abbreviate(names),
			Data:  "it is kept, and not served", Next: "run 'glustercli cluster unexplained list'",
		})
	}
	return found
}

func (f Facts) notes() []string {
	notes := []string{}
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	external := slices.ContainsFunc(f.Store.Members, func(m api.Member) bool { return m.PeerID == uuid.Nil })
	switch ready := len(f.peersThat(func(p api.Peer) bool { return p.Online && !p.Draining })); {
	case external || !f.storeFigures().Quorum:
	case ready >= 5 && f.Store.DesiredVoters < 5:
		note("%d peers could have five voters, and so outlast two failures: 'glustercli cluster voters 5'", ready)
	case ready >= 3 && f.Store.DesiredVoters < 3:
		note("%d peers could have three voters, and so outlast a failure: 'glustercli cluster voters 3'", ready)
	case len(f.Peers) < 3:
		note("it takes three peers to outlast the failure of one: 'glustercli peer token' invites another")
	}
	if len(f.Devices) == 0 {
		note("a volume of a size needs devices: 'glustercli device add PEER DEVICE'")
	}
	if names, d := f.devicesThat(nearlyFull); names != nil {
		note("nearly full: %s (%s free on the first); delete a volume or 'glustercli device add PEER DEVICE'",
			phrase.Abbreviate(names), size.Format(d.FreeSize))
	}
	if names := f.peersThat(func(p api.Peer) bool { return p.Maintenance }); len(names) > 0 {
		note("in maintenance: %s; end it with 'glustercli peer maintenance off %s'", phrase.Abbreviate(names), names[0])
	}
	if names := f.peersThat(func(p api.Peer) bool { return p.Draining }); len(names) > 0 {
		note("draining: %s; follow it with 'glustercli peer drain %s --status'", phrase.Abbreviate(names), names[0])
	}
	if slices.ContainsFunc(f.Peers, func(p api.Peer) bool { return p.Version != f.Peers[0].Version }) {
		note("the daemons' versions differ: see 'glustercli peer list', and 'glustercli cluster rollout' after an upgrade")
	}
	if f.Store.FormatHeld != "" {
		note("newer features are refused while the pool has format %d: %s", f.Store.Format, f.Store.FormatHeld)
	}
	return notes
}

// nearlyFull reports whether a device that takes new bricks has under a tenth of its space left.
func nearlyFull(d api.Device) bool {
	return d.State == api.DeviceEnabled && d.FreeSize < d.TotalSize/10
}
