package healindex

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// Indexed returns those of the files that are in a replica's xattrop index.
func Indexed(brick string, files []uuid.UUID) ([]uuid.UUID, error) {
	var indexed []uuid.UUID
	for _, gfid := range files {
		if _, err := os.Lstat(filepath.Join(ondisk.XattropPath(brick), gfid.String())); err == nil {
			indexed = append(indexed, gfid)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	// A brick that has been unmounted does not lack them all.
	_, err := os.Stat(filepath.Dir(ondisk.XattropPath(brick)))
	return indexed, err
}

// HasIndexed reports whether a replica's xattrop index has any entry.
func HasIndexed(ctx context.Context, brick string) (found bool, err error) {
	err = ondisk.EachIndexed(ctx, ondisk.XattropPath(brick), func() bool { return !found }, func(uuid.UUID) error {
		found = true
		return nil
	})
	return found, err
}
