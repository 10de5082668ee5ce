package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// A rebuild fills the new bricks of a subvolume. Each step looks at the peers
// and makes one commit, so any daemon can take the next.
//
// A client with an earlier volfile that still reaches a former brick makes
// writes that blame nobody, and a heal cannot find them afterwards: a file that
// was overwritten in place looks the same. So a new brick stays stopped and
// empty until there is no such client. Only then are the marks made, which such
// a client could have cleared, and the heal that follows copies every file.

// emptyBacklogSpan is how long the backlogs must stay empty for a heal to be over. One
// look can fall between a directory and its files, and a fragment that has just
// been marked does not count for three seconds.
const emptyBacklogSpan = 4 * time.Second

// stopQueryTimeout bounds the questions about whether former bricks have ended.
const stopQueryTimeout = 5 * time.Second

// advance takes the next step of a view's rebuild, if one is due. emptySince is
// since when its backlogs have been seen empty, or zero.
func (r *Repairer) advance(ctx context.Context, s subvolView, emptySince *time.Time) error {
	if len(s.subvol().At(state.Waiting)) > 0 {
		*emptySince = time.Time{}
		if err := r.noteStopped(ctx, s); err != nil {
			return err
		}
		return r.startNewBricks(ctx, s)
	}
	sv := s.subvol()
	// Clients are looked at first: one may have written just before the stop.
	probe := wire.Probe{Subvol: sv.Name, Clients: !sv.Rebuild.Contained() || !s.backlogEmpty(), Relist: relistID(sv)}
	s = r.look(ctx, s, wire.Query{Probe: probe})
	clients := s.inTheWay()
	if len(clients) > 0 && !sv.Rebuild.Contained() {
		r.cfg.Log.WithField("volume", s.v.Name).Warnf("a client with an earlier volfile came back (%s); the new brick must be filled again",
			describeClients(clients))
		return r.step(ctx, s, func(_ *store.Change, sv *state.Subvol) {
			// Its writes may have missed a survivor too.
			sv.Rebuild.Whole = nil
			for i := range sv.Slots {
				sv.Slots[i].Stale = sv.Slots[i].Stale || sv.Slots[i].Stage == state.Filling
			}
		})
	}
	if err := r.noteStopped(ctx, s); err != nil {
		return err
	}
	if !s.backlogEmpty() {
		*emptySince = time.Time{}
		if len(clients) > 0 {
			return clientsInTheWay(sv, clients)
		}
		return nil
	}
	if !s.relisted() {
		*emptySince = time.Time{}
		if why := s.unheard(nil); why != "" {
			return unconfirmed(sv, why)
		}
		return nil
	}
	if emptySince.IsZero() {
		*emptySince = time.Now()
	}
	if time.Since(*emptySince) < emptyBacklogSpan || s.unheard(nil) != "" {
		return nil
	}
	if sv.Kind == state.Disperse {
		if agree, _ := r.fragmentsAgree(ctx, s, sv.Joined(), len(sv.Joined())); !agree {
			return nil
		}
	} else if secured, err := r.flushAndVerify(ctx, s); !secured {
		return err
	}
	r.cfg.Log.WithField("volume", s.v.Name).WithField("slots", namesOf(sv.At(state.Filling))).Info("the new bricks are healed")
	return r.step(ctx, s, finishRebuild)
}

// step is commit, but returns ErrConflict on success too, since the view is
// then out of date.
func (r *Repairer) step(ctx context.Context, s subvolView, change func(*store.Change, *state.Subvol)) error {
	return cmp.Or(r.commit(ctx, s, change), ErrConflict)
}

// commit changes a view's subvolume, if that is still as it was seen.
func (r *Repairer) commit(ctx context.Context, s subvolView, change func(*store.Change, *state.Subvol)) error {
	_, err := r.cfg.Store.Update(ctx, func(c *store.Change) error {
		v, err := s.current(c)
		if err != nil {
			return err
		}
		sv, _ := v.Subvol(s.id)
		sv.Slots, sv.Rebuild.Former, sv.Hindrance = slices.Clone(sv.Slots), slices.Clone(sv.Rebuild.Former), state.Hindrance{}
		change(c, &sv)
		c.Put(v.With(sv))
		return nil
	})
	return err
}

// noteStopped records the former bricks that have ended. It returns nil if it
// found none.
func (r *Repairer) noteStopped(ctx context.Context, s subvolView) error {
	limited, cancel := context.WithTimeout(ctx, stopQueryTimeout)
	defer cancel()
	var stopped []int
	for i, former := range s.subvol().Rebuild.Former {
		if former.Stopped {
			continue
		}
		// After a pass at this revision, no start is under way or to come.
		report, err := r.cfg.Peers.Ask(limited, former.PeerID, wire.Query{
			Revision: s.snap.Revision, VolumeID: s.v.ID, Converge: true, DevicesOnly: true, Running: true,
		})
		if err == nil && !slices.Contains(report.Running, former.ID) {
			stopped = append(stopped, i)
		}
	}
	if len(stopped) == 0 {
		return nil
	}
	return r.step(ctx, s, func(_ *store.Change, sv *state.Subvol) {
		for _, i := range stopped {
			sv.Rebuild.Former[i].Stopped = true
		}
	})
}

// startNewBricks lets the waiting bricks start, once that is safe.
func (r *Repairer) startNewBricks(ctx context.Context, s subvolView) error {
	sv := s.subvol()
	held := func(why string) error {
		return blocked(api.ReasonRepairHeld, "the new brick of %s starts once every other brick has noted that it is empty, and %s", sv.Name, why)
	}
	for _, slot := range s.v.Slots() {
		// Until every named directory is accepted, the request may be undone.
		if b, _ := s.snap.Brick(slot.BrickRef); sv.Rebuild.Widening && slot.Stage != state.StageHealed && b.Explicit && !b.Provisioned {
			return nil
		}
	}
	if !sv.Rebuild.Contained() {
		s = r.look(ctx, s, wire.Query{Blame: true, Probe: wire.Probe{Subvol: sv.Name, Clients: true}})
		if clients := s.inTheWay(); len(clients) > 0 {
			return clientsInTheWay(sv, clients)
		}
		if why := s.unheard(nil); why != "" {
			return held(why)
		}
	}
	if len(sv.Tentative()) > 0 {
		return r.confirm(ctx, s)
	}
	// The first round makes the marks, and a later one reads them back.
	for range 3 {
		s = r.look(ctx, s, wire.Query{Probe: wire.Probe{Subvol: sv.Name, Mark: sv.Rebuild.ID}})
		if why := s.unheard(nil); why != "" {
			return held(why)
		}
		if s.marked() {
			return r.beginFilling(ctx, s)
		}
	}
	return held("their marks do not last")
}

// beginFilling has the waiting bricks start. By now no write can bypass the slots, so
// a replica that nobody blames is whole.
func (r *Repairer) beginFilling(ctx context.Context, s subvolView) error {
	boots := s.firstBoots()
	if sv := s.subvol(); sv.Kind == state.Replicate {
		s = r.look(ctx, s, wire.Query{Blame: true, Probe: wire.Probe{Subvol: sv.Name}})
	}
	return r.step(ctx, s, func(_ *store.Change, sv *state.Subvol) {
		restage(sv, state.Waiting, state.Filling)
		sv.Rebuild.Whole, sv.Rebuild.Boots = s.unblamed(), boots
	})
}

func restage(sv *state.Subvol, from, to state.Stage) {
	for i := range sv.Slots {
		if sv.Slots[i].Stage == from {
			sv.Slots[i].Stage = to
		}
	}
}

// finishRebuild counts the filling bricks as whole and lets the former ones go. Added
// bricks join one at a time, so that empty ones are never a quorum.
func finishRebuild(c *store.Change, sv *state.Subvol) {
	restage(sv, state.Filling, "")
	for _, former := range sv.Rebuild.Former {
		transaction.DropBrick(c, former.BrickRef)
	}
	sv.Rebuild = state.Rebuild{}
	startNextQueued(sv)
}

// startNextQueued gives the first queued slot its turn.
func startNextQueued(sv *state.Subvol) {
	if i := slices.IndexFunc(sv.Slots, func(slot state.Slot) bool { return slot.Stage == state.Queued }); i >= 0 {
		sv.Slots[i].Stage, sv.Rebuild = state.Waiting, state.Rebuild{ID: uuid.New(), Widening: true}
	}
}

func (s subvolView) marked() bool {
	joined := s.subvol().Joined()
	return len(joined) > 0 && !slices.ContainsFunc(joined, func(slot state.Slot) bool {
		report, _ := s.answers.Brick(slot.BrickRef)
		return !report.Findings.Marked
	})
}

// backlogEmpty reports whether every joined brick serves and has nothing to heal.
func (s subvolView) backlogEmpty() bool {
	return s.v.State == state.Started && !slices.ContainsFunc(s.subvol().Joined(), func(slot state.Slot) bool {
		report, _ := s.answers.Brick(slot.BrickRef)
		return s.condition(slot) != working || report.HealBacklog > 0
	})
}

// inTheWay lists the clients whose earlier volfile matters.
//
// A self-heal daemon works only from the backlogs of its own peer's bricks. That
// of a former brick has nothing to work on unless a survivor is behind. That of a
// waiting brick counts already, or it would make the brick stale as soon as that joins.
func (s subvolView) inTheWay() []wire.Client {
	sv := s.subvol()
	var healers []string
	for _, slot := range sv.WithoutQueued().Slots {
		healers = append(healers, health.PeerName(s.snap, slot.PeerID))
	}
	if slices.ContainsFunc(sv.At(state.StageHealed), s.blamed) {
		for _, former := range sv.Rebuild.Former {
			healers = append(healers, former.PeerName)
		}
	}
	var clients []wire.Client
	for _, slot := range sv.Joined() {
		report, _ := s.answers.Brick(slot.BrickRef)
		for _, c := range report.Findings.Outdated {
			// Not every brick may know a program's name.
			at := slices.IndexFunc(clients, func(known wire.Client) bool { known.Program = c.Program; return known == c })
			switch {
			case c.Healer && !slices.Contains(healers, c.Host):
			case at < 0:
				clients = append(clients, c)
			case clients[at].Program == "":
				clients[at] = c
			}
		}
	}
	return clients
}

// record keeps what blocks a view in its record, where every peer's answers
// can show it. It writes only if that has changed. Other errors are returned.
func (r *Repairer) record(ctx context.Context, s subvolView, outcome error) error {
	var h BlockedError
	if outcome != nil && !errors.As(outcome, &h) {
		return outcome
	}
	if state.Hindrance(h) == s.subvol().Hindrance {
		return nil
	}
	if outcome != nil {
		r.cfg.Log.WithField("volume", s.v.Name).Warn(h.Message)
	}
	err := r.step(ctx, s, func(_ *store.Change, sv *state.Subvol) { sv.Hindrance = state.Hindrance(h) })
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

// missing says what keeps a rebuild from ending, or returns nil.
func (s subvolView) missing() error {
	if volfile.SelfHealOff(s.v) {
		return blocked(api.ReasonRepairHeld, "the new brick of %s is healed only once cluster.self-heal-daemon is on again", s.subvol().Name)
	}
	absent := where(s.subvol().Joined(), func(slot state.Slot) bool { return s.condition(slot).absent() })
	if len(absent) == 0 {
		return nil
	}
	return blocked(api.ReasonRepairHeld,
		"subvolume %s heals only while all its bricks answer, and the one on %s does not; bring it back, or replace it",
		s.subvol().Name, s.peersOf(absent))
}
