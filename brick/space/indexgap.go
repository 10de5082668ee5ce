package space

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// gapState follows a brick that has run out of room, until its index is whole again.
type gapState struct {
	open bool
	// noted is set once the brick holds the note.
	noted bool
	// walk gives the outcome of the walk that is under way, and is nil if there is none.
	walk chan error
	// ranOutAgain is set if the brick has run out again since that walk began.
	ranOutAgain bool
	// began is when the last walk did, and retry when the next may.
	began, retry time.Time
}

// noteGap comes before any room is made, which would hide the cause.
func (w *roomWatch) noteGap() error {
	if !w.space.exhausted() || !w.subvol.Redundant() {
		return nil
	}
	if !w.gap.open {
		w.log().Warn("the brick has run out of room; its heal index is checked once it has some")
	}
	w.gap.open, w.gap.ranOutAgain = true, true
	if w.gap.noted {
		return nil
	}
	w.indexGaps.Set(w.brick.ID, true)
	if err := healindex.Gap(w.brick.Path).Note(); err != nil {
		return fmt.Errorf("note that the heal index may lack files: %w", err)
	}
	w.gap.noted = true
	return nil
}

// closeGap begins the walk that puts files back into the index, or takes up its outcome.
func (w *roomWatch) closeGap(ctx context.Context, now time.Time) {
	if w.gap.walk == nil {
		if w.gap.open && !w.space.exhausted() && now.After(w.gap.retry) {
			walk, b, kind := make(chan error, 1), w.brick, w.subvol.Kind
			w.gap.walk, w.gap.ranOutAgain, w.gap.began = walk, false, now
			log := w.log()
			w.walks.Go(func() {
				wanted := func() bool { return ctx.Err() == nil && w.local.Table.Get(b.ID).Online() }
				restoreErr := restoreHandles(ctx, b.Path, wanted, log)
				_, err := healindex.Reindex(b.Path, kind, wanted)
				walk <- cmp.Or(restoreErr, err)
			})
		}
		return
	}
	var err error
	select {
	case err = <-w.gap.walk:
		w.gap.walk = nil
	default:
		return
	}
	w.heals.HealNow(w.brick.ID)
	if err == nil && !w.gap.ranOutAgain {
		err = healindex.Gap(w.brick.Path).Clear()
		if err == nil {
			w.gap = gapState{}
			w.indexGaps.Set(w.brick.ID, false)
		}
	}
	if err != nil && !errors.Is(err, ondisk.ErrUnwanted) {
		w.gap.retry = now.Add(roomRetry + 10*now.Sub(w.gap.began))
		w.log().WithError(err).Warn("cannot put the brick's files back into its heal index; trying again")
	}
}
