package dht

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// The mds attribute is on a directory in the one subvolume whose copy of its owner and
// mode counts. GlusterFS 10 sets none while a volume has one subvolume. After an
// expansion, a client's second lookup of a directory that has none sets its owner
// and its mode to 0, on every brick.
//
// So the mounts of such a volume set it on each directory as they make it. They can
// only be made to write a value that is too long: that prevents the harm, but
// with several subvolumes the directory's attributes cannot be changed.

// SetMDS gives every directory the attribute at the right length. It walks as Spread
// does, but root is that of a mount of the first subvolume alone.
func SetMDS(root *os.File, after string, progress func(done string) error) error {
	var top unix.Stat_t
	if err := unix.Fstat(int(root.Fd()), &top); err != nil {
		return err
	}
	w := walker{list: subdirectories, progress: progress, visit: func(dir *os.File) error {
		// The root goes without.
		var this unix.Stat_t
		if err := unix.Fstat(int(dir.Fd()), &this); err != nil || this.Ino == top.Ino {
			return err
		}
		// It counts the changes of attributes that some subvolume has missed.
		var count [4]byte
		size, err := unix.Fgetxattr(int(dir.Fd()), ondisk.MDSAttribute, nil)
		if (err == nil && size != len(count)) || errors.Is(err, unix.ENODATA) {
			err = unix.Fsetxattr(int(dir.Fd()), ondisk.MDSAttribute, count[:], 0)
		}
		return err
	}}
	return w.walk(root, after)
}
