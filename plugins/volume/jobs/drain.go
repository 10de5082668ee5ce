package jobs

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Drains has a job for each peer and each device that is being drained.
type Drains struct {
	// Leader names the peer that leads, or returns "".
	Leader func(*store.Snapshot) string
}

// Name is part of job.Kind.
func (Drains) Name() state.JobKind { return state.JobDrain }

// Unit is part of job.Kind.
func (Drains) Unit() string { return "bricks" }

// Changed is part of job.Kind.
func (k Drains) Changed(before, after *store.Snapshot, record any) []job.Subject {
	var peer uuid.UUID
	switch r := record.(type) {
	case state.Peer:
		peer = r.ID
	case state.Device:
		peer = r.PeerID
	case state.Brick:
		peer = r.PeerID
	case state.Seat, state.Pool:
		return slices.Concat(k.Subjects(after), k.Subjects(before))
	default:
		return nil
	}
	return slices.Concat(drainsOf(after, peer), drainsOf(before, peer))
}

// Subjects is part of job.Kind.
func (Drains) Subjects(snap *store.Snapshot) (subjects []job.Subject) {
	for _, peer := range snap.Peers() {
		subjects = append(subjects, drainsOf(snap, peer.ID)...)
	}
	return subjects
}

func drainsOf(snap *store.Snapshot, id uuid.UUID) (subjects []job.Subject) {
	peer, _ := snap.Peer(id)
	if peer.Draining {
		subjects = append(subjects, job.Subject{ID: id, Target: peer.Name})
	}
	for _, device := range snap.DevicesOf(id) {
		if device.Draining {
			subjects = append(subjects, job.Subject{ID: device.ID, Target: peer.Name})
		}
	}
	return subjects
}

// drain is what a subject names. Its device is zero for a whole peer.
type drain struct {
	api.Drain
	device state.Device
	// exists is false once the peer or device is removed, or on its way out.
	exists bool
}

func drainOf(snap *store.Snapshot, s job.Subject) drain {
	if peer, ok := snap.Peer(s.ID); ok {
		return drain{Drain: repair.DrainProgress(snap, peer, state.Device{}), exists: !peer.Leaving}
	}
	for _, peer := range snap.Peers() {
		if device, ok := snap.Device(peer.ID, s.ID); ok {
			// The drain of its peer is another job.
			peer.Draining = false
			return drain{Drain: repair.DrainProgress(snap, peer, device), device: device, exists: !peer.Leaving}
		}
	}
	return drain{Drain: api.Drain{State: api.DrainIdle}}
}

// about says which device a message is about.
func (d drain) about(message string) string {
	if d.device.Path == "" {
		return message
	}
	return d.device.Path + ": " + message
}

// Work is part of job.Kind.
func (Drains) Work(snap *store.Snapshot, s job.Subject) job.Work {
	switch d := drainOf(snap, s); d.State {
	case api.DrainIdle:
		return job.Work{}
	case api.DrainDone:
		return job.Work{Phase: job.Finished}
	default:
		return job.Work{Phase: job.UnderWay, Left: len(d.Bricks)}
	}
}

// Outcome is part of job.Kind.
func (Drains) Outcome(before, after *store.Snapshot, s job.Subject) state.JobOutcome {
	was, now := drainOf(before, s), drainOf(after, s)
	switch {
	case now.State == api.DrainDone && now.exists:
		return state.JobOutcome{Message: now.about(now.Message)}
	case now.exists:
		return job.Failure(was.about("the drain was cancelled"))
	case len(was.Bricks) == 0:
		return state.JobOutcome{Message: was.about("no brick was left when it was removed")}
	}
	return job.Failure(was.about("it was removed before its bricks had moved"))
}

// Describe is part of job.Kind.
func (k Drains) Describe(_ context.Context, snap *store.Snapshot, _ bool, subjects []job.Subject) (all []job.Status) {
	for _, s := range subjects {
		d := drainOf(snap, s)
		status := job.Status{Blocked: d.State == api.DrainBlocked, Message: d.about(d.Message), Owner: k.Leader(snap)}
		if status.Blocked {
			status.Message += fmt.Sprintf("; %s: %s", d.Bricks[0].Volume, d.Bricks[0].Message)
		}
		all = append(all, status)
	}
	return all
}
