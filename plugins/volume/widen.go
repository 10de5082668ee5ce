package volume

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// raiseReplica serves an expansion that gives every subvolume more copies.
func (p *Plugin) raiseReplica(w http.ResponseWriter, r *http.Request, req api.VolumeExpandRequest) error {
	ctx, cancel := context.WithTimeout(r.Context(), workTimeout)
	defer cancel()
	name, err := mux.Vars(r)["volume"], ErrConflict
	for errors.Is(err, ErrConflict) {
		err = p.tryRaising(ctx, name, req)
	}
	if err != nil {
		return asRefusal(err)
	}
	p.cfg.Log.WithField("volume", name).WithField("replica", req.Replica).Info("raising the replica count")
	return p.replyJoined(ctx, w, r, name)
}

func (p *Plugin) tryRaising(ctx context.Context, name string, req api.VolumeExpandRequest) error {
	snap, err := p.update(ctx, name, func(*store.Change) error { return nil })
	if err != nil {
		return err
	}
	seen, err := find(snap, name)
	if err != nil || copiesIn(seen.Subvols[0]) >= req.Replica {
		return err
	}
	if err := checkRaise(seen, req); err != nil {
		return err
	}
	answers := p.reports(ctx, wire.Query{Revision: snap.Revision, Usage: true}, seen)
	held := make([]uint64, len(seen.Subvols))
	var walks sync.WaitGroup
	for i, sv := range seen.Subvols {
		if len(req.Bricks) == 0 {
			walks.Go(func() {
				held[i] = p.measureContents(ctx, subvolView{snap: snap, v: seen, id: sv.ID(), answers: answers})
			})
		}
	}
	walks.Wait()
	var named listing
	if len(req.Bricks) > 0 {
		if named, err = p.checkNamedCopies(ctx, subvolView{snap: snap, v: seen}, req); err != nil {
			return err
		}
	}
	outages := candidate.Outages{Devices: p.finder.FailedDevices(ctx)}
	snap, err = p.update(ctx, name, func(c *store.Change) error {
		v, _ := c.Volume(name)
		if v.NextSubvolID() != seen.NextSubvolID() {
			return ErrConflict
		}
		for i, sv := range seen.Subvols {
			s := subvolView{snap: c.Snapshot, v: seen, id: sv.ID(), answers: answers, held: held[i]}
			if _, err := s.current(c); err != nil {
				return err
			}
			if err := s.mayAddReplica(); err != nil {
				return err
			}
			var bricks []state.BrickRef
			var err error
			if len(req.Bricks) > 0 {
				bricks, err = p.listCopies(c, s, named.rows[i], named.allow, req.Force)
			} else {
				bricks, err = placeCopies(c, s, req, p.finder.List(c.Snapshot, outages))
			}
			if err != nil {
				return err
			}
			v = v.With(withReplicas(v, s.id, bricks, s.blank()))
		}
		c.Put(v.Counted(c.Format()))
		return nil
	})
	if err != nil || len(req.Bricks) == 0 {
		return err
	}
	return p.undoIfRefused(ctx, snap, seen)
}

// checkNamedCopies reads the bricks that a request names, unless one is too small.
func (p *Plugin) checkNamedCopies(ctx context.Context, s subvolView, req api.VolumeExpandRequest) (listing, error) {
	count := len(req.Bricks) / len(s.v.Subvols)
	l, err := list("bricks", state.Subvol{Slots: make([]state.Slot, count)}, req.Bricks, req.Force, req.Flags)
	if err != nil {
		return l, err
	}
	// A heal would delete the files of a directory that is not empty.
	l.allow.Reuse = false
	var copies []plannedCopies
	for i, sv := range s.v.Subvols {
		s.id = sv.ID()
		copies = append(copies, plannedCopies{s, l.rows[i]})
	}
	return l, p.checkRoom(ctx, copies, req.Force)
}

// listCopies writes a subvolume's share of the bricks that a request names.
func (p *Plugin) listCopies(c *store.Change, s subvolView, dirs []draft.Directory, allow state.Allowances, force bool) ([]state.BrickRef, error) {
	var refs []state.BrickRef
	for _, dir := range dirs {
		b, err := draft.InDirectory(c, s.v, dir, allow)
		switch {
		case err != nil:
			return nil, err
		case !p.cfg.Peers.Online(dir.PeerID):
			return nil, rest.Invalid("%s is offline, and a new copy is filled only while all its bricks answer; name another peer", health.PeerName(c.Snapshot, dir.PeerID))
		case !force && slices.ContainsFunc(s.subvol().Slots, func(slot state.Slot) bool { return slot.PeerID == dir.PeerID }):
			return nil, rest.Invalid(`field "bricks" puts a second brick of %s on %s, so its failure would take both; use another peer, or set "force"`, s.subvol().Name, health.PeerName(c.Snapshot, dir.PeerID))
		}
		if err := transaction.AddBrick(c, b); err != nil {
			return nil, err
		}
		refs = append(refs, b.BrickRef)
	}
	return refs, nil
}

// undoIfRefused gives a volume its earlier slots back if a peer refuses a named
// directory. No added brick starts until all are accepted.
func (p *Plugin) undoIfRefused(ctx context.Context, snap *store.Snapshot, before state.Volume) error {
	raised, _ := snap.Volume(before.Name)
	answers := transaction.Gather(ctx, p.cfg.Peers, transaction.Owners(raised), wire.Query{Revision: snap.Revision, VolumeID: raised.ID, Converge: true})
	if !transaction.Refused(raised, answers) {
		return nil
	}
	_, err := p.cfg.Store.Update(ctx, func(c *store.Change) error {
		v, _ := c.Volume(before.Name)
		for _, sv := range before.Subvols {
			if _, err := (subvolView{v: raised, id: sv.ID()}).current(c); err != nil {
				return rest.Errorf(http.StatusConflict, "a brick directory was refused, but volume %s has changed meanwhile and keeps its higher replica count; its health names the directory to put right", v.Name)
			}
			now, _ := v.Subvol(sv.ID())
			for _, slot := range now.Slots[len(sv.Slots):] {
				if b, ok := c.Brick(slot.BrickRef); ok {
					c.Delete(b)
					c.Put(state.Removal{Brick: b, Undone: true})
				}
			}
			v = v.With(sv)
		}
		// No file has blamed the added slots, so their names are free again.
		v.NextSlot = before.NextSlot
		c.Put(v)
		return nil
	})
	if err != nil {
		return err
	}
	return draft.Unfit(raised, transaction.Outcome{Snapshot: snap, Answers: answers})
}

func checkRaise(v state.Volume, req api.VolumeExpandRequest) error {
	first := v.Subvols[0]
	added := (req.Replica - len(first.Slots)) * len(v.Subvols)
	switch {
	case first.Kind == state.Disperse || first.Slots[len(first.Slots)-1].Arbiter:
		return rest.Invalid(`field "replica" cannot be raised for volume %s, which is dispersed or has an arbiter; leave it out`, v.Name)
	case req.Replica > maxReplica || req.Replica*len(v.Subvols) > maxBricks:
		return rest.Invalid(`field "replica" is %d; a volume has at most %d replicas and %d bricks`, req.Replica, maxReplica, maxBricks)
	case req.Size > 0 || req.Capacity > 0 || (req.Distribute != 0 && req.Distribute != len(v.Subvols)):
		return rest.Invalid(`a higher "replica" cannot go with "size", "capacity" or another "distribute"; send two requests`)
	case len(req.Bricks) > 0 && len(req.Bricks) != added:
		return rest.Invalid(`field "bricks" has %d bricks, and "replica" %d takes %d more for volume %s`, len(req.Bricks), req.Replica, added, v.Name)
	}
	return nil
}

func (s subvolView) mayAddReplica() error {
	sv := s.subvol()
	down := where(sv.Slots, func(slot state.Slot) bool { return s.condition(slot) != working })
	switch {
	case s.blank():
	case sv.Rebuild.Active():
		return blocked(api.ReasonRepairHeld, "subvolume %s is still filling a new brick; repeat the request once the volume is Healthy", sv.Name)
	case len(down) > 0:
		return blocked(api.ReasonRepairHeld, "a new copy of %s can be filled only while all its bricks answer, and the one on %s does not; bring it back or replace it first", sv.Name, s.peersOf(down))
	}
	return nil
}

// placeCopies writes the new bricks of one subvolume, with their claims.
func placeCopies(c *store.Change, s subvolView, req api.VolumeExpandRequest, candidates []placement.Candidate) ([]state.BrickRef, error) {
	f, err := filterOf(api.VolumeCreateRequest{
		Provisioner: req.Provisioner, LimitPeers: req.LimitPeers, ExcludePeers: req.ExcludePeers, LimitZones: req.LimitZones, ExcludeZones: req.ExcludeZones,
	})
	if err != nil {
		return nil, err
	}
	sv := s.subvol()
	bytes, ceiling := s.brickSize()
	if bytes == 0 {
		return nil, blocked(api.ReasonNoPlace, "no brick of %s says how large a new one must be; bring one online", sv.Name)
	}
	want := s.requestBeside(sv.Slots, f)
	want.Sizes, want.ceiling = slices.Repeat([]uint64{bytes}, req.Replica-len(sv.Slots)), ceiling
	bricks, err := want.bricks(c.Snapshot, s.v, candidates)
	if err != nil {
		return nil, err
	}
	var refs []state.BrickRef
	for _, b := range bricks {
		if err := transaction.AddBrick(c, b); err != nil {
			return nil, err
		}
		refs = append(refs, b.BrickRef)
	}
	return refs, nil
}

// withReplicas returns a subvolume with slots for more bricks, which are queued
// unless there is nothing to fill them with.
func withReplicas(v state.Volume, id state.SubvolID, bricks []state.BrickRef, blank bool) state.Subvol {
	added := v.NewSlots(len(bricks))
	sv, _ := v.Subvol(id)
	sv.Kind, sv.Slots = state.Replicate, slices.Clone(sv.Slots)
	sv.Name = v.SubvolName(sv.Kind, id)
	for i, ref := range bricks {
		slot := state.Slot{Name: added[i].Name, BrickRef: ref}
		if !blank {
			slot.Stage = state.Queued
		}
		sv.Slots = append(sv.Slots, slot)
	}
	startNextQueued(&sv)
	return sv
}
