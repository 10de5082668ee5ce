package heal

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

// ReadListing digests the names in a brick's copy of a directory.
func ReadListing(ctx context.Context, brick string, gfid uuid.UUID, parts int) (listing state.Listing, err error) {
	if parts < 1 || parts > listingParts {
		return nil, fmt.Errorf("a listing has 1 to %d parts, not %d", listingParts, parts)
	}
	err = atInode(brick, gfid, func(path string, stat unix.Stat_t) error {
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			return nil
		}
		listing = make(state.Listing, parts)
		return eachName(ctx, path, func(name string, id uuid.UUID) {
			place, entry := sha256.Sum256([]byte(name)), sha256.Sum256(append(id[:], name...))
			// A sum, because each file system lists in an order of its own.
			listing[int(place[0])%parts] += binary.BigEndian.Uint64(entry[:])
		})
	})
	if errors.Is(err, fs.ErrNotExist) {
		// A brick that has been unmounted does not lack the directory.
		_, err = os.Stat(handleOf(brick, uuid.UUID{15: 1}))
		return nil, err
	}
	return listing, err
}

// eachName visits the names in a directory that have an id. The others are the
// brick's own, or are still being made.
func eachName(ctx context.Context, path string, visit func(name string, id uuid.UUID)) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	for ctx.Err() == nil {
		names, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			var id uuid.UUID
			if _, err := unix.Lgetxattr(path+"/"+name, gfidAttribute, id[:]); err == nil {
				visit(name, id)
			} else if !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.ENOENT) {
				return &fs.PathError{Op: "read the id of", Path: name, Err: err}
			}
		}
	}
	return ctx.Err()
}
