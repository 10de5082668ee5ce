package healindex

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// Gap is a brick's note that it ran out of room, so that its index may lack
// files. Its value is the brick's directory. The note is an attribute that fits in an
// inode which exists, on a directory that GlusterFS does not heal.
type Gap string

// Note makes the note.
func (g Gap) Note() error {
	return unix.Setxattr(ondisk.IndicesPath(string(g)), ondisk.IndexGapAttribute, nil, 0)
}

// Noted reports whether there is a note.
func (g Gap) Noted() bool {
	_, err := unix.Getxattr(ondisk.IndicesPath(string(g)), ondisk.IndexGapAttribute, nil)
	return err == nil
}

// Clear drops the note, once Reindex has succeeded.
func (g Gap) Clear() error {
	if err := unix.Removexattr(ondisk.IndicesPath(string(g)), ondisk.IndexGapAttribute); !errors.Is(err, unix.ENODATA) {
		return err
	}
	return nil
}
