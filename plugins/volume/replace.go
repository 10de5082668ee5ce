package volume

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// joinWait is how long a request waits for its new bricks to start.
const joinWait = 5 * time.Second

func (p *Plugin) replaceBrick(w http.ResponseWriter, r *http.Request) error {
	var req api.ReplaceBrickRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	wanted, err := brickChangesOf(req)
	if err != nil {
		return err
	}
	lists := api.VolumeCreateRequest{
		LimitPeers: req.LimitPeers, ExcludePeers: req.ExcludePeers, LimitZones: req.LimitZones, ExcludeZones: req.ExcludeZones, Flags: req.Flags,
	}
	if err := checkFeatures(lists); err != nil {
		return err
	}
	planned := replacement{by: ByOperator}
	if planned.filter, err = filterOf(lists); err != nil {
		return err
	}
	if req.Force {
		planned.by = ByForce
	}
	ctx, cancel := context.WithTimeout(r.Context(), workTimeout)
	defer cancel()
	name := mux.Vars(r)["volume"]
	for err = ErrConflict; errors.Is(err, ErrConflict); {
		err = p.tryReplacing(ctx, name, wanted, planned)
	}
	if err != nil {
		return asRefusal(err)
	}
	return p.replyJoined(ctx, w, r, name)
}

// asRefusal gives a BlockedError its status.
func asRefusal(err error) error {
	var h BlockedError
	switch {
	case !errors.As(err, &h):
		return err
	case h.Code == string(api.ReasonNoPlace):
		return rest.Invalid("%s", h.Message)
	}
	return rest.Errorf(http.StatusConflict, "%s", h.Message)
}

func (p *Plugin) tryReplacing(ctx context.Context, name string, wanted []BrickChange, planned replacement) error {
	snap, err := p.update(ctx, name, func(*store.Change) error { return nil })
	if err != nil {
		return err
	}
	v, err := find(snap, name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(wanted, BrickChange.isNamed) {
		if err := snap.RequireFormat(2, "a replacement by a named directory"); err != nil {
			return err
		}
	}
	s, err := viewOf(snap, v, wanted)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(wanted, func(r BrickChange) bool { return len(s.slotsAt(r.From)) > 0 }) {
		// A pass over each brick finds storage that has only just gone.
		s = p.look(ctx, s, wire.Query{Converge: true, Usage: true})
	}
	chosen, named, err := s.choose(wanted)
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		return p.repeat(ctx, s, planned.by)
	}
	planned.subvolView, planned.leaving, planned.named = s, s.withAbsent(chosen), named
	for _, slot := range planned.leaving {
		if owner, _ := snap.Peer(slot.PeerID); owner.Maintenance && !slices.Contains(chosen, slot) && planned.by != ByForce {
			return blocked(api.ReasonRepairHeld, "the brick of %s on %s is absent too and would be replaced with it, but %[2]s is in maintenance; bring it back, or set \"force\"", s.subvol().Name, owner.Name)
		}
	}
	return p.execute(ctx, planned, func(*store.Change) error { return nil })
}

// repeat serves a request for a replacement that is under way. Force makes it
// final. Otherwise it now counts as asked for, even if repair began it.
func (p *Plugin) repeat(ctx context.Context, s subvolView, by Requester) error {
	if !slices.ContainsFunc(s.subvol().Tentative(), func(m state.Move) bool { return by == ByForce || !m.Asked }) {
		return nil
	}
	return p.commit(ctx, s, func(_ *store.Change, sv *state.Subvol) {
		tentative := sv.Tentative()
		if *sv = sv.Confirmed(); by == ByForce {
			return
		}
		for _, m := range tentative {
			m.Asked = true
			sv.Moves = append(sv.Moves, m)
		}
	})
}

// execute examines the survivors of a replacement, and commits it if that is safe and
// guard agrees. It is the one way in which a slot gets a new brick.
func (p *Plugin) execute(ctx context.Context, s replacement, guard func(*store.Change) error) error {
	outages := candidate.Outages{Devices: p.finder.FailedDevices(ctx)}
	candidates := func(snap *store.Snapshot) []placement.Candidate { return p.finder.List(snap, outages) }
	if s.noSourceLeft(s.leaving) {
		if err := s.permitLoss(s.leaving, s.by); err != nil {
			return err
		}
	}
	// Examining reads whole backlogs, so first see that there is a place.
	if len(s.named) < len(s.leaving) {
		s.held = p.measureContents(ctx, s.subvolView)
	}
	trial := store.NewChange(s.snap)
	if err := s.write(trial, candidates); err != nil {
		return err
	}
	if err := p.checkSuccessors(ctx, s, trial.Snapshot); err != nil {
		return err
	}
	noRoom := p.checkRoom(ctx, s.plannedCopies(), s.by == ByForce)
	if !s.needsNoData(s.leaving) && s.by != ByForce {
		s.subvolView, _ = p.examine(ctx, s.subvolView, s.leaving)
	}
	// A lack of room may advise force, so data that force would give up is told of first.
	if err := cmp.Or(s.permit(s.leaving, s.by), noRoom); err != nil {
		return err
	}
	if err := p.checkLocks(ctx, s); err != nil {
		return err
	}
	_, err := p.cfg.Store.Update(ctx, func(c *store.Change) error {
		if err := guard(c); err != nil {
			return err
		}
		return s.write(c, candidates)
	})
	if err == nil {
		p.cfg.Log.WithField("volume", s.v.Name).WithField("slots", namesOf(s.leaving)).Infof("replacing the brick on %s", s.peersOf(s.leaving))
	}
	return err
}

// replyJoined shows a volume once its new bricks have started, or are known to
// have a while to wait. The rebuild goes on either way.
func (p *Plugin) replyJoined(ctx context.Context, w http.ResponseWriter, r *http.Request, name string) error {
	limited, cancel := context.WithTimeout(ctx, joinWait)
	defer cancel()
	_, _ = p.cfg.Store.Wait(limited, func(snap *store.Snapshot) bool {
		v, _ := snap.Volume(name)
		return !slices.ContainsFunc(v.Subvols, func(sv state.Subvol) bool { return len(sv.At(state.Waiting)) > 0 })
	})
	snap := p.cfg.Store.Snapshot()
	v, err := find(snap, name)
	if err != nil {
		return err
	}
	answers := transaction.Converge(ctx, p.cfg.Peers, v, snap.Revision, func(transaction.Answers) bool { return true })
	return p.replyLatest(w, r, snap, v, answers)
}
