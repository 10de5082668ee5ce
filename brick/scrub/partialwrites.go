package scrub

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// namedFiles bounds the unhealable files that a report names.
const namedFiles = 5

// partialWrites finds the writes that reached only some disperse bricks, and has them mended.
type partialWrites struct {
	env
	// lengths has the bricks whose fragments are to be measured.
	lengths *status.Controller
}

func newPartialWrites(e env) *partialWrites {
	w := &partialWrites{env: e}
	w.lengths = e.local.NewController("fragment-lengths", w.checkLengths)
	return w
}

// repair makes healable what it can of a disperse brick's backlog, and returns
// what no heal can mend. Metadata is compared only once the backlog has stalled.
func (w *partialWrites) repair(ctx context.Context, id uuid.UUID, files []uuid.UUID, stalled bool) (left wire.Unhealable, err error) {
	left, _, err = w.repairWith(ctx, ec.RepairPartialWrites, id, files, stalled)
	return left, err
}

// repairWith also returns the files that were changed, or are to be tried again.
func (w *partialWrites) repairWith(
	ctx context.Context, repair ec.Repairer, id uuid.UUID, files []uuid.UUID, stalled bool,
) (left wire.Unhealable, again []uuid.UUID, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// This changes fragments, so a view that may be stale will not do.
	snap, err := w.local.Store.Sync(ctx)
	if err != nil {
		return left, nil, err
	}
	b, _ := snap.Brick(w.local.Ref(id))
	v, subvol, ok := status.PlaceOf(snap, b)
	if !ok || volfile.SelfHealOff(v) {
		return left, nil, nil
	}
	if stalled {
		repaired, err := ec.RepairMetadata(ctx, w.peers, subvol, files)
		for _, gfid := range repaired {
			file := ondisk.Identify(b.Path, wire.File{GFID: gfid})
			w.local.Log.WithFields(logrus.Fields{"volume": v.Name, "file": string(file.Path), "gfid": gfid}).
				Warn("too few bricks agreed on a file's owner, mode and attributes; all now have the newest")
		}
		if err != nil {
			w.local.Log.WithError(err).Debug("the fragments' metadata cannot be compared yet")
		}
	}
	outcomes, err := repair(ctx, w.peers, v.Options, subvol, files)
	for _, o := range outcomes {
		if o.Unjudged || o.Err != nil || o.How != "" {
			again = append(again, o.GFID)
		}
		if o.Unjudged {
			continue
		}
		file := ondisk.Identify(b.Path, wire.File{GFID: o.GFID})
		if o.How != "" {
			w.local.Log.WithFields(logrus.Fields{"volume": v.Name, "file": string(file.Path), "gfid": o.GFID, "outcome": o.How}).
				Warnf("settled a write that was cut short; unless it was trimmed, each brick keeps what that took from it in %s", ondisk.SetAsideDir)
			continue
		}
		left.Count++
		if len(left.Files) < namedFiles {
			left.Files = append(left.Files, file)
		}
		if o.Err != nil {
			left.Obstacle = fmt.Sprintf("%q waits because of this: %v", file.Name(), o.Err)
		}
	}
	return left, again, err
}

// checkLengths has a disperse brick's fragments that lost bytes healed.
func (w *partialWrites) checkLengths(ctx context.Context, id uuid.UUID) time.Duration {
	b, _, subvol, ok := w.local.Find(id)
	wanted := func() bool { return ctx.Err() == nil && w.local.Table.Get(id).Online() }
	if !ok || subvol.Kind != state.Disperse || !wanted() {
		return 0
	}
	log := w.local.Log.WithFields(logrus.Fields{"volume": b.VolumeName, "brick": id})
	marked, err := ec.MarkShort(b.Path, subvol.DataBricks(), wanted)
	if marked > 0 {
		log.WithField("files", marked).Warn("found fragments that have lost bytes, as after a power cut; they are healed from the other bricks")
		w.heals.HealNow(id)
	}
	w.heals.WakeIdle(id) // Half-healed fragments are marked, but not counted.
	if err != nil && wanted() {
		log.WithError(err).Warnf("cannot check the lengths of the brick's fragments; trying again in %s", walkRetry)
		return walkRetry
	}
	return 0
}

// clearHalfMade has each brick of a dispersed subvolume look through the directories of a
// stalled backlog. The one that was killed in a create may not have them in its own.
func (w *partialWrites) clearHalfMade(ctx context.Context, id uuid.UUID, stalled disk.Backlog) {
	_, subvol, ok := w.dispersed(id)
	if !ok || !stalled.Directories {
		return
	}
	// One that does not answer is asked again before the next full heal.
	askReplicas(ctx, subvol.Joined(), callTimeout, func(ctx context.Context, ref state.BrickRef) (struct{}, error) {
		return struct{}{}, w.peers.RepairFragment(ctx, wire.FragmentRepair{Brick: ref, HalfMade: stalled.Fragments})
	})
}
