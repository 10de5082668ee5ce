package ondisk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// QuietTime is how long after its last write a fragment counts as busy.
const QuietTime = 10 * time.Second

// ReadFragment describes a disperse brick's part of a file. Anything but a
// regular file has none.
func ReadFragment(brick string, gfid uuid.UUID, now time.Time) (wire.Fragment, error) {
	// Not Locate: a user's symbolic link can pass for a directory's handle, and
	// lead to any file of the host.
	path := HandlePath(brick, gfid)
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		// A brick that has been unmounted does not lack the file.
		_, err := os.Stat(MetaPath(brick))
		return wire.Fragment{}, err
	} else if err != nil || !info.Mode().IsRegular() {
		return wire.Fragment{}, err
	}
	var version, size [16]byte
	for name, value := range map[string][]byte{ECVersion: version[:], ECSize: size[:]} {
		if _, err := unix.Lgetxattr(path, name, value); err != nil && !errors.Is(err, unix.ENODATA) {
			return wire.Fragment{}, &fs.PathError{Op: "read " + name + " of", Path: path, Err: err}
		}
	}
	number := binary.BigEndian.Uint64
	f := wire.Fragment{
		Present: true, Length: uint64(info.Size()), LengthBeforeTruncate: uint64(info.Size()),
		Written: info.ModTime().UnixNano(), Busy: now.Sub(info.ModTime()).Abs() < QuietTime,
		FragmentRecord: wire.FragmentRecord{Version: number(version[:]), MetadataVersion: number(version[8:]), Size: number(size[:])},
	}
	if tail, err := os.Lstat(SetAsidePath(brick, gfid, f, f.Length)); err == nil {
		f.LengthBeforeTruncate += uint64(tail.Size())
	}
	return f, nil
}

// SetAsidePath is where a repair keeps a fragment's bytes from an offset on.
func SetAsidePath(brick string, gfid uuid.UUID, f wire.Fragment, offset uint64) string {
	return filepath.Join(brick, SetAsideDir, fmt.Sprintf("%s.%d.from-%d", gfid, f.Written, offset))
}
