package compare

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// unprotectedTimeout is how long a brick reads its backlog, while a start waits.
const unprotectedTimeout = 3 * time.Second

// ErrLongBacklog says that a brick has listed only some of its unprotected names: those
// that lead to the entries of its backlog, and that no blame of their directory covers.
var ErrLongBacklog = errors.New("a backlog is too long to compare all its names")

// unprotectedEntries lists a replica's unprotected names, each after those above it. It stops
// at the limit, or when the time is up, and then reports that there are more.
func unprotectedEntries(ctx context.Context, brick string, limit int, timeout time.Duration) (names []wire.Name, more bool, _ error) {
	e := unprotectedScan{brick: brick, ancestors: map[ancestor]*ancestorMarks{}}
	end := time.Now().Add(timeout)
	err := ondisk.EachMarked(ctx, brick, func(gfid uuid.UUID, m ondisk.Marks) error {
		for _, slot := range m.Blames {
			e.add(gfid, slot)
		}
		if len(e.found.Names) > limit || time.Now().After(end) {
			return ErrLongBacklog
		}
		return nil
	})
	if errors.Is(err, ErrLongBacklog) {
		return e.found.Names[:min(limit, len(e.found.Names))], true, nil
	}
	return e.found.Names, false, err
}

// unprotectedScan is the state of one reading of a backlog.
type unprotectedScan struct {
	brick     string
	found     NameList
	ancestors map[ancestor]*ancestorMarks
}

// ancestor is a directory above something that blames a slot.
type ancestor struct {
	directory uuid.UUID
	slot      string
}

type ancestorMarks struct {
	// parked is set for the directory of anonymous inodes and all below it.
	parked bool
	// behind is set if the directory blames the slot for names.
	behind bool
}

// add lists the names that lead to a file or directory, and reports whether it is parked.
func (e *unprotectedScan) add(gfid uuid.UUID, slot string) (parked bool) {
	for _, name := range namesLeadingTo(e.brick, gfid) {
		above := e.above(ancestor{name.Directory, slot})
		parked = above.parked || (name.Directory == ondisk.RootGFID() && bytes.HasPrefix(name.Base, []byte(ondisk.AnonymousPrefix)))
		// More blame for a name that is to be healed would only make that heal read the whole directory.
		if known := above.behind && listedForHeal(e.brick, name); !parked && !known {
			e.found.Add(name)
		}
	}
	return parked
}

func (e *unprotectedScan) above(w ancestor) *ancestorMarks {
	if e.ancestors[w] == nil {
		m, _ := ondisk.ReadMarks(e.brick, w.directory)
		found := &ancestorMarks{behind: slices.Contains(m.Kinds.Entries, w.slot)}
		e.ancestors[w] = found // first, so that handles which form a ring end the climb
		found.parked = e.add(w.directory, w.slot)
	}
	return e.ancestors[w]
}

// namesLeadingTo has none for the root, or for what has just been removed.
func namesLeadingTo(brick string, gfid uuid.UUID) []wire.Name {
	handle := ondisk.HandlePath(brick, gfid)
	attributes, _ := ondisk.ListAttributes(handle)
	if names := ondisk.NotedNames(handle, attributes); len(names) > 0 {
		return names
	}
	target, _ := os.Readlink(handle)
	if parent, base, ok := ondisk.ParseDirectoryHandle(target); ok {
		return []wire.Name{{Directory: parent, Base: []byte(base)}}
	}
	return nil
}

// listedForHeal reports whether a change of the name is known to have missed some slot.
func listedForHeal(brick string, name wire.Name) bool {
	_, err := os.Lstat(filepath.Join(ondisk.EntryChangesPath(brick, name.Directory), string(name.Base)))
	return err == nil
}
