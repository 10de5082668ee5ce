package repair

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// repairTick spaces the looks at which peers are away, and at rebuilds.
	repairTick = 500 * time.Millisecond
	// faultInterval spaces the questions to the peers about lost storage.
	faultInterval = 3 * time.Second
	// heldPause spaces the looks at a volume whose repair is held up.
	heldPause = 3 * time.Second
	// heldShare lengthens that pause for each volume that is held up, so that a
	// peer which stays away costs the leader no more for having many bricks.
	heldShare = 100 * time.Millisecond
	// maxWorkers bounds the volumes that are looked at at once.
	maxWorkers = 8
)

// scheduler is the memory of Run. None of it must survive: a new leader
// finds the work again, and at worst waits longer.
type scheduler struct {
	*Repairer
	graces Graces
	// awaySince is kept on every peer, so that a new leader need not begin
	// the graces again.
	awaySince map[uuid.UUID]time.Time
	// flagged holds the volumes whose records call for a look.
	flagged map[string]bool
	faulty  []state.BrickRef
	items   map[string]*workItem
	// beginning is held while a rebuild is counted and begun.
	beginning sync.Mutex
}

// workItem is the attention that one volume gets.
type workItem struct {
	busy bool
	next time.Time
	// dirty is set if the volume's records changed while it was busy.
	dirty bool
	// emptySince belongs to the goroutine that reconciles the volume. It is keyed by subvolume.
	emptySince map[string]time.Time
}

// finish ends a look. One that may have missed a change is soon followed by
// another, but not at once: the change may have been its own.
func (c *workItem) finish(pause time.Duration, now time.Time) {
	if c.dirty {
		pause = min(pause, heldPause)
	}
	c.busy, c.dirty, c.next = false, false, now.Add(pause)
}

// Run carries rebuilds through, replaces absent bricks and drains, until ctx
// ends. It acts only while this peer leads. When all is well it writes nothing
// and looks at no volume.
func (r *Repairer) Run(ctx context.Context) {
	isLeader, graces := r.cfg.IsLeader, r.cfg.Graces
	sub := r.cfg.Store.Subscribe()
	defer sub.Close()
	var workers sync.WaitGroup
	defer workers.Wait()
	tick, poll := time.After(wake.UntilBeat(repairTick)), time.After(wake.UntilBeat(faultInterval))

	sched := &scheduler{
		Repairer: r, graces: graces, awaySince: map[uuid.UUID]time.Time{}, flagged: map[string]bool{}, items: map[string]*workItem{},
	}
	// These have room for all that can be under way, so no worker waits.
	finished, faults := make(chan func(), maxWorkers), make(chan []state.BrickRef, 1)
	running, polling := 0, false
	for {
		select {
		case <-ctx.Done():
			return
		case <-sub.Ready():
			if !sched.handleEvents(sub.Take()) {
				continue
			}
		case <-poll:
			poll = time.After(wake.UntilBeat(faultInterval))
			if !polling && isLeader() && graces != (Graces{}) {
				polling = true
				workers.Go(func() { faults <- sched.findFaults(ctx) })
			}
			continue
		case sched.faulty = <-faults:
			polling = false
		case done := <-finished:
			done()
			running--
		case <-tick:
			tick = time.After(wake.UntilBeat(repairTick))
		}
		snap := r.cfg.Store.Snapshot()
		policy := sched.observe(snap)
		if !isLeader() {
			// What another leader does meanwhile is not seen from here.
			maps.DeleteFunc(sched.items, func(_ string, c *workItem) bool { return !c.busy })
			continue
		}
		for _, name := range sched.due(snap, policy, maxWorkers-running) {
			c := sched.items[name]
			c.busy, running = true, running+1
			held := pauseAmong(len(sched.items), rand.Float64())
			workers.Go(func() {
				pause := sched.reconcileVolume(ctx, name, policy, c.emptySince, held)
				finished <- func() { c.finish(pause, time.Now()) }
			})
		}
	}
}

// pauseAmong is the pause for one of so many volumes that are held up. chance,
// from 0 to 1, spreads their looks, so that one comes soon after a way opens.
func pauseAmong(volumes int, chance float64) time.Duration {
	excess := max(time.Duration(volumes)*heldShare-heldPause, 0)
	return heldPause + time.Duration(2*chance*float64(excess))
}

// handleEvents reports whether the changed records bring new work.
func (r *scheduler) handleEvents(snap *store.Snapshot, events []store.Event) (news bool) {
	review := func(name string) {
		v, _ := snap.Volume(name)
		if !slices.ContainsFunc(v.Subvols, func(sv state.Subvol) bool { return needsAttention(snap, sv) }) {
			delete(r.flagged, name)
			return
		}
		r.flagged[name], news = true, true
		if c := r.items[name]; c != nil {
			c.next, c.dirty = time.Time{}, c.busy
		}
	}
	for _, event := range events {
		var peer uuid.UUID
		switch record := event.Record().(type) {
		case state.Volume:
			review(record.Name)
		case state.Brick:
			if old, ok := event.Old.(state.Brick); ok && old.Provisioned != record.Provisioned {
				review(record.VolumeName)
			}
		case state.Peer:
			if old, _ := event.Old.(state.Peer); event.New == nil || old.Draining != record.Draining {
				peer = record.ID
			}
		case state.Device:
			if old, _ := event.Old.(state.Device); event.New == nil || old.Draining != record.Draining {
				peer = record.PeerID
			}
		}
		if peer == uuid.Nil {
			continue
		}
		for _, b := range snap.BricksOf(peer) {
			review(b.VolumeName)
		}
	}
	return news
}

// observe notes who is away. Without quorum leases say nothing, and that time
// does not count.
func (r *scheduler) observe(snap *store.Snapshot) repairPolicy {
	c := repairPolicy{graces: r.graces, away: map[uuid.UUID]time.Duration{}}
	since := map[uuid.UUID]time.Time{}
	for _, peer := range snap.Peers() {
		if _, leased := snap.Lease(peer.ID); leased || r.cfg.Peers.Online(peer.ID) || !r.cfg.Store.Quorate() {
			continue
		}
		if since[peer.ID] = r.awaySince[peer.ID]; since[peer.ID].IsZero() {
			since[peer.ID] = time.Now()
		}
		c.away[peer.ID] = time.Since(since[peer.ID])
	}
	r.awaySince = since
	return c
}

func (r *scheduler) findFaults(ctx context.Context) []state.BrickRef {
	ctx, cancel := context.WithTimeout(ctx, faultInterval)
	defer cancel()
	var peers []uuid.UUID
	for _, peer := range r.cfg.Store.Snapshot().Peers() {
		peers = append(peers, peer.ID)
	}
	var faulty []state.BrickRef
	for peer, answer := range transaction.Gather(ctx, r.cfg.Peers, peers, wire.Query{DevicesOnly: true}) {
		for id := range answer.Faults {
			faulty = append(faulty, state.BrickRef{ID: id, PeerID: peer})
		}
	}
	return faulty
}

// due lists up to limit volumes to reconcile now, those that have waited longest first.
func (r *scheduler) due(snap *store.Snapshot, c repairPolicy, limit int) []string {
	wanted := maps.Clone(r.flagged)
	for _, ref := range r.faulty {
		if b, ok := snap.Brick(ref); ok {
			wanted[b.VolumeName] = true
		}
	}
	for peer, span := range c.away {
		past := func(grace time.Duration) bool { return grace > 0 && span >= grace }
		if !past(c.graces.Deferred) && !past(c.graces.Lost) {
			continue
		}
		for _, b := range snap.BricksOf(peer) {
			if v, _ := snap.Volume(b.VolumeName); past(c.graces.Lost) || !b.Provisioned || v.State == state.Created {
				wanted[b.VolumeName] = true
			}
		}
	}
	maps.DeleteFunc(r.items, func(name string, c *workItem) bool { return !c.busy && !wanted[name] })
	var names []string
	for name := range wanted {
		if r.items[name] == nil {
			r.items[name] = &workItem{emptySince: map[string]time.Time{}}
		}
		if c := r.items[name]; !c.busy && !time.Now().Before(c.next) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return r.items[a].next.Compare(r.items[b].next) })
	return names[:min(len(names), limit)]
}

// reconcileVolume takes a step for each subvolume of a volume, and returns the pause
// before the next look, which is the given one if nothing is under way.
func (r *scheduler) reconcileVolume(
	ctx context.Context, name string, c repairPolicy, emptySince map[string]time.Time, pause time.Duration,
) time.Duration {
	var general transaction.Answers
	// Ids rise along the list, which may change between two steps.
	for from := state.SubvolID(0); ; {
		snap, err := r.cfg.Store.Sync(ctx)
		if err != nil {
			return pause
		}
		v, _ := snap.Volume(name)
		next := slices.IndexFunc(v.Subvols, func(sv state.Subvol) bool { return sv.ID() >= from })
		if v.Pending || next < 0 {
			return pause
		}
		if general == nil {
			general = r.reports(ctx, wire.Query{Revision: snap.Revision, Usage: true}, v)
		}
		s := subvolView{snap: snap, v: v, id: v.Subvols[next].ID(), answers: general}
		from = s.id + 1
		if s.subvol().Rebuild.Active() {
			pause = min(pause, repairTick)
		}
		err = r.record(ctx, s, r.reconcileSubvol(ctx, s, c, emptySince))
		switch {
		case errors.Is(err, ErrConflict):
			pause = 0
		case err != nil && ctx.Err() == nil:
			r.cfg.Log.WithField("volume", name).WithError(err).Warn("cannot go on with the repair yet")
		}
	}
}

// reconcileSubvol returns a BlockedError, ErrConflict after a step, or another failure.
func (r *scheduler) reconcileSubvol(ctx context.Context, s subvolView, c repairPolicy, emptySince map[string]time.Time) error {
	sv := s.subvol()
	leaving, held := c.need(s)
	if held == nil && len(leaving) > 0 {
		held = r.begin(ctx, replacement{
			subvolView: s, leaving: leaving, by: ByRepair, filter: c.limitsOf(s, leaving), named: c.destinationsOf(s, leaving),
		})
	}
	if errors.Is(held, errBusy) {
		return nil // Its turn comes by itself.
	}
	if errors.Is(held, ErrConflict) || !sv.Rebuild.Active() ||
		slices.ContainsFunc(sv.Joined(), func(slot state.Slot) bool { return slot.Stale }) {
		return held
	}
	since := emptySince[sv.Name]
	err := r.advance(ctx, s, &since)
	if emptySince[sv.Name] = since; errors.Is(err, ErrConflict) {
		delete(emptySince, sv.Name)
		return err
	}
	if held != nil {
		return held
	}
	if why := s.missing(); err == nil && why != nil {
		return why
	}
	return err
}

// begin starts a rebuild if there is room for one more.
func (r *scheduler) begin(ctx context.Context, s replacement) error {
	room := func(snap *store.Snapshot) error {
		if !s.subvol().Rebuild.Active() && rebuilding(snap.Volumes()) >= maxRebuilds {
			return errBusy
		}
		return nil
	}
	if err := room(s.snap); err != nil {
		return err
	}
	// The lock is taken only for the commit, and held until that has ended.
	locked := false
	defer func() {
		if locked {
			r.beginning.Unlock()
		}
	}()
	err := r.execute(ctx, s, func(c *store.Change) error {
		for _, slot := range s.leaving {
			// An operator may have called the move off meanwhile.
			then, _ := s.snap.Peer(slot.PeerID)
			now, _ := c.Peer(slot.PeerID)
			if now.Maintenance != then.Maintenance || draining(c.Snapshot, slot.BrickRef) != draining(s.snap, slot.BrickRef) {
				return ErrConflict
			}
			c.Keep(state.Peer{ID: slot.PeerID})
		}
		if !locked {
			if locked = r.beginning.TryLock(); !locked {
				return ErrConflict
			}
		}
		return room(r.cfg.Store.Snapshot())
	})
	if err != nil {
		return err
	}
	return ErrConflict
}
