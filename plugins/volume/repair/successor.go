package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// A successor is a directory that an operator named to replace a brick. Its peer
// checks it before the commit, so a refusal changes nothing, and again as it takes it.
//
// One at the old brick's own path shows that the old storage is gone. The old
// brick is then dropped in the same commit, and so can never have its slot back
// over the new directory. Its peer takes that only after the removal is done.

// inPlace reports whether a leaving slot's successor has the path of its brick.
func (s replacement) inPlace(slot state.Slot) bool {
	to, named := s.named[slot.ID]
	return named && s.isAt(slot.BrickRef, draft.Directory{PeerID: to.PeerID, Path: to.Path})
}

// successor makes the record of a leaving slot's named brick. The change must
// have retired the old one.
func (s replacement) successor(c *store.Change, v state.Volume, slot state.Slot) (state.Brick, error) {
	to := s.named[slot.ID]
	old, _ := s.snap.Brick(slot.BrickRef)
	// The old brick's own leave for the root file system may come from a "force"
	// that meant something else, and would let a disk that is not mounted pass.
	// So would its having been there, at a path that is meant to be on a new disk.
	to.Allow.RootFilesystem = to.Allow.RootFilesystem || (old.Disk.Mount == "/" && to.Path == old.Path)
	to.Allow.MountPoint = to.Allow.MountPoint || old.Allow.MountPoint
	to.Allow.Create = to.Allow.Create || s.inPlace(slot)
	b, err := draft.InDirectory(c, v, draft.Directory{PeerID: to.PeerID, Path: to.Path}, to.Allow)
	if err != nil {
		return b, rebuild.Blocked(api.ReasonNoPlace, "%v", err)
	}
	b.Successor = true
	if to.PeerID == old.PeerID && (s.inPlace(slot) || strings.HasPrefix(to.Path+"/", old.Disk.Mount+"/")) {
		b.Disk.Mount = old.Disk.Mount
	}
	beside := func(other state.Slot) bool {
		if slices.Contains(s.leaving, other) {
			return other != slot && s.named[other.ID].PeerID == to.PeerID
		}
		return other.PeerID == to.PeerID
	}
	if s.by == rebuild.ByOperator && to.PeerID != slot.PeerID && slices.ContainsFunc(s.Slots, beside) {
		return b, rebuild.Blocked(api.ReasonNoPlace,
			`%s would have two bricks of %s, so its failure would take both; use another peer, or set "force"`,
			health.PeerName(s.snap, to.PeerID), s.Name)
	}
	return b, nil
}

// checkSuccessors asks the peers about the successors in a draft of a replacement.
func checkSuccessors(ctx context.Context, peers transaction.Peers, s replacement, trial *store.Snapshot) error {
	v, _ := trial.Volume(s.Volume.Name)
	ctx, cancel := context.WithTimeout(ctx, rebuild.AskTimeout)
	defer cancel()
	sv, _ := v.Subvol(s.ID())
	for _, slot := range sv.Slots {
		b, _ := trial.Brick(slot.BrickRef)
		if _, old := s.snap.Brick(slot.BrickRef); old || !b.Successor {
			continue
		}
		q := wire.Query{Revision: s.snap.Revision, DevicesOnly: true, Successors: []state.Brick{b}}
		answer, peer := transaction.Gather(ctx, peers, []uuid.UUID{b.PeerID}, q)[b.PeerID], health.PeerName(s.snap, b.PeerID)
		switch refusal, checked := answer.Refusals[b.ID]; {
		case !checked:
			return rebuild.Blocked(api.ReasonRepairHeld, "%s, and only it can examine %s; bring it back, or name a directory on another peer",
				health.WhyNoReport(peer, cmp.Or(answer.Err, transaction.ErrNoAnswer)), b.Path)
		case refusal != "":
			return rebuild.Blocked(api.ReasonNoPlace, "on %s, %s", peer, refusal)
		}
	}
	return nil
}

// plannedCopies lists the named directories that are to get a copy of the data.
func (s replacement) plannedCopies() []plannedCopies {
	f := plannedCopies{subvolView: s.subvolView}
	for _, slot := range s.leaving {
		if to, named := s.named[slot.ID]; named && !slot.Arbiter && !s.NoSourceLeft(s.leaving) {
			f.dirs = append(f.dirs, draft.Directory{PeerID: to.PeerID, Path: to.Path})
		}
	}
	return []plannedCopies{f}
}

// withNamingAdvice adds to the lack of a place that named bricks need no device.
func (s replacement) withNamingAdvice(err error) error {
	var h BlockedError
	if !errors.As(err, &h) || !s.hasNamed(rebuild.Where(s.leaving, func(slot state.Slot) bool { return s.named[slot.ID].Path == "" })) {
		return err
	}
	var pairs string
	for _, slot := range s.leaving {
		b, _ := s.snap.Brick(slot.BrickRef)
		pairs += " " + brickArgument(s.snap, b) + " PEER:PATH"
	}
	h.Message += fmt.Sprintf(". Or give a blank directory for each, which may be the same path: `glustercli volume replace-brick %s%s`",
		s.Volume.Name, pairs)
	return h
}

func brickArgument(snap *store.Snapshot, b state.Brick) string {
	return health.PeerName(snap, b.PeerID) + ":" + b.Path
}
