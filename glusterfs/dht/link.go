package dht

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

// A file that lies elsewhere than its name hashes to needs a link file there. If it
// has none, and its new name hashes to the same subvolume, a rename fails there
// unnoticed: the file that it was to replace stays, under the same name. A mount
// makes the link file only at its first lookup of a name, and not even then if it
// has listed the directory.
//
// Link files must wait until every mount has the new layouts. One that has an old
// one leaves the link file behind when it replaces the file, and every other mount
// then gets ESTALE for that name.

const (
	// parallelLookups is the number of lookups at a time.
	parallelLookups = 8
	linkBatch       = 1024
)

// Link walks as Spread does, and looks up every name, which makes its link file. The
// mount must be new, and must list directories without their files' attributes.
func Link(root *os.File, v state.Volume, after string, progress func(done string) error) error {
	return inReach(root, func() error { return reachesAll(root, v) }, after, lookUpAll, progress)
}

func lookUpAll(dir *os.File) error {
	if _, err := dir.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var lookups errgroup.Group
	lookups.SetLimit(parallelLookups)
	for {
		names, err := dir.Readdirnames(linkBatch)
		if errors.Is(err, io.EOF) {
			return lookups.Wait()
		} else if err != nil {
			return errors.Join(err, lookups.Wait())
		}
		for _, name := range names {
			lookups.Go(func() error { return lookUp(dir, name) })
		}
	}
}

// lookUp passes over a name that has gone, or is in split-brain, which no wait mends.
func lookUp(dir *os.File, name string) error {
	var stat unix.Stat_t
	err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil || absent(err) || errors.Is(err, unix.EIO) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return fmt.Errorf("look up %q: %w", name, err)
}
