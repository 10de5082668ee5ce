package glustercli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// facts is all that a diagnosis is made from.
type facts struct {
	store   api.ClusterStatus
	peers   roster
	devices []api.Device
	volumes []api.Volume
}

type severity string

const (
	fine     severity = "OK"
	warning  severity = "Warning"
	critical severity = "Critical"
)

// diagnosis is the result of "status", and its JSON.
type diagnosis struct {
	Health  severity `json:"health"`
	Summary string   `json:"summary"`
	// DataAtRisk is set if the loss of one more disk could lose files that
	// were meant to survive that, or if some cannot be read now.
	DataAtRisk bool            `json:"data-at-risk"`
	Store      storeFigures    `json:"store"`
	Peers      peerFigures     `json:"peers"`
	Capacity   capacityFigures `json:"capacity"`
	Volumes    volumeFigures   `json:"volumes"`
	// Problems has the worst first. Notes need no action.
	Problems []problem `json:"problems"`
	Notes    []string  `json:"notes"`
}

type storeFigures struct {
	Quorum         bool `json:"quorum"`
	Voters         int  `json:"voters"`
	Ready          int  `json:"ready"`
	FaultTolerance int  `json:"fault-tolerance"`
}

type peerFigures struct {
	Total   int      `json:"total"`
	Offline []string `json:"offline"`
}

type capacityFigures struct {
	Devices int    `json:"devices"`
	Total   uint64 `json:"total"`
	Claimed uint64 `json:"claimed"`
	// Usable is the free space of the devices that can make a brick now.
	Usable uint64 `json:"usable"`
}

type volumeFigures struct {
	Total      int                      `json:"total"`
	NotStarted int                      `json:"not-started"`
	ByHealth   map[api.HealthStatus]int `json:"by-health"`
}

// problem is one cause, with all the volumes that it touches.
type problem struct {
	Severity severity `json:"severity"`
	Code     string   `json:"code"`
	Cause    string   `json:"cause"`
	// Volumes has the worst first.
	Volumes []string `json:"volumes"`
	// Data says what the problem means for the files.
	Data string `json:"data"`
	Next string `json:"next"`
}

func diagnose(f facts) diagnosis {
	d := diagnosis{
		Health: fine, Summary: "nothing needs attention",
		Store: f.storeFigures(), Peers: peerFigures{len(f.peers), f.peersThat(isOffline)},
		Capacity: f.capacityFigures(), Volumes: f.volumeFigures(), Notes: f.notes(),
		Problems: slices.Concat(f.storeProblems(), f.volumeProblems(), f.deviceProblems(), f.backupProblems(), f.releaseProblems()),
	}
	if len(d.Problems) == 0 {
		d.Problems = []problem{}
		return d
	}
	// Critical sorts before Warning.
	slices.SortStableFunc(d.Problems, func(x, y problem) int { return cmp.Compare(x.Severity, y.Severity) })
	d.Health = d.Problems[0].Severity

	byRisk := map[risk]int{}
	for _, v := range f.volumes {
		byRisk[riskOf(v)]++
	}
	var parts []string
	if !d.Store.Quorum {
		parts = append(parts, "the store has no quorum")
	}
	if n := byRisk[unreachable]; n > 0 {
		parts = append(parts, count(n, "volume")+" out of reach")
	}
	if n := byRisk[conflicting] + byRisk[unprotected]; n > 0 {
		parts = append(parts, "data at risk in "+count(n, "volume"))
	}
	if d.DataAtRisk = byRisk[unreachable]+byRisk[conflicting]+byRisk[unprotected] > 0; !d.DataAtRisk {
		parts = append(parts, "no data is at risk")
	}
	d.Summary = count(len(d.Problems), "problem") + "; " + strings.Join(parts, "; ")
	return d
}

func isOffline(p api.Peer) bool { return !p.Online }

// peersThat labels the peers that match, in order.
func (f facts) peersThat(match func(api.Peer) bool) []string {
	names := []string{}
	for _, peer := range f.peers {
		if match(peer) {
			names = append(names, f.peers.label(peer))
		}
	}
	slices.Sort(names)
	return names
}

func (f facts) condition(kind api.ConditionType) api.Condition {
	if i := slices.IndexFunc(f.store.Conditions, func(c api.Condition) bool { return c.Type == kind }); i >= 0 {
		return f.store.Conditions[i]
	}
	return api.Condition{}
}

func (f facts) storeFigures() storeFigures {
	s := storeFigures{
		Quorum: !f.store.Stale && f.condition(api.ConditionReady).Status == api.ConditionTrue,
		Voters: f.store.Voters, FaultTolerance: f.store.FaultTolerance,
	}
	for _, m := range f.store.Members {
		// A peer is seen to be offline before its member's lease runs out.
		if m.Role != api.RoleLearner && m.Status == api.MemberReady && !f.peers.offline(m.PeerID) {
			s.Ready++
		}
	}
	return s
}

func (f facts) capacityFigures() capacityFigures {
	c := capacityFigures{Devices: len(f.devices)}
	for _, d := range f.devices {
		c.Total += d.TotalSize
		c.Claimed += d.UsedSize
		peer, _ := f.peers.byID(d.PeerID)
		if peer.Online && !peer.Maintenance && !peer.Draining && d.State == api.DeviceEnabled && !d.Draining && d.Error == "" {
			c.Usable += d.FreeSize
		}
	}
	return c
}

func (f facts) volumeFigures() volumeFigures {
	v := volumeFigures{Total: len(f.volumes), ByHealth: map[api.HealthStatus]int{}}
	for _, status := range healthStatuses() {
		v.ByHealth[status] = 0
	}
	for _, volume := range f.volumes {
		v.ByHealth[volume.Health.Status]++
		if volume.State != api.VolumeStarted {
			v.NotStarted++
		}
	}
	return v
}

func (f facts) storeProblems() []problem {
	if !f.storeFigures().Quorum {
		return []problem{{
			Severity: critical, Code: "NoQuorum", Volumes: []string{},
			Cause: "no quorum: " + cmp.Or(f.condition(api.ConditionReady).Message, "the store does not answer"),
			Data:  "running bricks and mounts go on; changes and new mounts wait; this screen may be out of date",
			Next:  "start the missing voters, or mend the network; if they are gone for good, see 'glusterd2 recover --help'",
		}}
	}
	// The member of an offline peer is a part of that problem.
	var notReady []string
	for _, m := range f.store.Members {
		if m.Status != api.MemberReady && !f.peers.offline(m.PeerID) {
			notReady = append(notReady, fmt.Sprintf("%s (%s)", m.Name, m.Reason))
		}
	}
	if len(notReady) == 0 {
		return nil
	}
	return []problem{{
		Severity: warning, Code: "MemberNotReady", Volumes: []string{},
		Cause: "the store's member is not ready on " + abbreviate(notReady),
		Next:  "run 'glustercli cluster status', and read the daemon's log on that peer",
	}}
}

func (f facts) backupProblems() []problem {
	c := f.condition(api.ConditionBackupReady)
	if c.Status != api.ConditionFalse || !f.storeFigures().Quorum {
		return nil
	}
	return []problem{{
		Severity: warning, Code: "BackupFailed", Volumes: []string{},
		Cause: "the store has no recent backup: " + c.Message, Next: "clear the cause, and run 'glustercli cluster backup'",
	}}
}

func (f facts) releaseProblems() []problem {
	names := map[string][]string{}
	for _, peer := range f.store.Peers {
		if peer.GlusterFSCaution != "" {
			names[peer.GlusterFSCaution] = append(names[peer.GlusterFSCaution], peer.Name)
		}
	}
	var problems []problem
	for _, caution := range slices.Sorted(maps.Keys(names)) {
		problems = append(problems, problem{
			Severity: warning, Code: "UnknownGlusterFS", Volumes: []string{},
			Cause: "on " + abbreviate(names[caution]) + ": " + caution,
			Data:  "options, heals and shared brick processes are untested there",
			Next:  "install a release that it knows, or a newer Bricklayer, and run 'glustercli cluster rollout --bricks'",
		})
	}
	return problems
}

func (f facts) devicesThat(match func(api.Device) bool) (names []string, first api.Device) {
	for _, d := range f.devices {
		if match(d) {
			if names = append(names, f.peers.name(d.PeerID, "")+":"+d.Device); len(names) == 1 {
				first = d
			}
		}
	}
	return names, first
}

func (f facts) deviceProblems() (found []problem) {
	if names, d := f.devicesThat(func(d api.Device) bool { return d.Error != "" && !f.peers.offline(d.PeerID) }); names != nil {
		found = append(found, problem{
			Severity: warning, Code: "DeviceFailing", Volumes: []string{},
			Cause: fmt.Sprintf("device %s: %s", abbreviate(names), d.Error),
			Next:  fmt.Sprintf("mend or mount the disk; if it is dead, run 'glustercli device remove --force %s %s'", f.peers.name(d.PeerID, ""), d.Device),
		})
	}
	if names, _ := f.devicesThat(func(d api.Device) bool { return d.UnexplainedSize > 0 }); names != nil {
		found = append(found, problem{
			Severity: warning, Code: "UnexplainedStorage", Volumes: []string{},
			Cause: "storage that no record explains is on " + abbreviate(names),
			Data:  "it is kept, and not served", Next: "run 'glustercli cluster unexplained list'",
		})
	}
	return found
}

func (f facts) notes() []string {
	notes := []string{}
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	external := slices.ContainsFunc(f.store.Members, func(m api.Member) bool { return m.PeerID == uuid.Nil })
	switch ready := len(f.peersThat(func(p api.Peer) bool { return p.Online && !p.Draining })); {
	case external || !f.storeFigures().Quorum:
	case ready >= 5 && f.store.DesiredVoters < 5:
		note("%d peers could have five voters, and so outlast two failures: 'glustercli cluster voters 5'", ready)
	case ready >= 3 && f.store.DesiredVoters < 3:
		note("%d peers could have three voters, and so outlast a failure: 'glustercli cluster voters 3'", ready)
	case len(f.peers) < 3:
		note("it takes three peers to outlast the failure of one: 'glustercli peer token' invites another")
	}
	if len(f.devices) == 0 {
		note("a volume of a size needs devices: 'glustercli device add PEER DEVICE'")
	}
	if names, d := f.devicesThat(nearlyFull); names != nil {
		note("nearly full: %s (%s free on the first); delete a volume or 'glustercli device add PEER DEVICE'", abbreviate(names), size.Format(d.FreeSize))
	}
	if names := f.peersThat(func(p api.Peer) bool { return p.Maintenance }); len(names) > 0 {
		note("in maintenance: %s; end it with 'glustercli peer maintenance off %s'", abbreviate(names), names[0])
	}
	if names := f.peersThat(func(p api.Peer) bool { return p.Draining }); len(names) > 0 {
		note("draining: %s; follow it with 'glustercli peer drain %s --status'", abbreviate(names), names[0])
	}
	if slices.ContainsFunc(f.peers, func(p api.Peer) bool { return p.Version != f.peers[0].Version }) {
		note("the daemons' versions differ: see 'glustercli peer list', and 'glustercli cluster rollout' after an upgrade")
	}
	if f.store.FormatHeld != "" {
		note("newer features are refused while the pool has format %d: %s", f.store.Format, f.store.FormatHeld)
	}
	return notes
}

// nearlyFull reports whether a device that takes new bricks has under a tenth of its space left.
func nearlyFull(d api.Device) bool {
	return d.State == api.DeviceEnabled && d.FreeSize < d.TotalSize/10
}
