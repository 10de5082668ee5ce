package check

import (
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func (p *Plugin) check(w http.ResponseWriter, r *http.Request) error {
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	check := api.Check{Problems: compareRecords(snap), InProgress: []api.Problem{}}
	if stale {
		check.Problems = append(check.Problems, api.Problem{
			Code:    api.ProblemNoQuorum,
			Message: store.ErrNoQuorum.Error() + ", so no peer was compared with the records; see 'glustercli cluster status'",
		})
		return rest.Reply(w, http.StatusOK, check)
	}
	for _, a := range askAll(r.Context(), snap.Peers(), p.cfg.Inspectors.Inspect) {
		if a.err != nil {
			a.value = api.Check{Problems: []api.Problem{{
				Code: api.ProblemPeerUnchecked, PeerID: a.peer.ID,
				Message: whyNoAnswer(a.peer, a.err) + ", so its disks and processes were not checked",
			}}}
		}
		check.Problems = append(check.Problems, a.value.Problems...)
		check.InProgress = append(check.InProgress, a.value.InProgress...)
	}
	check.OK = len(check.Problems) == 0
	return rest.Reply(w, http.StatusOK, check)
}

// reporter takes one problem, about a peer or about one of its bricks.
type reporter func(code api.ProblemCode, about state.BrickRef, format string, args ...any)

// compareRecords holds the records against each other. Every commit keeps them
// consistent, so no work in flight can show here.
func compareRecords(snap *store.Snapshot) []api.Problem {
	found := []api.Problem{}
	report := func(code api.ProblemCode, about state.BrickRef, format string, args ...any) {
		found = append(found, api.Problem{Code: code, PeerID: about.PeerID, BrickID: about.ID, Message: fmt.Sprintf(format, args...)})
	}
	placed := map[state.BrickRef]bool{}
	for _, v := range snap.Volumes() {
		v.Subvols = v.AllSubvols()
		for _, sv := range v.Subvols {
			for _, former := range sv.Rebuild.Former {
				placed[former.BrickRef] = true
			}
		}
		for _, slot := range v.Slots() {
			placed[slot.BrickRef] = true
			if b, ok := snap.Brick(slot.BrickRef); !ok || b.VolumeID != v.ID {
				report(api.ProblemRecords, slot.BrickRef, "slot %s of volume %s names brick %s, which has no record; replace that brick",
					slot.Name, v.Name, slot.ID)
			} else if _, ok := snap.Peer(slot.PeerID); !ok || b.Abandoned {
				report(api.ProblemStorageMissing, slot.BrickRef,
					"brick %s of volume %s was given up with its peer or its device; replace it, or add its disk again and adopt it", slot.ID, v.Name)
			}
		}
	}
	for _, peer := range snap.Peers() {
		for _, b := range snap.BricksOf(peer.ID) {
			if !placed[b.BrickRef] {
				report(api.ProblemRecords, b.BrickRef, "brick %s has a record, but no place in volume %s", b.ID, b.VolumeName)
			}
			if _, ok := snap.Device(peer.ID, b.DeviceID); !ok && b.DeviceID != uuid.Nil && !b.Abandoned {
				report(api.ProblemRecords, b.BrickRef, "brick %s of volume %s is on %s, which is no device", b.ID, b.VolumeName, b.RootDevice)
			}
		}
	}
	for _, dev := range snap.Devices() {
		compareClaims(snap, dev, report)
	}
	return found
}

func compareClaims(snap *store.Snapshot, dev state.Device, report reporter) {
	var sum state.Device
	for _, b := range snap.BricksOf(dev.PeerID) {
		if b.DeviceID == dev.ID && !b.Abandoned {
			sum.Claimed, sum.Bricks = sum.Claimed+b.Claim, sum.Bricks+1
		}
	}
	for _, removal := range snap.RemovalsOf(dev.PeerID) {
		if removal.Brick.DeviceID == dev.ID {
			sum.PendingRelease += removal.Brick.Claim
		}
	}
	about := state.BrickRef{PeerID: dev.PeerID}
	if _, ok := snap.Peer(dev.PeerID); !ok {
		report(api.ProblemRecords, about, "device %s belongs to a peer that has left the pool", dev.Path)
	}
	if dev.Claimed != sum.Claimed || dev.Bricks != sum.Bricks {
		report(api.ProblemClaims, about, "device %s counts %d bytes for %d bricks, but its %d bricks claim %d",
			dev.Path, dev.Claimed, dev.Bricks, sum.Bricks, sum.Claimed)
	}
	if dev.PendingRelease != sum.PendingRelease {
		report(api.ProblemClaims, about, "device %s counts %d bytes as pending release, but its removal records hold %d",
			dev.Path, dev.PendingRelease, sum.PendingRelease)
	}
	if sum.Claimed > dev.Total {
		report(api.ProblemClaims, about, "the bricks of device %s claim %d bytes, but it has %d", dev.Path, sum.Claimed, dev.Total)
	}
}
