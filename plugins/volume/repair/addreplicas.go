package repair

import (
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// ReplicaRequest is an operator's request for more copies in every subvolume.
type ReplicaRequest struct {
	// Replica is the new count.
	Replica int
	// Named holds the directories of the new bricks, a row for each subvolume. If it is
	// empty, they go on the devices that Filter allows.
	Named  [][]draft.Directory
	Allow  state.Allowances
	Filter placement.Filter
	// Force allows two bricks of a subvolume on one peer, and a directory that may be too small.
	Force bool
}

// AddReplicas records a higher replica count for a volume, as snap has it. The volume
// must be neither dispersed nor have an arbiter.
func (r *Repairer) AddReplicas(ctx context.Context, snap *store.Snapshot, seen state.Volume, req ReplicaRequest) error {
	answers := reports(ctx, r.cfg.Peers, wire.Query{Revision: snap.Revision, Usage: true}, seen)
	held := make([]uint64, len(seen.Subvols))
	var walks sync.WaitGroup
	for i, sv := range seen.Subvols {
		if len(req.Named) == 0 {
			walks.Go(func() {
				held[i] = measureContents(ctx, r.cfg.Peers, newView(snap, seen, sv).with(answers))
			})
		}
	}
	walks.Wait()
	if len(req.Named) > 0 {
		if err := r.checkNamedCopies(ctx, snap, seen, req); err != nil {
			return err
		}
	}
	outages := candidate.Outages{Devices: r.cfg.Finder.FailedDevices(ctx)}
	snap, err := transaction.UpdateVolume(ctx, r.cfg.Store, seen.Name, func(c *store.Change) error {
		v, _ := c.Volume(seen.Name)
		if v.NextSubvolID() != seen.NextSubvolID() {
			return ErrConflict
		}
		for i, sv := range seen.Subvols {
			s := newView(c.Snapshot, seen, sv).with(answers)
			s.held = held[i]
			if _, err := s.current(c); err != nil {
				return err
			}
			if err := s.mayAddReplica(); err != nil {
				return err
			}
			var bricks []state.BrickRef
			var err error
			if len(req.Named) > 0 {
				bricks, err = r.listCopies(c, s, req.Named[i], req.Allow, req.Force)
			} else {
				bricks, err = placeCopies(c, s, req, r.cfg.Finder.List(c.Snapshot, outages))
			}
			if err != nil {
				return err
			}
			v = v.With(withReplicas(v, s.ID(), bricks, s.Blank()))
		}
		c.Put(v.Counted(c.Format()))
		return nil
	})
	if err != nil || len(req.Named) == 0 {
		return err
	}
	return r.undoIfRefused(ctx, snap, seen)
}

// checkNamedCopies refuses a named directory that is too small.
func (r *Repairer) checkNamedCopies(ctx context.Context, snap *store.Snapshot, v state.Volume, req ReplicaRequest) error {
	var copies []plannedCopies
	for i, sv := range v.Subvols {
		copies = append(copies, plannedCopies{newView(snap, v, sv), req.Named[i]})
	}
	return checkRoom(ctx, r.cfg.Peers, copies, req.Force)
}

// listCopies writes a subvolume's share of the bricks that a request names.
func (r *Repairer) listCopies(
	c *store.Change, s subvolView, dirs []draft.Directory, allow state.Allowances, force bool,
) ([]state.BrickRef, error) {
	// A heal would delete the files of a directory that is not empty.
	allow.Reuse = false
	var refs []state.BrickRef
	for _, dir := range dirs {
		b, err := draft.InDirectory(c, s.Volume, dir, allow)
		switch {
		case err != nil:
			return nil, err
		case !r.cfg.Peers.Online(dir.PeerID):
			return nil, invalid("%s is offline, and a new copy is filled only while all its bricks answer; name another peer",
				health.PeerName(c.Snapshot, dir.PeerID))
		case !force && slices.ContainsFunc(s.Slots, func(slot state.Slot) bool { return slot.PeerID == dir.PeerID }):
			return nil, invalid(`field "bricks" puts a second brick of %s on %s, so its failure would take both; use another peer, or set "force"`,
				s.Name, health.PeerName(c.Snapshot, dir.PeerID))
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
func (r *Repairer) undoIfRefused(ctx context.Context, snap *store.Snapshot, before state.Volume) error {
	raised, _ := snap.Volume(before.Name)
	answers := transaction.Gather(ctx, r.cfg.Peers, transaction.Owners(raised),
		wire.Query{Revision: snap.Revision, VolumeID: raised.ID, Converge: true})
	if !transaction.Refused(raised, answers) {
		return nil
	}
	_, err := r.cfg.Store.Update(ctx, func(c *store.Change) error {
		v, _ := c.Volume(before.Name)
		for _, sv := range before.Subvols {
			then, _ := raised.Subvol(sv.ID())
			if _, err := newView(snap, raised, then).current(c); err != nil {
				return rebuild.Blocked(api.ReasonRepairHeld, "a brick directory was refused, but volume %s has changed meanwhile and keeps its higher "+
					"replica count; its health names the directory to put right", v.Name)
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

func (s subvolView) mayAddReplica() error {
	down := rebuild.Where(s.Slots, func(slot state.Slot) bool { return !s.Works(slot) })
	switch {
	case s.Blank():
	case s.Rebuild.Active():
		return rebuild.Blocked(api.ReasonRepairHeld,
			"subvolume %s is still filling a new brick; repeat the request once the volume is Healthy", s.Name)
	case len(down) > 0:
		return rebuild.Blocked(api.ReasonRepairHeld,
			"a new copy of %s can be filled only while all its bricks answer, and the one on %s does not; bring it back or replace it first",
			s.Name, s.PeersOf(down))
	}
	return nil
}

// placeCopies writes the new bricks of one subvolume, with their claims.
func placeCopies(c *store.Change, s subvolView, req ReplicaRequest, candidates []placement.Candidate) ([]state.BrickRef, error) {
	bytes, ceiling := s.brickSize()
	if bytes == 0 {
		return nil, rebuild.Blocked(api.ReasonNoPlace, "no brick of %s says how large a new one must be; bring one online", s.Name)
	}
	want := s.requestBeside(s.Slots, req.Filter)
	want.Sizes, want.ceiling = slices.Repeat([]uint64{bytes}, req.Replica-len(s.Slots)), ceiling
	bricks, err := want.bricks(c.Snapshot, s.Volume, candidates)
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
	rebuild.BeginQueued(&sv, uuid.New())
	return sv
}
