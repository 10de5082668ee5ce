package heal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The heal of a replica does not unlink a stale name whose file lives on. It parks
// it, by a rename to PARKING/GFID, so that a renamed file or directory need not be
// copied. But a rename between two links of one file succeeds and does nothing. So
// while one link is parked, the heal leaves each further stale one in place and
// clears the marks, and the next lookup makes that name again on every brick.
//
// A file that has another name need not be parked, so the pool unlinks it at once.

// Parking is the directory in which heals park the stale names of a replica.
type Parking string

// ParkingOf names that of a brick. GlusterFS makes it at the first heal.
func ParkingOf(brick string, volume uuid.UUID) Parking {
	return Parking(filepath.Join(brick, parkingDir+"-"+volume.String()))
}

// IsParked reports whether a name of a file is the one that it has while it is parked.
func IsParked(name wire.Name, file uuid.UUID) bool { return string(name.Base) == file.String() }

func (p Parking) Brick() string { return filepath.Dir(string(p)) }

func ReadDirectory(path string) ([]fs.DirEntry, error) {
	dir, err := OpenDirectory(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// OpenDirectory opens no link or pipe that a client has made under the name.
func OpenDirectory(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}

// releaseAll is release for all that is parked.
func (p Parking) releaseAll() error {
	entries, err := ReadDirectory(string(p))
	for _, entry := range entries {
		err = errors.Join(err, p.release(entry.Name()))
	}
	return err
}

// release unlinks a parked file if it has another name.
func (p Parking) release(name string) error {
	gfid, isEntry := ParseGFID(name)
	parked, handle := filepath.Join(string(p), name), handleOf(p.Brick(), gfid)
	// Its handle is a link too.
	var stat unix.Stat_t
	if !isEntry || unix.Lstat(parked, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR || stat.Nlink <= 2 {
		return nil
	}
	if err := unix.Unlink(parked); errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return fmt.Errorf("unlink %s: %w", parked, err)
	}
	if unix.Lstat(handle, &stat) == nil && stat.Nlink == 1 {
		// The other name went meanwhile, and the brick would never free a bare handle.
		return os.Link(handle, parked)
	}
	forgetParking(handle, name)
	return nil
}

// forgetParking drops the brick's note of a parked name. One that stays does no
// harm, because no reader takes such notes for proof.
func forgetParking(handle, name string) {
	attributes, _ := ListAttributes(handle)
	for _, attribute := range attributes {
		if noted := NotedNames(handle, []string{attribute}); len(noted) == 1 && string(noted[0].Base) == name {
			_ = unix.Lremovexattr(handle, attribute)
		}
	}
}

// Leftovers says what heals have removed from a brick's tree, and GlusterFS has
// yet to delete. Until then the files in it have too many links on this brick.
type Leftovers struct {
	// Parked is set for names that the next heal deletes, unless it has a use for them,
	// and for Twins that it has yet to make anew.
	Parked bool
	// Landfill is set for directories that the brick itself deletes within seconds.
	Landfill bool
}

// Any reports whether there are leftovers of either kind.
func (l Leftovers) Any() bool { return l.Parked || l.Landfill }

// ReadLeftovers finds those of a brick.
func ReadLeftovers(brick string, volume uuid.UUID) Leftovers {
	return Leftovers{
		Parked:   holdsAny(string(ParkingOf(brick, volume))) || holdsAny(twinsOf(brick)),
		Landfill: holdsAny(filepath.Join(brick, ".glusterfs", "landfill")),
	}
}

func holdsAny(path string) bool {
	dir, err := OpenDirectory(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR)
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}
