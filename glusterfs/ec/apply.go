package ec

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

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/durable"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// asideShare is the part of a brick, one in so many, that ondisk.SetAsideDir may fill.
	asideShare = 10
	// A self-heal daemon opens the file for each of its vain attempts.
	leaseTries, leasePause = 20, 100 * time.Millisecond
)

var (
	errChanged = errors.New("the file has changed meanwhile")
	errOpen    = errors.New("a client has the file open")
)

// Apply carries out m on a brick, which may be running. It refuses a fragment
// that is open or is not the one that was judged. Its work is on disk when it
// returns. After a crash in it the file is judged as before, or else as stuck.
// For a Trim, the file may be open, and the caller must hold GlusterFS's lock on it.
func Apply(ctx context.Context, brick string, m wire.FragmentRepair) error {
	if m.Metadata != "" {
		return applyMetadata(brick, m)
	}
	if err := unchanged(brick, m); err != nil || !m.Seen.Present {
		return err
	}
	path := ondisk.HandlePath(brick, m.GFID)
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	hold := func() error {
		if m.Trim {
			return nil
		}
		if err := exclude(ctx, file); err != nil {
			return err
		}
		return unchanged(brick, m)
	}
	// This comes first, or a file that is in use would be copied at each pause.
	if err := hold(); err != nil {
		return err
	}
	if err := setAside(brick, file, m, hold); err != nil {
		return fmt.Errorf("set its bytes aside: %w", err)
	}
	if m.Prepare {
		return nil
	}
	if m.Length < m.Seen.Length || len(m.Holes) > 0 {
		// The time of the last write leads to the bytes that were set aside.
		if err := errors.Join(cut(file, m), os.Chtimes(path, time.Time{}, time.Unix(0, m.Seen.Written))); err != nil {
			return err
		}
	}
	if m.Trim && m.Record.Version >= SinkBit {
		// A heal that found nothing to do may have taken the file off the backlog.
		if _, err := markFragment(&ondisk.IndexWriter{Brick: brick}, m.GFID); err != nil && !errors.Is(err, unix.ENOSPC) {
			return err
		}
	}
	if m.Record != m.Seen.FragmentRecord {
		put := binary.BigEndian.AppendUint64
		if err := unix.Lsetxattr(path, ondisk.ECVersion, put(put(nil, m.Record.Version), m.Record.MetadataVersion), 0); err != nil {
			return &fs.PathError{Op: "set the version of", Path: path, Err: err}
		}
		if err := unix.Lsetxattr(path, ondisk.ECSize, put(nil, m.Record.Size), 0); err != nil {
			return &fs.PathError{Op: "set the size of", Path: path, Err: err}
		}
	}
	return file.Sync()
}

func cut(file *os.File, m wire.FragmentRepair) error {
	for _, hole := range m.Holes {
		const punch = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
		if err := unix.Fallocate(int(file.Fd()), punch, int64(hole[0]), int64(hole[1]-hole[0])); err != nil {
			return os.NewSyscallError("punch a hole", err)
		}
	}
	return file.Truncate(int64(m.Length))
}

func unchanged(brick string, m wire.FragmentRepair) error {
	found, err := ondisk.ReadFragment(brick, m.GFID, time.Now())
	found.OutOfSpace, found.SameBoot = m.Seen.OutOfSpace, m.Seen.SameBoot
	if m.Trim {
		found.Busy = m.Seen.Busy
	}
	if err == nil && found != m.Seen {
		return errChanged
	}
	return err
}

// exclude takes a lease, which the kernel grants only while no one else has the
// file open. Until file is closed, the brick's process waits to open it.
func exclude(ctx context.Context, file *os.File) error {
	tries := 0
	return retry.Backoff{First: leasePause, Max: leasePause}.Until(ctx, func() (bool, error) {
		if tries == leaseTries {
			return false, errOpen
		}
		tries++
		_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
		if errors.Is(err, unix.EAGAIN) {
			return false, nil
		}
		return true, os.NewSyscallError("take a lease", err)
	})
}

// setAside gives up the lease while it copies, so that no client waits for it.
// The copy counts only if hold, which takes the lease again, then succeeds.
func setAside(brick string, file *os.File, m wire.FragmentRepair, hold func() error) error {
	if m.KeepFrom >= m.Seen.Length {
		return nil
	}
	path, length := ondisk.SetAsidePath(brick, m.GFID, m.Seen, m.KeepFrom), m.Seen.Length-m.KeepFrom
	if earlier, err := os.Lstat(path); err == nil {
		if uint64(earlier.Size()) != length {
			return fmt.Errorf("%s holds other bytes; move it away", path)
		}
		return ondisk.Sync(filepath.Dir(path))
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK); err != nil {
		return os.NewSyscallError("give up a lease", err)
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(brick, &disk); err != nil {
		return &fs.PathError{Op: "statfs", Path: brick, Err: err}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := checkRoom(filepath.Dir(path), length, disk.Bavail*uint64(disk.Bsize), disk.Blocks*uint64(disk.Bsize)); err != nil {
		return err
	}
	// One name for all, so that crashes leave no more than one behind.
	partial, err := os.OpenFile(filepath.Join(brick, ondisk.SetAsideDir, "partial"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Seek(int64(m.KeepFrom), io.SeekStart); err == nil {
		_, err = io.CopyN(partial, file, int64(length))
	}
	if err = errors.Join(err, partial.Sync(), partial.Close(), ondisk.Sync(ondisk.MetaPath(brick))); err == nil {
		err = hold()
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return durable.Rename(partial.Name(), path)
}

// checkRoom keeps the copies in dir from crowding out the volume's own files.
func checkRoom(dir string, length, free, total uint64) error {
	if length > free/2 {
		return fmt.Errorf("%d bytes are more than half of the brick's free space", length)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // an operator may delete one at any time
			length += uint64(info.Size())
		}
	}
	if length > total/asideShare {
		return fmt.Errorf("%s would hold %d bytes, which is over 1/%d of the brick; move older copies away, or grow the volume",
			dir, length, asideShare)
	}
	return nil
}
