// Package files is the fault runner's mixed workload: operations on files, the
// program that carries them out on a host, a model of what they must leave, and
// the comparison of bricks. Only listing.go, disk.go and agent.go do any I/O.
package files

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Entry is what one name leads to.
type Entry struct {
	// ID is the same for all the names of one file. A brick gives the GFID, a
	// mount the inode number, and the model a number of its own.
	ID             string
	Dir            bool
	Mode, UID, GID uint32
	// Attrs holds the extended attributes of the user namespace.
	Attrs map[string]string
	// Links and Data are for regular files.
	Links uint64
	Data  []byte
	// Version and Size are what a dispersed brick records.
	Version, Size string
	// Err says why the rest could not be read.
	Err string
}

// Listing maps paths, relative to the root of a volume or brick, to their entries.
type Listing map[string]Entry

// Root is the path of the directory that a Listing describes.
const Root = "."

// Walk reads all that is below root, except what GlusterFS keeps for itself.
func Walk(root string) Listing {
	found := Listing{}
	var visit func(name string)
	visit = func(name string) {
		entry, err := readEntry(path.Join(root, name))
		if _, twice := found[name]; twice {
			err = errors.New("its directory lists it twice")
		}
		var children []fs.DirEntry
		if err == nil && entry.Dir {
			children, err = os.ReadDir(path.Join(root, name))
		}
		if err != nil {
			entry.Err = err.Error()
		}
		found[name] = entry
		for _, child := range children {
			if name != Root || !strings.HasPrefix(child.Name(), ".glusterfs") {
				visit(path.Join(name, child.Name()))
			}
		}
	}
	visit(Root)
	return found
}

func readEntry(file string) (Entry, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(file, &stat); err != nil {
		return Entry{}, &fs.PathError{Op: "lstat", Path: file, Err: err}
	}
	entry := Entry{
		ID: strconv.FormatUint(stat.Ino, 10), Dir: stat.Mode&unix.S_IFMT == unix.S_IFDIR,
		Mode: stat.Mode &^ unix.S_IFMT, UID: stat.Uid, GID: stat.Gid,
	}
	err := entry.readAttrs(file)
	if err == nil && !entry.Dir {
		entry.Links = uint64(stat.Nlink) //nolint:unconvert // It is narrower on some processors.
		entry.Data, err = os.ReadFile(file)
	}
	return entry, err
}

func (e *Entry) readAttrs(file string) error {
	// Linux allows no longer list of names, and no longer value.
	buffer := make([]byte, 64<<10)
	n, err := unix.Llistxattr(file, buffer)
	if err != nil {
		return &fs.PathError{Op: "listxattr", Path: file, Err: err}
	}
	e.Attrs = map[string]string{}
	records := map[string]*string{"trusted.gfid": &e.ID, "trusted.ec.version": &e.Version, "trusted.ec.size": &e.Size}
	for name := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		record := records[name]
		if record == nil && !strings.HasPrefix(name, "user.") {
			continue
		}
		n, err := unix.Lgetxattr(file, name, buffer)
		switch {
		case err != nil:
			return &fs.PathError{Op: "getxattr " + name, Path: file, Err: err}
		case record != nil:
			// GlusterFS takes a record of zeros and a missing one for the same.
			*record = strings.TrimLeft(hex.EncodeToString(buffer[:n]), "0")
		default:
			e.Attrs[name] = string(buffer[:n])
		}
	}
	return nil
}
