package scrub

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/space"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// suspectPause is the least pause between two looks at a brick's suspects.
	suspectPause = time.Second
	// repairBatch is how many suspects are compared within callTimeout.
	repairBatch = 64
)

// suspects follows the files that changed on a disperse brick since it ran out of room.
// The backlog will not do: a heal drops from it a file whose fragments differ only in
// their holes, and can itself leave such a hole.
type suspects struct {
	// due is set until all are known to be whole or in the backlog.
	due bool
	// walked is when the last walk through the brick began.
	walked time.Time
	files  []uuid.UUID
}

// fullBricks keeps a disperse brick that runs out of room from spoiling files.
type fullBricks struct {
	env
	writes    *partialWrites
	shortages space.ShortageNotes
	// bricks has those whose suspects are to be looked at.
	bricks    *status.Controller
	suspected *status.Notes[suspects]
	// holds is nil for a brick unless it lacks room for a heal's write. Only the index watch uses the maps.
	holds *status.Notes[holdEnds]
}

func newFullBricks(e env, writes *partialWrites, shortages space.ShortageNotes) *fullBricks {
	f := &fullBricks{env: e, writes: writes, shortages: shortages}
	f.suspected, f.holds = status.NewNotes[suspects](e.local.Table), status.NewNotes[holdEnds](e.local.Table)
	f.bricks = e.local.NewController("full-bricks", f.checkSuspects)
	return f
}

// checkSuspects has a brick's suspects compared with their other fragments, until each
// has been healed or found like those.
func (f *fullBricks) checkSuspects(ctx context.Context, id uuid.UUID) time.Duration {
	began, snap, s := time.Now(), f.local.Store.Snapshot(), f.suspected.Get(id)
	b, _ := snap.Brick(f.local.Ref(id))
	_, subvol, placed := status.PlaceOf(snap, b)
	since, short := f.shortages.Read(id).After(s.walked)
	if !short && !s.due || f.local.Table.Get(id).Process == nil {
		return 0
	} else if !placed {
		return suspectPause // The records may have yet to be read.
	}
	var err error
	if short {
		var found []uuid.UUID
		found, err = ec.ChangedSince(b.Path, since, func() bool { return ctx.Err() == nil && f.local.Table.Get(id).Online() })
		if err == nil {
			s.walked = began
		}
		s.files = slices.Concat(s.files, found)
		slices.SortFunc(s.files, func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
		s.files = slices.Compact(s.files)
	}
	pause := suspectPause + 10*time.Since(began)
	left, failure := f.compareSuspects(ctx, b, subvol, s.files, pause)
	if err = errors.Join(err, failure); err != nil {
		f.local.Log.WithField("brick", id).WithError(err).Debug("the files that met a full brick cannot be compared yet")
	}
	s.files, s.due = left, len(left) > 0 || err != nil
	if f.local.Table.Get(id).Process != nil {
		f.suspected.Set(id, s)
	}
	return pause
}

// compareSuspects returns the files that need another look after the pause.
func (f *fullBricks) compareSuspects(
	ctx context.Context, b state.Brick, subvol state.Subvol, files []uuid.UUID, pause time.Duration,
) (left []uuid.UUID, failure error) {
	failure = f.holdSuspects(ctx, b, subvol, files, 5*pause)
	var unsure []uuid.UUID
	for _, gfid := range files {
		s, is, err := ec.ReadSuspect(b.Path, subvol.DataBricks(), gfid)
		if s.Sink || err != nil && !errors.Is(err, fs.ErrNotExist) {
			left = append(left, gfid)
		} else if is {
			unsure = append(unsure, gfid)
		}
	}
	for some := range slices.Chunk(unsure, repairBatch) {
		_, again, err := f.writes.repairWith(ctx, ec.RepairSuspects, b.ID, some, false)
		if err != nil {
			again, failure = some, err
		}
		left = append(left, again...)
	}
	if len(left) > 0 {
		f.heals.WakeIdle(b.ID)
	}
	return left, failure
}
