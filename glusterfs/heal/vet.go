package heal

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// ErrNameless is for a file that enough bricks hold, but not under one name. A
// rename that half of them have lost leaves such, and a heal removes both names.
var ErrNameless = errors.New("too few bricks have a file under one name, and a heal would remove it")

// checkHealIsSafe fails if the losses would destroy a file that can be saved.
func checkHealIsSafe(ctx context.Context, c Comparison, losses []loss) error {
	k := c.Subvol.DataBricks()
	for batch := range slices.Chunk(losses, NameBatch) {
		answers, err := c.AskAll(ctx, wire.NameQuery{Names: Column(batch, func(l loss) uuid.UUID { return l.id })})
		if err != nil {
			return err
		}
		held, candidates := make([][]wire.Names, len(batch)), make([][]wire.Name, len(batch))
		for i, l := range batch {
			held[i] = Column(answers, func(a wire.NameAnswer) wire.Names { return a.Names[i] })
			candidates[i] = l.candidates(held[i], k)
		}
		leads, err := c.GFIDs(ctx, slices.Concat(candidates...))
		if err != nil {
			return err
		}
		for i, l := range batch {
			if !l.isSafe(held[i], leads[:len(candidates[i])], k) {
				dir := Identify(c.Brick, wire.File{GFID: l.Directory}).Name()
				return fmt.Errorf("%w: %q; give it the same name in each brick's directory", ErrNameless, path.Join(dir, string(l.Base)))
			}
			if leads = leads[len(candidates[i]):]; l.isDir {
				if err := checkContents(ctx, c, l); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkContents is vet for all that a directory holds, which goes with it.
func checkContents(ctx context.Context, c Comparison, dir loss) error {
	digests, err := c.Digests(ctx, []uuid.UUID{dir.id})
	if err != nil {
		return err
	}
	return c.Rows(ctx, dir.id, digests[0], func(rows []EntryRow) error {
		var losses []loss
		for _, d := range rows {
			losses = append(losses, lossesOf(d, func(place int) bool { return dir.on[place] })...)
		}
		return checkHealIsSafe(ctx, c, losses)
	})
}
