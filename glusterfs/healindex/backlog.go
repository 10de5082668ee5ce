// Package healindex reads and completes a brick's heal indices, straight from its
// directory and without a GlusterFS client.
//
// A brick lists only what other bricks lack, so a subvolume is healed when the
// backlogs of all its bricks are empty.
package healindex

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Limit is the count at which Read stops.
const Limit = 1000

// Query says which brick to read, and how.
type Query struct {
	// Path is the brick's directory. Its file system must be mounted.
	Path string
	// Kind is the kind of the brick's subvolume.
	Kind state.SubvolKind
	// Started is when the brick's process started, or zero if that is unknown.
	// A write left open before then can never finish.
	Started time.Time
	Now     time.Time
	// Blame asks for Backlog.Blames, which takes reading the whole backlog.
	Blame bool
	// History, unless nil, is used and updated for a disperse brick.
	History *History
}

// Backlog is what waits to be healed.
type Backlog struct {
	// Entries counts files and directories, up to Limit.
	Entries int
	// Blames names, in order, the slots that lack some of them. Only replicas
	// record that: a disperse brick blames no one.
	Blames []string
	// Marks describes a few of the entries that blame a slot.
	Marks []wire.Marks
	// Fragments has the ids of the entries that a disperse brick counted.
	Fragments []uuid.UUID
	// Changing is the path of one of those that is a directory in which names
	// still come and go, or nil. A heal goes through all its names, and
	// leaves it behind by the changes made meanwhile.
	Changing []byte
	// Directories is set if a disperse brick's entries include a directory, or
	// are too many to tell.
	Directories bool
}

// Read finds a brick's backlog.
//
// A write in progress marks its file just as one that was cut short does. Such
// a file counts once it has lain untouched for 3 s, so for that long after a
// write that failed the count can be short.
func Read(ctx context.Context, q Query) (Backlog, error) {
	var indices []string
	switch q.Kind {
	case state.Replicate:
		// The third index, entry-changes, only details directories of these.
		// A failed write moves from the first to the second, so this order
		// cannot miss it.
		indices = []string{ondisk.DirtyIndex, ondisk.XattropIndex}
	case state.Disperse:
		indices = []string{ondisk.XattropIndex}
	default:
		return Backlog{}, nil
	}
	base := ondisk.IndicesPath(q.Path)
	if _, err := os.Stat(base); err != nil {
		return Backlog{}, fmt.Errorf("read the heal backlog: %w", err)
	}

	t := tally{Query: q, waiting: map[uuid.UUID]bool{}, blames: map[string]bool{}, blamed: map[uuid.UUID]wire.Marks{}}
	t.before, t.dirty = q.History.of(q.Path), dirtyFiles{}
	for _, index := range indices {
		if err := ondisk.EachIndexed(ctx, filepath.Join(base, index), t.wantsMore, t.add); err != nil {
			return Backlog{}, fmt.Errorf("read the heal backlog: %w", err)
		}
	}
	marks, err := sample(q.Path, t.blamed)
	if err != nil {
		return Backlog{}, fmt.Errorf("read the heal backlog: %w", err)
	}
	backlog := Backlog{Entries: len(t.waiting), Blames: slices.Sorted(maps.Keys(t.blames)), Marks: marks}
	if q.Kind == state.Disperse {
		q.History.keep(q.Path, t.dirty)
		backlog.Fragments = slices.SortedFunc(maps.Keys(t.waiting), ondisk.CompareGFIDs)
		backlog.Directories = t.directories || len(t.waiting) >= Limit
		if len(t.changing) > 0 {
			backlog.Changing = ondisk.PathOf(q.Path, slices.MinFunc(t.changing, ondisk.CompareGFIDs))
		}
	}
	return backlog, nil
}

type tally struct {
	Query
	waiting map[uuid.UUID]bool
	blames  map[string]bool
	// blamed holds those of waiting that blame a slot.
	blamed map[uuid.UUID]wire.Marks
	// changing holds those of waiting that are directories in use.
	changing []uuid.UUID
	// directories is set if waiting holds any.
	directories bool
	// before is what the last reading found dirty, and dirty what this one has.
	before, dirty dirtyFiles
}

func (t *tally) wantsMore() bool { return t.Blame || len(t.waiting) < Limit }

func (t *tally) add(gfid uuid.UUID) error {
	m, err := ondisk.ReadMarks(t.Path, gfid)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the file is gone, and the entry will be swept up
	} else if err != nil {
		return err
	}
	t.date(gfid, &m)
	if m.NeedHeal(t.Started, t.Now) && len(t.waiting) < Limit {
		t.waiting[gfid] = true
		t.directories = t.directories || !m.Listed.IsZero()
		if len(m.Blames) > 0 {
			t.blamed[gfid] = m.Kinds
		}
		if t.Now.Sub(m.Listed).Abs() <= ondisk.DirtyGrace {
			t.changing = append(t.changing, gfid)
		}
	}
	if t.Blame {
		for _, slot := range m.Blames {
			t.blames[slot] = true
		}
	}
	return nil
}
