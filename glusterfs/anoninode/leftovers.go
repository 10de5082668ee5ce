package anoninode

import (
	"errors"
	"io/fs"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// Leftovers says what heals have removed from a brick's tree, and GlusterFS has
// yet to delete. Until then the files in it have too many links on this brick.
type Leftovers struct {
	// Parked is set for names that the next heal deletes, unless it has a use for them,
	// and for afr.Duplicates that it has yet to make anew.
	Parked bool
	// Landfill is set for directories that the brick itself deletes within seconds.
	Landfill bool
}

// Any reports whether there are leftovers of either kind.
func (l Leftovers) Any() bool { return l.Parked || l.Landfill }

// ReadLeftovers finds those of a brick.
func ReadLeftovers(brick string, volume uuid.UUID) Leftovers {
	return Leftovers{
		Parked:   holdsAny(string(DirOf(brick, volume))) || holdsAny(ondisk.DuplicatesPath(brick)),
		Landfill: holdsAny(ondisk.LandfillPath(brick)),
	}
}

func holdsAny(path string) bool {
	dir, err := ondisk.OpenDirectory(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR)
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}
