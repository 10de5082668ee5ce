package explicit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// ErrRefused is the class of a directory that may not become the brick.
var ErrRefused = errors.New("the directory is refused")

func refuse(format string, args ...any) error { return storage.Errorf(ErrRefused, format, args...) }

// Use is a directory that is spoken for.
type Use struct {
	Path string
	// By completes the sentence "it is ...".
	By string
	// Brick is set if it is that of an explicit brick.
	Brick bool
}

// Overlap returns an error if dir is, holds or lies in one of the directories
// in use. All paths must be clean.
func Overlap(dir string, uses []Use) error {
	for _, use := range uses {
		switch {
		case dir == use.Path:
			return refuse("%s is %s; choose another directory", dir, use.By)
		case within(dir, use.Path):
			return refuse("%s lies in %s, which is %s; choose a directory outside it", dir, use.Path, use.By)
		case within(use.Path, dir):
			return refuse("%s holds %s, which is %s; choose another directory", dir, use.Path, use.By)
		}
	}
	return nil
}

func within(inner, outer string) bool {
	return strings.HasPrefix(inner, strings.TrimSuffix(outer, "/")+"/")
}

// Surroundings is what the records say that bears on a directory.
type Surroundings struct {
	// Uses holds the directories of the peer's other bricks, and those that
	// the pool manages.
	Uses []Use
	// Volumes holds the name of each of the pool's volumes, by id.
	Volumes map[uuid.UUID]string
	// Redundant is set if the brick will be healed from others, and Late if
	// those may have been written to already.
	Redundant, Late bool
	// Compared is set while the brick's volume is being created, which is when its
	// former bricks have been checked against each other.
	Compared bool
	// Position is the brick's place in its subvolume, from 1.
	Position int
	// Own lists the pool's own brick processes.
	Own []int
}

func (s Surroundings) resolved() Surroundings {
	s.Uses = slices.Clone(s.Uses)
	for i, use := range s.Uses {
		if base, rest, err := resolve(use.Path); err == nil {
			s.Uses[i].Path = filepath.Join(base, rest)
		}
	}
	return s
}

// resolve splits a path into the part that exists, free of symbolic links, and
// the rest.
func resolve(path string) (base, rest string, err error) {
	for {
		base, err = filepath.EvalSymlinks(path)
		if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return base, rest, err
		}
		path, rest = filepath.Dir(path), filepath.Join(filepath.Base(path), rest)
	}
}

// directory is what is found at a brick's path.
type directory struct {
	// path is free of symbolic links.
	path string
	// mount is the mount point of its file system.
	mount                                   string
	missing, onRoot, mountPoint, hasEntries bool
	// volume is the id that it carries, or uuid.Nil. wasBrick is set even if
	// that id was taken off.
	volume   uuid.UUID
	wasBrick bool
	// hasHandles is set if GlusterFS's own links to files may be there.
	hasHandles bool
	// servedBy is the id of another manager's brick process that serves it, or 0.
	servedBy int
	// enclosing is a directory above it that carries enclosingVolume, or empty.
	enclosing       string
	enclosingVolume uuid.UUID
}

func (d directory) used() bool { return d.wasBrick && d.hasEntries }

// check refuses what no flag can allow before what one can.
func check(b state.Brick, d directory, around Surroundings) error {
	if err := Overlap(d.path, around.Uses); err != nil {
		return err
	}
	if b.Successor {
		if err := checkSuccessor(b, d); err != nil {
			return err
		}
	}
	const lift = `, or set the flag %q`
	owner, live := around.Volumes[d.volume]
	outer, outerLive := around.Volumes[d.enclosingVolume]
	switch {
	case live:
		return refuse("%s carries the id of volume %s, which still exists; choose another directory", b.Path, owner)
	case outerLive:
		return refuse("%s lies in %s, which carries the id of volume %s; choose a directory outside it", b.Path, d.enclosing, outer)
	case d.hasEntries && around.Late:
		return refuse("%s holds files, and healing it from the other bricks could delete them; move them away", b.Path)
	case d.servedBy != 0:
		return refuse("%s is still served, by process %d; stop its volume", b.Path, d.servedBy)
	case d.used() && !around.Compared:
		return refuse("%s was a brick and holds files, which only a create with all its peers online can take; move them away", b.Path)
	case d.missing && !b.Allow.Create:
		return refuse("%s does not exist; make it"+lift, b.Path, "create-brick-dir")
	case d.onRoot && !b.Allow.RootFilesystem:
		return refuse("%s is on the root file system, which the volume could fill; mount a disk for it"+lift, b.Path, "allow-root-dir")
	case d.mountPoint && !b.Allow.MountPoint:
		return refuse("%s is a mount point; use a directory below it"+lift, b.Path, "allow-mount-as-brick")
	case b.Allow.Reuse:
		return nil
	case d.volume != uuid.Nil:
		return refuse("%s was a brick of the volume with id %s; use a new directory"+lift, b.Path, d.volume, "reuse-bricks")
	case d.used():
		return refuse("%s was a brick, and holds files; use a new directory"+lift, b.Path, "reuse-bricks")
	case d.enclosing != "":
		return refuse("%s lies in %s, which was a brick; use a directory outside it"+lift, b.Path, d.enclosing, "reuse-bricks")
	case d.hasEntries && around.Redundant:
		return refuse("%s holds files that the other bricks of its subvolume may lack; use an empty directory"+lift, b.Path, "reuse-bricks")
	}
	return nil
}

func examine(path string) (directory, error) {
	if info, err := os.Lstat(path); errors.Is(err, unix.ENOTDIR) || (err == nil && !info.IsDir()) {
		return directory{}, refuse("%s is not a directory; name one, and not a symbolic link to it", path)
	}
	base, rest, err := resolve(path)
	if err != nil {
		return directory{}, fmt.Errorf("examine %s: %w", path, err)
	}
	d := directory{path: filepath.Join(base, rest), missing: rest != ""}
	var own, root unix.Stat_t
	if err := errors.Join(unix.Stat(base, &own), unix.Stat("/", &root)); err != nil {
		return d, fmt.Errorf("examine %s: %w", path, err)
	}
	d.onRoot = own.Dev == root.Dev
	if d.mount, err = mountOf(base); err != nil {
		return d, err
	}
	id, err := volumeOn(base)
	if errors.Is(err, unix.ENOTSUP) {
		return d, refuse("the file system of %s has no extended attributes; use one such as XFS", path)
	} else if err != nil {
		return d, err
	}
	for above := d.path; above != "/" && d.enclosing == ""; {
		above = filepath.Dir(above)
		// What is missing, or has no attributes, is no brick.
		if outer, _ := volumeOn(above); outer != uuid.Nil {
			d.enclosing, d.enclosingVolume = above, outer
		}
	}
	if d.missing {
		return d, nil
	}
	_, err = os.Lstat(filepath.Join(base, ondisk.MetaDir, "00"))
	d.volume, d.mountPoint, d.hasHandles = id, d.mount == base, err == nil
	_, err = unix.Getxattr(base, ondisk.GFIDAttribute, nil)
	d.wasBrick = id != uuid.Nil || err == nil
	d.hasEntries, err = hasEntries(base)
	return d, err
}

// volumeOn returns uuid.Nil for a directory with no volume id.
func volumeOn(dir string) (id uuid.UUID, err error) {
	if _, err = unix.Getxattr(dir, ondisk.VolumeIDAttribute, id[:]); err != nil && !errors.Is(err, unix.ENODATA) {
		return uuid.Nil, fmt.Errorf("read %s of %s: %w", ondisk.VolumeIDAttribute, dir, err)
	}
	return id, nil
}

// hasEntries overlooks what GlusterFS and mkfs put in a directory.
func hasEntries(dir string) (bool, error) {
	f, err := os.Open(dir)
	if err != nil {
		return false, err
	}
	defer f.Close()
	for {
		names, err := f.Readdirnames(16)
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		foreign := func(name string) bool { return name != "lost+found" && !strings.HasPrefix(name, ondisk.MetaDir) }
		if err != nil || slices.ContainsFunc(names, foreign) {
			return true, err
		}
	}
}
