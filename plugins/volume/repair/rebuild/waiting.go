package rebuild

import (
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// stopTimeout bounds the questions to all the former bricks' peers together.
	stopTimeout = 5 * time.Second
	// markRounds bounds the rounds of marking. The first makes the marks, and a
	// later one reads them back.
	markRounds = 3
)

// whileWaiting lets the waiting bricks start, once that is safe.
func (st *step) whileWaiting() Action {
	if next := st.noteStopped(); next != nil {
		return *next
	}
	held := func(why string) Action {
		return wait(Blocked(api.ReasonRepairHeld,
			"the new brick of %s starts once every other brick has noted that it is empty, and %s", st.Name, why))
	}
	// Until every named directory is accepted, the request may be undone.
	if st.Rebuild.Widening && slices.ContainsFunc(st.Volume.Slots(), st.unaccepted) {
		return wait(nil)
	}
	if !st.Rebuild.Contained() {
		if next := st.look(wire.Query{Blame: true, Probe: wire.Probe{Clients: true}}); next != nil {
			return *next
		}
		if clients := outdatedClients(st.SubvolView); len(clients) > 0 {
			return wait(blockedByClients(st.SubvolView, clients))
		}
		if why := st.unheard(nil); why != "" {
			return held(why)
		}
	}
	if len(st.Tentative()) > 0 {
		return st.confirm()
	}
	for range markRounds {
		if next := st.look(wire.Query{Probe: wire.Probe{Mark: st.Rebuild.ID}}); next != nil {
			return *next
		}
		if why := st.unheard(nil); why != "" {
			return held(why)
		}
		if joined := st.Joined(); len(joined) > 0 && st.all(joined, func(r wire.BrickReport) bool { return r.Findings.Marked }) {
			return st.startNewBricks()
		}
	}
	return held("their marks do not last")
}

func (st *step) unaccepted(slot state.Slot) bool {
	b, _ := st.Records.Brick(slot.BrickRef)
	return slot.Stage != state.StageHealed && b.Explicit && !b.Provisioned
}

// noteStopped records the former bricks that have ended. It returns nil if it
// found none.
func (st *step) noteStopped() *Action {
	// After a pass at this revision, no start is under way or to come.
	q := wire.Query{Converge: true, DevicesOnly: true, Running: true}
	deadline := st.now.Add(stopTimeout)
	if len(st.rounds) > 0 {
		deadline = st.rounds[0].Began.Add(stopTimeout)
	}
	var stopped []int
	for i, former := range st.Rebuild.Former {
		if former.Stopped {
			continue
		}
		round, next := st.ask([]uuid.UUID{former.PeerID}, q, deadline.Sub(st.now))
		if next != nil {
			return next
		}
		if answer, asked := round.Answers[former.PeerID]; asked && answer.Err == nil && !slices.Contains(answer.Running, former.ID) {
			stopped = append(stopped, i)
		}
	}
	if len(stopped) == 0 {
		return nil
	}
	a := commit(Log{}, func(sv *state.Subvol, _ Txn) {
		for _, i := range stopped {
			sv.Rebuild.Former[i].Stopped = true
		}
	})
	return &a
}

// startNewBricks has the waiting bricks start. By now no write can bypass the
// slots, so a replica that nobody blames is whole.
func (st *step) startNewBricks() Action {
	// A reboot that the rebuild has not yet made up for is not forgotten.
	boots := bootsOf(st.SubvolView)
	maps.Copy(boots, st.Rebuild.Boots)
	if st.Kind == state.Replicate {
		if next := st.look(wire.Query{Blame: true}); next != nil {
			return *next
		}
	}
	whole := st.unblamed()
	return commit(Log{}, func(sv *state.Subvol, _ Txn) {
		restage(sv, state.Waiting, state.Filling)
		sv.Rebuild.Whole, sv.Rebuild.Boots = whole, boots
	})
}

func restage(sv *state.Subvol, from, to state.Stage) {
	for i := range sv.Slots {
		if sv.Slots[i].Stage == from {
			sv.Slots[i].Stage = to
		}
	}
}
