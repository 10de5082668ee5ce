package repair

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// nextStep asks the peers all that the next step of a rebuild needs, and returns
// the action that ends that step.
func nextStep(ctx context.Context, peers transaction.Peers, s subvolView, emptySince time.Time) rebuild.Action {
	view := rebuild.View{Seen: s.SubvolView, EmptySince: emptySince, SelfHealOff: volfile.SelfHealOff(s.Volume), Paused: s.paused()}
	for {
		action := rebuild.Next(view, time.Now())
		if action.Verb != rebuild.Ask && action.Until.IsZero() {
			return action
		}
		view.Rounds = askOrPause(ctx, peers, s, action, view.Rounds)
	}
}

// examine returns the view with what it takes to tell whether the other slots
// hold all the data of the leaving ones.
func examine(ctx context.Context, peers transaction.Peers, s subvolView, leaving []state.Slot) subvolView {
	view := rebuild.View{Seen: s.SubvolView}
	for {
		examined, action := rebuild.Examine(view, leaving, time.Now())
		if action == nil {
			s.SubvolView = examined
			return s
		}
		view.Rounds = askOrPause(ctx, peers, s, *action, view.Rounds)
	}
}

// askOrPause carries out an action that does not end its step, and adds any answers to the rounds.
func askOrPause(ctx context.Context, peers transaction.Peers, s subvolView, a rebuild.Action, rounds []rebuild.Round) []rebuild.Round {
	if a.Verb != rebuild.Ask {
		// It is brief. If ctx ends meanwhile, the next question finds no answer.
		time.Sleep(time.Until(a.Until))
		return rounds
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	a.Query.Revision = s.snap.Revision
	answers := s.with(transaction.Gather(ctx, peers, a.Peers, a.Query)).Answers
	return append(rounds, rebuild.Round{Answers: answers, Began: began, Ended: time.Now()})
}

// look returns the view with fresh answers from the peers of its slots.
func look(ctx context.Context, peers transaction.Peers, s subvolView, q wire.Query) subvolView {
	ctx, cancel := context.WithTimeout(ctx, rebuild.AskTimeout)
	defer cancel()
	q.Revision, q.VolumeID = s.snap.Revision, s.Volume.ID
	return s.with(transaction.Gather(ctx, peers, transaction.Owners(state.Volume{Subvols: []state.Subvol{s.Subvol}}), q))
}

// reports asks each owner of a volume once, and waits no longer than a read would.
func reports(ctx context.Context, peers transaction.Peers, q wire.Query, v state.Volume) transaction.Answers {
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	q.VolumeID = v.ID
	return transaction.Gather(ctx, peers, transaction.Owners(v), q)
}

// findFaults lists the bricks whose peers find no storage for them.
func findFaults(ctx context.Context, peers transaction.Peers, snap *store.Snapshot) []state.BrickRef {
	ctx, cancel := context.WithTimeout(ctx, faultInterval)
	defer cancel()
	var ids []uuid.UUID
	for _, peer := range snap.Peers() {
		ids = append(ids, peer.ID)
	}
	var faulty []state.BrickRef
	for peer, answer := range transaction.Gather(ctx, peers, ids, wire.Query{DevicesOnly: true}) {
		for id := range answer.Faults {
			faulty = append(faulty, state.BrickRef{ID: id, PeerID: peer})
		}
	}
	return faulty
}
