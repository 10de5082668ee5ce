package ecdir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// ErrNameless is for a file that enough bricks hold, but not under one name. A
// rename that half of them have lost leaves such, and a heal removes both names.
var ErrNameless = errors.New("too few bricks have a file under one name, and a heal would remove it")

// checkHealIsSafe fails if the losses would destroy a file that can be saved.
func checkHealIsSafe(ctx context.Context, c compare.Comparison, losses []loss) error {
	k := c.Subvol.DataBricks()
	for batch := range slices.Chunk(losses, compare.NameBatch) {
		answers, err := c.AskAll(ctx, wire.NameQuery{Names: compare.Column(batch, func(l loss) uuid.UUID { return l.id })})
		if err != nil {
			return err
		}
		held, candidates := make([][]wire.Names, len(batch)), make([][]wire.Name, len(batch))
		for i, l := range batch {
			held[i] = compare.Column(answers, func(a wire.NameAnswer) wire.Names { return a.Names[i] })
			candidates[i] = l.candidates(held[i], k)
		}
		leads, err := c.GFIDs(ctx, slices.Concat(candidates...))
		if err != nil {
			return err
		}
		for i, l := range batch {
			if !l.isSafe(held[i], leads[:len(candidates[i])], k) {
				dir := ondisk.Identify(c.Brick, wire.File{GFID: l.Directory}).Name()
				return fmt.Errorf("%w: %q; give it the same name in each brick's directory", ErrNameless, path.Join(dir, string(l.Base)))
			}
			leads = leads[len(candidates[i]):]
			if l.isDir {
				if err := checkContents(ctx, c, l); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkContents is checkHealIsSafe for all that a directory holds, which goes with it.
func checkContents(ctx context.Context, c compare.Comparison, dir loss) error {
	digests, err := c.Digests(ctx, []uuid.UUID{dir.id})
	if err != nil {
		return err
	}
	return c.Rows(ctx, dir.id, digests[0], func(rows []compare.EntryRow) error {
		var losses []loss
		for _, d := range rows {
			losses = append(losses, lossesOf(d, func(place int) bool { return dir.on[place] })...)
		}
		return checkHealIsSafe(ctx, c, losses)
	})
}

// loss is a name that a heal takes from a file or directory on some bricks.
type loss struct {
	wire.Name
	id    uuid.UUID
	isDir bool
	// on is in the order of the slots.
	on []bool
}

// lossesOf lists what goes if the name is taken from the chosen bricks.
func lossesOf(d compare.EntryRow, chosen func(place int) bool) (found []loss) {
	for place, id := range d.GFIDs {
		if id == uuid.Nil || !chosen(place) {
			continue
		}
		i := slices.IndexFunc(found, func(l loss) bool { return l.id == id })
		if i < 0 {
			i, found = len(found), append(found, loss{Name: d.Name, id: id, isDir: slices.Contains(d.Dirs, id), on: make([]bool, len(d.GFIDs))})
		}
		found[i].on[place] = true
	}
	return found
}

// outvotedIn lists what a heal takes: it judges each name by itself, and removes
// one that fewer than k bricks have.
func outvotedIn(d compare.EntryRow, k int) []loss {
	return lossesOf(d, func(place int) bool { return quorum.Votes(d.GFIDs, d.GFIDs[place]) < k })
}

// candidates lists the names under which a file may live on, given what each
// brick knows of it. There is none if too few hold it for it to be saved.
func (l loss) candidates(bricks []wire.Names, k int) []wire.Name {
	names, holders := []wire.Name{l.Name}, 0
	for _, b := range bricks {
		if b.Present {
			holders++
		}
		for _, name := range b.Known {
			if !slices.ContainsFunc(names, func(n wire.Name) bool { return n.Directory == name.Directory && bytes.Equal(n.Base, name.Base) }) {
				names = append(names, name)
			}
		}
	}
	if holders < k {
		return nil
	}
	return names
}

// isSafe reports whether k other bricks have the file under one name, with
// fragments that agree. leads has, for each candidate, where it leads on each brick.
func (l loss) isSafe(bricks []wire.Names, leads [][]uuid.UUID, k int) bool {
	return len(leads) == 0 || slices.ContainsFunc(leads, func(ids []uuid.UUID) bool {
		var fragments [][3]uint64
		for place, b := range bricks {
			if ids[place] == l.id && !l.on[place] {
				fragments = append(fragments, [3]uint64{b.Version, b.Size, b.Length})
			}
		}
		_, agreed := quorum.Agreed(fragments, k)
		return agreed
	})
}
