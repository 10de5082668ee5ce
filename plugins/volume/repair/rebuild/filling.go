package rebuild

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// emptySpan is how long the backlogs must stay empty for a heal to be over. One
// look can fall between a directory and its files, and a fragment that has just
// been marked does not count for three seconds.
const emptySpan = 4 * time.Second

// whileFilling ends the rebuild, once its new bricks are known to be whole.
func (st *step) whileFilling() Action {
	// Clients are looked at first: one may have written just before the stop.
	probe := wire.Probe{Clients: !st.Rebuild.Contained() || !backlogsEmpty(st.SubvolView), Relist: relistID(st.SubvolView)}
	if next := st.look(wire.Query{Probe: probe}); next != nil {
		return *next
	}
	clients := outdatedClients(st.SubvolView)
	if len(clients) > 0 && !st.Rebuild.Contained() {
		return markStale(clients)
	}
	if next := st.noteStopped(); next != nil {
		return *next
	}
	if !backlogsEmpty(st.SubvolView) {
		st.emptySince = time.Time{}
		if len(clients) > 0 {
			return wait(blockedByClients(st.SubvolView, clients))
		}
		return wait(nil)
	}
	why := st.unheard(nil)
	if !relisted(st.SubvolView) {
		st.emptySince = time.Time{}
		if why != "" {
			return st.unconfirmed(why)
		}
		return wait(nil)
	}
	if st.emptySince.IsZero() {
		st.emptySince = st.now
	}
	if st.now.Sub(st.emptySince) < emptySpan || why != "" {
		return wait(nil)
	}
	if st.Kind != state.Disperse {
		return st.flushAndVerify()
	}
	agree, _, next := st.fragmentsAgree(st.Joined(), len(st.Joined()))
	switch {
	case next != nil:
		return *next
	case !agree:
		return wait(nil)
	}
	return st.healed()
}

// whilePaused brings the rebuild no nearer its end. It does keep watch for clients
// whose writes bypass a filling brick: one that came and went during a pause
// would leave that brick wrong for good.
func (st *step) whilePaused() Action {
	if len(st.At(state.Waiting)) == 0 && !st.Rebuild.Contained() {
		if next := st.look(wire.Query{Probe: wire.Probe{Clients: true}}); next != nil {
			return *next
		}
		if clients := outdatedClients(st.SubvolView); len(clients) > 0 {
			return markStale(clients)
		}
	}
	return wait(nil)
}

// markStale gives the filling bricks up, because writes may have bypassed them.
func markStale(clients []wire.Client) Action {
	message := fmt.Sprintf("a client with an earlier volfile came back (%s); the new brick must be filled again", describe(clients))
	return commit(Log{Message: message, Warning: true}, func(sv *state.Subvol, _ Txn) {
		// Its writes may have missed a survivor too.
		sv.Rebuild.Whole = nil
		for i := range sv.Slots {
			sv.Slots[i].Stale = sv.Slots[i].Stale || sv.Slots[i].Stage == state.Filling
		}
	})
}

// backlogsEmpty reports whether every joined brick serves and has nothing to heal.
func backlogsEmpty(s SubvolView) bool {
	return s.Volume.State == state.Started && !slices.ContainsFunc(s.Joined(), func(slot state.Slot) bool {
		return !s.Works(slot) || s.Report(slot).HealBacklog > 0
	})
}

func (st *step) unconfirmed(why string) Action {
	return wait(Blocked(api.ReasonRepairHeld, "the new brick of %s is healed once every brick has confirmed that, and %s", st.Name, why))
}

func (st *step) healed() Action {
	return commit(Log{Message: "the new bricks are healed", Slots: Names(st.At(state.Filling))}, finishRebuild)
}

// finishRebuild counts the filling bricks as whole and lets the former ones go.
func finishRebuild(sv *state.Subvol, txn Txn) {
	restage(sv, state.Filling, state.StageHealed)
	for _, former := range sv.Rebuild.Former {
		txn.Drop(former.BrickRef)
	}
	sv.Rebuild = state.Rebuild{}
	BeginQueued(sv, txn.NewID())
}

// A file can blame a new replica and be in no backlog, and is then never copied;
// healindex.Relist says how. The whole bricks look for such files while the new one
// fills. A client that could cause more of them makes that brick stale, and its
// successor's rebuild has an id of its own.

// relistID is the Probe.Relist of a subvolume whose new bricks are filling.
func relistID(s SubvolView) uuid.UUID {
	if s.Kind != state.Replicate {
		return uuid.Nil
	}
	return s.Rebuild.ID
}

// relisted reports whether the backlogs are known to have all that the filling bricks lack.
func relisted(s SubvolView) bool {
	return relistID(s) == uuid.Nil || s.all(s.At(state.StageHealed), func(r wire.BrickReport) bool { return r.Findings.Relisted })
}

// A heal of replicas spreads from the root: it blames the new brick for each
// file, and makes the name there. It syncs neither. So a power cut can leave a
// file on the new brick empty or half copied, or take its name, with no mark on
// any brick. After a reboot an empty backlog therefore proves nothing, and every
// file is blamed and healed once more.

// flushAndVerify ends the rebuild of replicas whose heal has left no backlog, if
// that heal is complete and on disk. If it may not be, it sees to a second one.
func (st *step) flushAndVerify() Action {
	if next := st.look(wire.Query{Probe: wire.Probe{Flush: true}}); next != nil {
		return *next
	}
	if why := st.unheard(nil); why != "" {
		return st.unconfirmed(why)
	}
	// They differ too if a brick has left since the heal began: its peer may have
	// rebooted first.
	boots := bootsOf(st.SubvolView)
	if maps.Equal(boots, st.Rebuild.Boots) {
		return st.healed()
	}
	if next := st.look(wire.Query{Probe: wire.Probe{Recheck: recheckID(st.SubvolView)}}); next != nil {
		return *next
	}
	if why := st.unheard(nil); why != "" {
		return st.unconfirmed(why)
	}
	if !st.all(st.Recheckers(), func(r wire.BrickReport) bool { return r.Findings.Rechecked }) {
		return wait(nil)
	}
	log := Log{Message: "a peer rebooted during the rebuild, so every file was marked for a second heal", Slots: Names(st.At(state.Filling))}
	return commit(log, func(sv *state.Subvol, _ Txn) { sv.Rebuild.Boots = boots })
}

// bootsOf has, by brick, the present boot of each peer that answered.
func bootsOf(s SubvolView) map[uuid.UUID]uuid.UUID {
	boots := map[uuid.UUID]uuid.UUID{}
	for _, slot := range s.WithoutQueued().Slots {
		if answer := s.answer(slot); answer.Err == nil {
			boots[slot.ID] = answer.Boot
		}
	}
	return boots
}

// recheckID is the same on every daemon, until there is another reboot or brick.
func recheckID(s SubvolView) uuid.UUID {
	order, boots := s.Rebuild.ID, bootsOf(s)
	for _, slot := range s.Joined() {
		boot := boots[slot.ID]
		order = uuid.NewSHA1(order, boot[:])
	}
	return order
}
