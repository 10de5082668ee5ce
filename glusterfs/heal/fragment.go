package heal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/durable"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	disperseSize = "trusted.ec.size"
	// AsideDir is where, in a brick, Mend keeps the bytes that it takes away.
	AsideDir = ".glusterfs/set-aside"
	// quietTime is how long after its last write a fragment counts as busy.
	quietTime = 10 * time.Second
	// A self-heal daemon opens the file for each of its vain attempts.
	leaseTries, leasePause = 20, 100 * time.Millisecond
)

var (
	errChanged = errors.New("the file has changed meanwhile")
	errOpen    = errors.New("a client has the file open")
)

// ReadFragment describes a disperse brick's part of a file. Anything but a
// regular file has none.
func ReadFragment(brick string, gfid uuid.UUID, now time.Time) (state.Fragment, error) {
	path, err := locate(brick, gfid)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Lstat(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return state.Fragment{}, nil
	} else if err != nil || !info.Mode().IsRegular() {
		return state.Fragment{}, err
	}
	var version, size [16]byte
	for name, value := range map[string][]byte{disperseVersion: version[:], disperseSize: size[:]} {
		if _, err := unix.Lgetxattr(path, name, value); err != nil && !errors.Is(err, unix.ENODATA) {
			return state.Fragment{}, &fs.PathError{Op: "read " + name + " of", Path: path, Err: err}
		}
	}
	number := binary.BigEndian.Uint64
	f := state.Fragment{
		Present: true, Length: uint64(info.Size()), Reach: uint64(info.Size()),
		Written: info.ModTime().UnixNano(), Busy: now.Sub(info.ModTime()).Abs() < quietTime,
		FragmentRecord: state.FragmentRecord{Version: number(version[:]), MetadataVersion: number(version[8:]), Size: number(size[:])},
	}
	if tail, err := os.Lstat(asidePath(brick, gfid, f, f.Length)); err == nil {
		f.Reach += uint64(tail.Size())
	}
	return f, nil
}

func asidePath(brick string, gfid uuid.UUID, f state.Fragment, offset uint64) string {
	return filepath.Join(brick, AsideDir, fmt.Sprintf("%s.%d.from-%d", gfid, f.Written, offset))
}

// Mend carries out m on a brick, which may be running. It refuses a fragment
// that is open or is not the one that was judged. Its work is on disk when it
// returns, and after a crash in it the file is judged as before.
func Mend(ctx context.Context, brick string, m state.Mend) error {
	path, err := locate(brick, m.GFID)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := setAside(brick, file, m); err != nil {
		return fmt.Errorf("set its bytes aside: %w", err)
	}
	if err := exclude(ctx, file); err != nil {
		return err
	}
	if found, err := ReadFragment(brick, m.GFID, time.Now()); err != nil {
		return err
	} else if found != m.Seen {
		return errChanged
	}
	if m.Prepare {
		return nil
	}
	if m.Length < m.Seen.Length {
		// The time of the last write leads to the bytes that were set aside.
		if err := errors.Join(file.Truncate(int64(m.Length)), os.Chtimes(path, time.Time{}, time.Unix(0, m.Seen.Written))); err != nil {
			return err
		}
	}
	if m.Record != m.Seen.FragmentRecord {
		put := binary.BigEndian.AppendUint64
		if err := unix.Lsetxattr(path, disperseVersion, put(put(nil, m.Record.Version), m.Record.MetadataVersion), 0); err != nil {
			return &fs.PathError{Op: "set the version of", Path: path, Err: err}
		}
		if err := unix.Lsetxattr(path, disperseSize, put(nil, m.Record.Size), 0); err != nil {
			return &fs.PathError{Op: "set the size of", Path: path, Err: err}
		}
	}
	return file.Sync()
}

// exclude takes a lease, which the kernel grants only while no one else has the
// file open. Until file is closed, the brick's process waits to open it.
func exclude(ctx context.Context, file *os.File) error {
	for range leaseTries {
		if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); !errors.Is(err, unix.EAGAIN) {
			return os.NewSyscallError("take a lease", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(leasePause):
		}
	}
	return errOpen
}

func setAside(brick string, file *os.File, m state.Mend) error {
	if m.KeepFrom >= m.Seen.Length {
		return nil
	}
	path, length := asidePath(brick, m.GFID, m.Seen, m.KeepFrom), m.Seen.Length-m.KeepFrom
	if _, err := os.Lstat(path); err == nil {
		return flush(filepath.Dir(path))
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(brick, &disk); err != nil {
		return &fs.PathError{Op: "statfs", Path: brick, Err: err}
	} else if length > disk.Bavail*uint64(disk.Bsize)/2 {
		return fmt.Errorf("%d bytes are more than half of the brick's free space", length)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// One name for all, so that crashes leave no more than one behind.
	partial, err := os.OpenFile(filepath.Join(brick, AsideDir, "partial"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Seek(int64(m.KeepFrom), io.SeekStart); err == nil {
		_, err = io.CopyN(partial, file, int64(length))
	}
	if err = errors.Join(err, partial.Sync(), partial.Close(), flush(filepath.Join(brick, ".glusterfs"))); err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return durable.Rename(partial.Name(), path)
}
