package heal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// A replica can lose a name while it blames nobody, and become the directory's
// source later. An fsync on it would have saved the name, so a synced file that it
// lost blames it, and is in the others' backlogs. The names on the way to such a
// file are exposed until a heal has reached it.

var errMoreExposed = fmt.Errorf("a backlog has over %d names to compare", partSize)

// GuardBacklogs has each replica, running or not, blamed for the directories in
// which it lacks an exposed name that most bricks have. GlusterFS heals only while
// all bricks run, so the last to start does this in time for the others. It does
// nothing if too few answer. It returns those directories, and the first error
// that it went past.
func (r Return) GuardBacklogs(ctx context.Context) (guarded []uuid.UUID, failure error) {
	if _, err := os.Lstat(handleOf(r.Brick, uuid.UUID{15: 1})); err != nil {
		return nil, nil //nolint:nilerr // A brick that has never served has no names to compare.
	}
	c := r.comparison(ctx)
	if !r.most(len(c.Subvol.Slots) - 1) {
		return nil, nil
	}
	answers, err := c.askAll(ctx, state.NameQuery{Exposed: true})
	if err != nil {
		return nil, err
	}
	var names []state.Name
	for _, a := range answers {
		if names = append(names, a.Exposed...); a.MoreExposed {
			failure = errMoreExposed
		}
	}
	leads, err := c.leads(ctx, names)
	if err != nil {
		return nil, err
	}
	for _, b := range r.blamesFor(c.Subvol.Slots, names, leads) {
		if b.Brick == r.Slot.BrickRef {
			err = BlameNames(r.Brick, b)
		} else {
			err = r.Blame(ctx, b)
		}
		if failure = cmp.Or(failure, err); err == nil && !slices.Contains(guarded, b.Directory) {
			guarded = append(guarded, b.Directory)
		}
	}
	return guarded, failure
}

// blamesFor takes where each name leads on each slot, and lists each blame once.
func (r Return) blamesFor(slots []state.Slot, names []state.Name, leads [][]uuid.UUID) (blames []state.Blame) {
	listed := map[state.Blame]bool{}
	for i, name := range names {
		for lacking, slot := range slots {
			for _, holder := range r.outvoting(leads[i], lacking) {
				if b := (state.Blame{Brick: slots[holder].BrickRef, Directory: name.Directory, Slot: slot.Name}); !listed[b] {
					listed[b], blames = true, append(blames, b)
				}
			}
		}
	}
	return blames
}

// exposedNames lists up to limit of a replica's exposed names.
func exposedNames(ctx context.Context, brick string, limit int) (names []state.Name, more bool, _ error) {
	type step struct {
		directory uuid.UUID
		slot      string
	}
	climbed := map[step]bool{}
	var climb func(gfid uuid.UUID, slot string)
	climb = func(gfid uuid.UUID, slot string) {
		for _, name := range namesLeadingTo(brick, gfid) {
			if !knownMissed(brick, name, slot) {
				names = append(names, name)
			}
			if up := (step{name.Directory, slot}); !climbed[up] {
				climbed[up] = true
				climb(name.Directory, slot)
			}
		}
	}
	err := eachAccusation(ctx, brick, func(gfid uuid.UUID, m marks) error {
		for _, slot := range m.blames {
			climb(gfid, slot)
		}
		if len(names) > limit {
			return errMoreExposed
		}
		return nil
	})
	if errors.Is(err, errMoreExposed) {
		return names[:limit], true, nil
	}
	return names, false, err
}

// namesLeadingTo has none for the root, or for what has just been removed.
func namesLeadingTo(brick string, gfid uuid.UUID) []state.Name {
	handle := handleOf(brick, gfid)
	attributes, _ := listAttributes(handle)
	if names := notedNames(handle, attributes); len(names) > 0 {
		return names
	}
	target, _ := os.Readlink(handle)
	if parent, base, ok := parseDirectoryHandle(target); ok {
		return []state.Name{{Directory: parent, Base: []byte(base)}}
	}
	return nil
}

// knownMissed reports whether the directory blames the slot and lists the name for
// its heal. Further blame would only make that heal go through all its names.
func knownMissed(brick string, name state.Name, slot string) bool {
	if _, err := os.Lstat(filepath.Join(brick, ".glusterfs", "indices", "entry-changes", name.Directory.String(), string(name.Base))); err != nil {
		return false
	}
	m, err := readMarks(brick, name.Directory)
	return err == nil && slices.Contains(m.blames, slot)
}
