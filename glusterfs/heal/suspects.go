package heal

import (
	"os"
	"syscall"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// healWrite is the most that a heal writes to a fragment at once, by default.
const healWrite = 4 << 20

// Suspect is a fragment that may lack bytes for want of room.
type Suspect struct {
	// Sink is set while it waits for a heal, or a heal is writing it.
	Sink bool
	// Lacks is the room that a heal would take, since that fills every hole.
	Lacks uint64
}

// HealEndsShort reports whether a heal might run out of room in its last write. GlusterFS
// takes a short write for a whole one, so it would pass the fragment with a hole in it.
func (s Suspect) HealEndsShort(room uint64) bool {
	return s.Lacks > room && s.Lacks <= room+2*healWrite
}

// ReadSuspect returns false for a fragment that has every byte that its record covers.
// k is the number of data bricks.
func ReadSuspect(brick string, k int, gfid uuid.UUID) (_ Suspect, is bool, _ error) {
	f, err := ReadFragment(brick, gfid, time.Time{})
	if err != nil || !f.Present {
		return Suspect{}, false, err
	}
	file, err := os.OpenFile(handleOf(brick, gfid), os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return Suspect{}, false, err
	}
	defer file.Close()
	data, err := dataOf(file)
	if err != nil || data == nil {
		return Suspect{}, false, err
	}
	s := Suspect{Sink: f.Version >= sinkBit, Lacks: max(f.Length, stripes{k: k}.lengthFor(f.Size))}
	s.Lacks -= min(s.Lacks, extents(*data).bytes())
	return s, s.Sink || s.Lacks > 0, nil
}

// ChangedSince goes through a brick like MarkShort, for the files that were written,
// healed or marked at or after a time.
func ChangedSince(brick string, since time.Time, wanted func() bool) (files []uuid.UUID, _ error) {
	err := eachHandle(brick, wanted, func(gfid uuid.UUID) error {
		info, err := os.Lstat(handleOf(brick, gfid))
		if err == nil && info.Mode().IsRegular() && !time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()).Before(since) {
			files = append(files, gfid)
		}
		return err
	})
	return files, err
}
