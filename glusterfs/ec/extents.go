package ec

import (
	"errors"
	"os"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// maxExtents bounds a fragment's description to a few MiB.
	maxExtents = 100_000
	// stillTime is long enough for any further write to change the time of the last.
	stillTime = time.Second
)

// extents is the parts of a fragment that are not holes, in order.
type extents []wire.Extent

func (e extents) bytes() (n uint64) {
	for _, x := range e {
		n += x[1] - x[0]
	}
	return n
}

func (e extents) end() uint64 {
	if len(e) == 0 {
		return 0
	}
	return e[len(e)-1][1]
}

// shared returns what is in both.
func (e extents) shared(other extents) (both extents) {
	for len(e) > 0 && len(other) > 0 {
		if from, to := max(e[0][0], other[0][0]), min(e[0][1], other[0][1]); from < to {
			both = append(both, wire.Extent{from, to})
		}
		if e[0][1] < other[0][1] {
			e = e[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// holes returns the rest of a fragment of the given length.
func (e extents) holes(length uint64) (rest extents) {
	var from uint64
	for _, x := range append(e[:len(e):len(e)], wire.Extent{length, length}) {
		if from < x[0] {
			rest = append(rest, wire.Extent{from, x[0]})
		}
		from = x[1]
	}
	return rest
}

// ReadExtents is ReadFragment with the parts that are not holes, unless they are too many.
// It reads them under lock, which is to run its argument under GlusterFS's lock on the file.
func ReadExtents(brick string, gfid uuid.UUID, lock func(func() error) error) (f wire.Fragment, err error) {
	if f, err = ondisk.ReadFragment(brick, gfid, time.Now()); err != nil || !f.Present {
		return f, err
	}
	file, err := os.OpenFile(ondisk.HandlePath(brick, gfid), os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return f, err
	}
	defer file.Close()
	// Space that is allocated and unwritten counts as data while its zeros are cached.
	// Most of that work is done before clients have to wait for it.
	uncache := func() error { return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)) }
	if err := uncache(); err != nil {
		return f, err
	}
	err = lock(func() (err error) {
		now := time.Now()
		if f, err = ondisk.ReadFragment(brick, gfid, now); err != nil {
			return err
		}
		if err := uncache(); err != nil {
			return err
		}
		f.Fresh = now.Sub(time.Unix(0, f.Written)).Abs() < stillTime
		f.Extents, err = dataOf(file)
		return err
	})
	return f, err
}

func dataOf(file *os.File) (*[]wire.Extent, error) {
	found := []wire.Extent{}
	for to := int64(0); len(found) <= maxExtents; {
		from, err := file.Seek(to, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return &found, nil
		} else if err != nil {
			return nil, err
		}
		if to, err = file.Seek(from, unix.SEEK_HOLE); err != nil {
			return nil, err
		}
		found = append(found, wire.Extent{uint64(from), uint64(to)})
	}
	return nil, nil
}
