// Package jobs shows rebuilds and drains as jobs. Package repair does their work.
package jobs

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Rebuilds has one job for all the new bricks of a volume.
type Rebuilds struct {
	job.OnVolumes
	Peers transaction.Peers
	// Leader names the peer that leads, or returns "".
	Leader func(*store.Snapshot) string
}

// Name is part of job.Kind.
func (Rebuilds) Name() state.JobKind { return state.JobRebuild }

// Unit is part of job.Kind.
func (Rebuilds) Unit() string { return "bricks" }

func newSlots(sv state.Subvol) []state.Slot { return sv.At(state.Queued, state.Waiting, state.Filling) }

func postponed(sv state.Subvol) int { return len(sv.Moves) - len(sv.Tentative()) }

// Work is part of job.Kind. A replacement that was postponed is still to be done.
func (k Rebuilds) Work(snap *store.Snapshot, s job.Subject) job.Work {
	v, _ := k.Volume(snap, s)
	left := 0
	for _, sv := range v.Subvols {
		left += len(newSlots(sv)) + postponed(sv)
	}
	if left == 0 {
		return job.Work{}
	}
	return job.Work{Phase: job.UnderWay, Left: left}
}

// Outcome is part of job.Kind.
func (k Rebuilds) Outcome(before, after *store.Snapshot, s job.Subject) state.JobOutcome {
	was, _ := k.Volume(before, s)
	now, exists := k.Volume(after, s)
	if !exists {
		return k.OnVolumes.Outcome(before, after, s)
	}
	for _, sv := range was.Subvols {
		for _, slot := range newSlots(sv) {
			if slices.ContainsFunc(now.Slots(), func(kept state.Slot) bool { return kept.ID == slot.ID }) {
				return state.JobOutcome{Message: "the new bricks are healed"}
			}
		}
	}
	return job.Failure("the new brick was given up before it was healed")
}

// Describe is part of job.Kind.
func (k Rebuilds) Describe(ctx context.Context, snap *store.Snapshot, _ bool, subjects []job.Subject) (all []job.Status) {
	var volumes []state.Volume
	var ids []uuid.UUID
	for _, s := range subjects {
		v, _ := k.Volume(snap, s)
		volumes = append(volumes, v)
		if len(subjects) <= api.MaxPage {
			ids = append(ids, v.ID)
		}
	}
	answers := transaction.Gather(ctx, k.Peers, transaction.Owners(volumes...), wire.Query{VolumeIDs: ids, Usage: true})
	for _, v := range volumes {
		status := rebuildStatus(snap, v)
		status.Owner, status.Measure = k.Leader(snap), copied(snap, v, answers)
		all = append(all, status)
	}
	return all
}

// rebuildStatus is blocked if any subvolume is, since the job cannot end without it.
func rebuildStatus(snap *store.Snapshot, v state.Volume) (status job.Status) {
	for _, sv := range v.Subvols {
		slots := newSlots(sv)
		switch {
		case len(slots)+postponed(sv) == 0:
		case sv.Blocked.Code != "":
			return job.Status{Blocked: true, Message: sv.Blocked.Message}
		case v.State != state.Started:
			return job.Status{Blocked: true, Message: "the new bricks are healed once the volume is started"}
		case status.Message != "":
		case len(slots) == 0:
			status.Message = fmt.Sprintf("a brick of %s got its slot back, and is replaced again once the subvolume has healed", sv.Name)
		case len(sv.At(state.Filling)) > 0:
			peer := health.PeerName(snap, sv.At(state.Filling)[0].PeerID)
			status.Message = fmt.Sprintf("healing the new brick of %s on %s", sv.Name, peer)
		default:
			status.Message = fmt.Sprintf("the new brick of %s starts once no write can bypass it", sv.Name)
		}
	}
	return status
}

// copied compares what the new bricks' file systems hold with what the fullest whole
// brick beside each does. It is zero if that says nothing of some new brick: an arbiter
// holds no contents, and an explicit brick may share its file system.
func copied(snap *store.Snapshot, v state.Volume, answers transaction.Answers) job.Measure {
	used := func(slot state.Slot) (bytes uint64, known bool) {
		b, _ := snap.Brick(slot.BrickRef)
		if slot.Arbiter || b.Explicit {
			return 0, false
		}
		report, _ := answers.Brick(slot.BrickRef)
		return report.Usage.Used, true
	}
	measure := job.Measure{Unit: "bytes"}
	for _, sv := range v.Subvols {
		var whole uint64
		for _, slot := range sv.At(state.StageHealed) {
			bytes, _ := used(slot)
			whole = max(whole, bytes)
		}
		for _, slot := range newSlots(sv) {
			bytes, known := used(slot)
			if !known || whole == 0 {
				return job.Measure{}
			}
			measure.Total += whole
			if slot.Stage == state.Filling {
				measure.Done += min(bytes, whole)
			}
		}
	}
	return measure
}
