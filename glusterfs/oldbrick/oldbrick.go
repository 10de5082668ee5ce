// Package oldbrick reads what a directory holds of the volume whose brick it was, so
// that a new volume can be checked against it.
package oldbrick

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/stripe"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Read stops once it has sampled this many files, or met this many.
const maxFiles, maxHandles = 32, 2048

// Read adds to r the pending heals of a brick that does not run, and a
// few of its files. It changes nothing.
func Read(ctx context.Context, brick string, r *wire.OldBrick) error {
	blames := map[string]bool{}
	err := ondisk.EachIndexed(ctx, ondisk.XattropPath(brick), func() bool { return true }, func(gfid uuid.UUID) error {
		path, err := ondisk.Locate(brick, gfid)
		var m ondisk.Marks
		if err == nil {
			m, err = ondisk.MarksAt(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		for _, slot := range m.Blames {
			blames[slot] = true
			// Unless a directory has a data count, a heal takes only the names in this list.
			var counts [12]byte
			if _, err := unix.Lgetxattr(path, ondisk.AFRPrefix+slot, counts[:]); err == nil && [4]byte(counts[:]) == [4]byte{} &&
				[4]byte(counts[8:]) != [4]byte{} {
				_, err := os.Lstat(ondisk.EntryChangesPath(brick, gfid))
				r.Unlisted = r.Unlisted || err != nil
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	r.Blames = slices.Sorted(maps.Keys(blames))

	met := 0
	wanted := func() bool { return len(r.Files) < maxFiles && met < maxHandles && ctx.Err() == nil }
	err = ondisk.EachHandle(brick, wanted, func(gfid uuid.UUID) error {
		met++
		return sampleFile(ondisk.HandlePath(brick, gfid), gfid, r)
	})
	// A brick has a handle for its root, unless its .glusterfs was removed.
	r.AllSeen = err == nil && met > 0
	if errors.Is(err, ondisk.ErrUnwanted) {
		return ctx.Err()
	}
	return err
}

func sampleFile(path string, gfid uuid.UUID, r *wire.OldBrick) error {
	info, err := os.Lstat(path)
	// The sticky bit marks what only points to another subvolume's file.
	if err != nil || !info.Mode().IsRegular() || info.Mode()&fs.ModeSticky != 0 {
		return err
	}
	if info.Size() == 0 {
		r.Empty++
		return nil
	}
	f := wire.SampledFile{GFID: gfid}
	var config, size, version [16]byte
	for name, value := range map[string][]byte{ondisk.ECConfig: config[:], ondisk.ECSize: size[:], ondisk.ECVersion: version[:]} {
		if _, err := unix.Lgetxattr(path, name, value); err != nil && !errors.Is(err, unix.ENODATA) {
			return &fs.PathError{Op: "read " + name + " of", Path: path, Err: err}
		}
	}
	f.Bricks, f.Redundancy = int(config[3]), int(config[4])
	f.Size, f.Version = binary.BigEndian.Uint64(size[:]), binary.BigEndian.Uint64(version[:])
	if data := f.Bricks - f.Redundancy; data > 0 && f.Size > 0 {
		file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NOATIME, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		f.First, f.Last = make([]byte, stripe.Chunk), make([]byte, stripe.Chunk)
		if _, err = file.ReadAt(f.First, 0); err == nil {
			_, err = file.ReadAt(f.Last, int64((f.Size-1)/uint64(data*stripe.Chunk))*stripe.Chunk)
		}
		if errors.Is(err, io.EOF) {
			f.First, f.Last = nil, nil // A short fragment proves nothing.
		} else if err != nil {
			return err
		}
	}
	r.Files = append(r.Files, f)
	return nil
}
