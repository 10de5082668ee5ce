// Package heal reads what a brick knows to need healing, straight from its
// directory and without a GlusterFS client. Tool does what takes a client.
//
// A brick lists only what other bricks lack, so a subvolume is healed when the
// backlogs of all its bricks are empty.
package heal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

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
	// Sightings, unless nil, is used and updated for a disperse brick.
	Sightings *Sightings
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
		indices = []string{"dirty", "xattrop"}
	case state.Disperse:
		indices = []string{"xattrop"}
	default:
		return Backlog{}, nil
	}
	base := indicesOf(q.Path)
	if _, err := os.Stat(base); err != nil {
		return Backlog{}, fmt.Errorf("read the heal backlog: %w", err)
	}

	t := tally{Query: q, waiting: map[uuid.UUID]bool{}, blames: map[string]bool{}, blamed: map[uuid.UUID]wire.Marks{}}
	t.before, t.dirty = q.Sightings.of(q.Path), dirtyFiles{}
	for _, index := range indices {
		if err := EachIndexed(ctx, filepath.Join(base, index), t.wantsMore, t.add); err != nil {
			return Backlog{}, fmt.Errorf("read the heal backlog: %w", err)
		}
	}
	marks, err := sample(q.Path, t.blamed)
	if err != nil {
		return Backlog{}, fmt.Errorf("read the heal backlog: %w", err)
	}
	backlog := Backlog{Entries: len(t.waiting), Blames: slices.Sorted(maps.Keys(t.blames)), Marks: marks}
	if q.Kind == state.Disperse {
		q.Sightings.keep(q.Path, t.dirty)
		backlog.Fragments = slices.SortedFunc(maps.Keys(t.waiting), CompareGFIDs)
		backlog.Directories = t.directories || len(t.waiting) >= Limit
		if len(t.changing) > 0 {
			backlog.Changing = PathOf(q.Path, slices.MinFunc(t.changing, CompareGFIDs))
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
	// before is what the last reading sighted.
	before, dirty dirtyFiles
}

func (t *tally) wantsMore() bool { return t.Blame || len(t.waiting) < Limit }

// EachIndexed visits the entries of the index at path, a batch at a time, for as
// long as wanted reports true.
func EachIndexed(ctx context.Context, path string, wanted func() bool, visit func(gfid uuid.UUID) error) error {
	index, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the brick makes each index when it first needs it
	} else if err != nil {
		return err
	}
	defer index.Close()

	for wanted() {
		if err := ctx.Err(); err != nil {
			return err
		}
		names, err := index.Readdirnames(256)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if gfid, isEntry := ParseGFID(name); isEntry {
				if err := visit(gfid); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *tally) add(gfid uuid.UUID) error {
	m, err := ReadMarks(t.Path, gfid)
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
		if t.Now.Sub(m.Listed).Abs() <= SettleTime {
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

// ParseGFID tells entries from the file "xattrop-UUID" that they are links to.
func ParseGFID(name string) (uuid.UUID, bool) {
	gfid, err := uuid.Parse(name)
	return gfid, err == nil
}
