package ec

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// maxVersions bounds the answer of Versions.
const maxVersions = 250_000

// Versions reads the versions of a disperse brick's fragments of some files
// or, given none, of all in its backlog. Fragments blame no one, so only their
// versions tell which of them are complete. A missing file's version is empty.
// That of a fragment which has lost bytes is wire.ShortFragment. k is the
// number of data bricks.
//
// It flushes the brick before it answers. A heal gives a fragment its version
// and does not flush its bytes, so until then a power cut could empty a
// fragment that counts as complete.
func Versions(ctx context.Context, brick string, k int, files []uuid.UUID) (map[uuid.UUID]string, error) {
	if len(files) == 0 {
		entries, err := os.ReadDir(ondisk.XattropPath(brick))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if gfid, isEntry := ondisk.ParseGFID(entry.Name()); isEntry {
				files = append(files, gfid)
			}
		}
	}
	if len(files) > maxVersions {
		return nil, fmt.Errorf("more than %d files wait to be healed, which is too many to compare", maxVersions)
	}
	versions := make(map[uuid.UUID]string, len(files))
	for _, gfid := range files {
		version, err := versionOf(brick, k, gfid)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("read the version of %s: %w", gfid, err)
		}
		versions[gfid] = version
	}
	if err := ondisk.Flush(brick); err != nil {
		return nil, fmt.Errorf("flush the brick: %w", err)
	}
	return versions, nil
}

func versionOf(brick string, k int, gfid uuid.UUID) (string, error) {
	value := make([]byte, 16)
	path, err := ondisk.Locate(brick, gfid)
	if err == nil {
		_, err = unix.Lgetxattr(path, ondisk.ECVersion, value)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil && !errors.Is(err, unix.ENODATA):
		return "", err
	}
	f, err := ondisk.ReadFragment(brick, gfid, time.Time{})
	if short(f, k) {
		return wire.ShortFragment, err
	}
	return hex.EncodeToString(value), err
}
