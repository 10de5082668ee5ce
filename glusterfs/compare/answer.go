package compare

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// maxMarked bounds the answer on a brick's backlog.
const maxMarked = 50_000

// ReadNames answers a query from a brick's directory.
func ReadNames(ctx context.Context, brick string, q wire.NameQuery) (a wire.NameAnswer, err error) {
	a.Digests, a.Names = make([]wire.DirectoryDigest, len(q.Digests)), make([]wire.Names, len(q.Names))
	for i, dir := range q.Digests {
		if a.Digests[i], err = digestOf(ctx, brick, dir); err != nil {
			return a, err
		}
	}
	if q.Entries.Of > 0 {
		if a.Entries, err = entriesOf(ctx, brick, q.Entries); err != nil {
			return a, err
		}
	}
	if a.IDs, err = idsOf(brick, q.IDs); err != nil {
		return a, err
	}
	for i, gfid := range q.Names {
		if a.Names[i], err = NamesOf(brick, gfid); err != nil {
			return a, err
		}
	}
	if q.Marked {
		if a.Marked, a.Uncounted, err = MarkedEntries(ctx, brick); err != nil {
			return a, err
		}
	}
	if q.Unprotected {
		if a.Unprotected, a.MoreUnprotected, err = unprotectedEntries(ctx, brick, PartSize, unprotectedTimeout); err != nil {
			return a, err
		}
	}
	if err := readNoted(brick, q, &a); err != nil {
		return a, err
	}
	a.Records = Column(q.Records, func(gfid uuid.UUID) *wire.FragmentRecord { return recordOf(brick, gfid) })
	// A brick that has been unmounted does not lack all that.
	_, err = os.Stat(ondisk.HandlePath(brick, ondisk.RootGFID()))
	return a, err
}

// MarkedEntries gives at most maxMarked files, and as many directories. It also
// tells whether some mark is too new for healindex.Read to count.
func MarkedEntries(ctx context.Context, brick string) (marked []wire.Entry, uncounted bool, _ error) {
	count := map[bool]int{}
	err := ondisk.EachMarked(ctx, brick, func(gfid uuid.UUID, m ondisk.Marks) error {
		uncounted = uncounted || m.Open && !m.NeedHeal(time.Time{}, time.Now())
		if isDir := !m.Listed.IsZero(); m.Open && count[isDir] < maxMarked {
			count[isDir]++
			marked = append(marked, wire.Entry{ID: gfid, IsDir: isDir})
		}
		return nil
	})
	return marked, uncounted, err
}

func digestOf(ctx context.Context, brick string, dir uuid.UUID) (d wire.DirectoryDigest, err error) {
	err = ondisk.InDirectory(brick, dir, func(path string) error {
		d.Present = true
		return ondisk.EachEntry(ctx, path, func(string) bool { return true }, func(e wire.Entry) {
			// A sum, because each file system lists in an order of its own.
			hash := sha256.Sum256(append(e.ID[:], e.Base...))
			d.Count, d.Sum = d.Count+1, d.Sum+binary.BigEndian.Uint64(hash[:])
		})
	})
	return d, err
}

func entriesOf(ctx context.Context, brick string, p wire.DirectoryPart) (entries []wire.Entry, err error) {
	inPart := func(base string) bool { return int(crc32.ChecksumIEEE([]byte(base))>>1)%p.Of == p.Part }
	err = ondisk.InDirectory(brick, p.Directory, func(path string) error {
		return ondisk.EachEntry(ctx, path, inPart, func(e wire.Entry) { entries = append(entries, e) })
	})
	return entries, err
}

// recordOf lets no one file end a walk. A client may just have removed it, and
// ec.MarkShort reports one that cannot be read.
func recordOf(brick string, gfid uuid.UUID) (record *wire.FragmentRecord) {
	if f, err := ondisk.ReadFragment(brick, gfid, time.Time{}); err == nil && f.Present {
		return &f.FragmentRecord
	}
	_ = ondisk.InDirectory(brick, gfid, func(path string) error {
		var version [16]byte
		if _, err := unix.Getxattr(path, ondisk.ECVersion, version[:]); err == nil || errors.Is(err, unix.ENODATA) {
			record = &wire.FragmentRecord{Version: binary.BigEndian.Uint64(version[:]), MetadataVersion: binary.BigEndian.Uint64(version[8:])}
		}
		return nil
	})
	return record
}

// NamesOf reads GlusterFS's notes of a file's names, which can be out of date.
// A handle that outlived the last name is no file.
func NamesOf(brick string, gfid uuid.UUID) (names wire.Names, err error) {
	handle := ondisk.HandlePath(brick, gfid)
	var stat unix.Stat_t
	if err := unix.Lstat(handle, &stat); errors.Is(err, unix.ENOENT) {
		return names, nil
	} else if err != nil {
		return names, &fs.PathError{Op: "stat", Path: handle, Err: err}
	}
	if stat.Nlink > 1 {
		attributes, err := ondisk.ListAttributes(handle)
		f, failure := ondisk.ReadFragment(brick, gfid, time.Time{})
		names = wire.Names{Present: true, Known: ondisk.NotedNames(handle, attributes), Version: f.Version, Size: f.Size, Length: f.Length}
		return names, errors.Join(err, failure)
	}
	err = ondisk.InDirectory(brick, gfid, func(path string) error {
		dirty, err := ondisk.Attribute(path, ondisk.ECDirty)
		if err != nil {
			return err
		}
		target, err := os.Readlink(handle)
		parent, base, _ := ondisk.ParseDirectoryHandle(target)
		names = wire.Names{Present: true, IsDir: true, Known: []wire.Name{{Directory: parent, Base: []byte(base)}}}
		if len(dirty) >= 8 {
			names.Dirty = binary.BigEndian.Uint64(dirty)
		}
		return err
	})
	return names, err
}

// idsOf reads names between moves. A file that was seen under both its old and its
// new name would be given both on every brick.
func idsOf(brick string, names []wire.Name) ([]uuid.UUID, error) {
	if len(names) > 1 {
		// A brick that has no indices has no moves either.
		if lock, err := ondisk.LockMoves(brick, unix.LOCK_SH); err == nil {
			defer lock.Close()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	ids := make([]uuid.UUID, len(names))
	for i, name := range names {
		var err error
		if ids[i], err = ondisk.GFIDOf(brick, name); err != nil {
			return nil, err
		}
	}
	return ids, nil
}
