package rebalance

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// LayoutFixJobs shows layout fixes as jobs.
type LayoutFixJobs struct {
	job.OnVolumes
	// Online reports whether a peer is, this one included.
	Online func(uuid.UUID) bool
}

// Name is part of job.Kind.
func (LayoutFixJobs) Name() state.JobKind { return state.JobLayoutFix }

// Unit is part of job.Kind. Nobody knows how many directories a volume has.
func (LayoutFixJobs) Unit() string { return "walks" }

// Work is part of job.Kind.
func (k LayoutFixJobs) Work(snap *store.Snapshot, s job.Subject) job.Work {
	v, _ := k.Volume(snap, s)
	if v.LayoutFix == nil {
		return job.Work{}
	}
	return job.Work{Phase: job.UnderWay, Left: int(state.WalkLink-v.LayoutFix.Walk) + 1}
}

// Describe is part of job.Kind.
func (k LayoutFixJobs) Describe(_ context.Context, snap *store.Snapshot, _ bool, subjects []job.Subject) (all []job.Status) {
	for _, s := range subjects {
		v, _ := k.Volume(snap, s)
		owner, _ := snap.Peer(firstOwner(v, k.Online))
		all = append(all, layoutStatus(v, owner.Name))
	}
	return all
}

// firstOwner is the volume's first owner that is online, or uuid.Nil. Peers may differ
// on that for a while, which is harmless: GlusterFS locks each directory.
func firstOwner(v state.Volume, online func(uuid.UUID) bool) uuid.UUID {
	for _, owner := range transaction.Owners(v) {
		if online(owner) {
			return owner
		}
	}
	return uuid.Nil
}

func layoutStatus(v state.Volume, owner string) job.Status {
	switch {
	case !serves(v):
		return job.Status{Blocked: true, Message: "the layouts are fixed once the volume is started"}
	case owner == "":
		return job.Status{Blocked: true, Message: "no peer with a brick of the volume is online"}
	case v.LayoutFix.Error != "":
		return job.Status{Blocked: true, Owner: owner, Message: "it is tried again, after this failure: " + v.LayoutFix.Error}
	}
	doing := map[state.LayoutWalk]string{
		state.WalkMark:   "preparing the directories for more than one subvolume",
		state.WalkSpread: "making each directory on the added subvolumes",
		state.WalkFix:    "giving the added subvolumes their share of each directory",
		state.WalkLink:   "making link files",
	}
	return job.Status{Owner: owner, Message: doing[v.LayoutFix.Walk]}
}
