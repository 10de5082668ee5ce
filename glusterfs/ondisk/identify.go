package ondisk

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Identify completes, from a brick's directory, a file of which only the path
// or the id is known. glfsheal knows the path only of a file that was looked up
// since the brick started. What cannot be found is left as it was.
func Identify(brick string, f wire.File) wire.File {
	if gfid, err := uuid.Parse(idPrefix(f.Path)); err == nil {
		// The form <gfid:DIRECTORY>/NAME.
		if dir := Identify(brick, wire.File{GFID: gfid}); dir.Path != nil {
			_, below, _ := strings.Cut(string(f.Path), ">")
			f.Path = []byte(filepath.Join(string(dir.Path), below))
		}
	}
	if f.Path == nil {
		f.Path = PathOf(brick, f.GFID)
		if f.Path == nil {
			return f
		}
	}
	path := filepath.Join(brick, filepath.Join("/", string(f.Path)))
	var gfid uuid.UUID
	if n, err := unix.Lgetxattr(path, GFIDAttribute, gfid[:]); err == nil && n == len(gfid) {
		f.GFID, f.Modified = gfid, modified(path)
	}
	return f
}

// modified prefers the time that the client gave to that of the brick's clock.
func modified(path string) time.Time {
	info, err := os.Lstat(path)
	if err != nil || info.IsDir() {
		return time.Time{}
	}
	if _, err := unix.Lgetxattr(path, LinkToAttribute, nil); err == nil {
		return time.Time{}
	}
	// A version and flags, then seconds and nanoseconds of ctime, mtime and atime.
	const length, mtime = 1 + 8 + 3*16, 1 + 8 + 16
	var times [length]byte
	if n, err := unix.Lgetxattr(path, TimesAttribute, times[:]); err != nil || n != length || times[0] != 1 {
		return info.ModTime()
	}
	return time.Unix(int64(binary.BigEndian.Uint64(times[mtime:])), int64(binary.BigEndian.Uint64(times[mtime+8:])))
}

func idPrefix(path []byte) string {
	rest, ok := strings.CutPrefix(string(path), "<gfid:")
	if id, _, closed := strings.Cut(rest, ">"); ok && closed {
		return id
	}
	return ""
}

// PathOf returns a file's path from the volume's root, or nil if the brick does not know one.
func PathOf(brick string, gfid uuid.UUID) []byte {
	located, err := Locate(brick, gfid)
	if err != nil {
		return nil
	}
	// A directory is located by its path, and a file by its handle.
	if path := inVolume(brick, located); path != "" {
		return []byte(path)
	}
	attributes, _ := ListAttributes(located) // With none, the path stays unknown.
	for _, name := range NotedNames(located, attributes) {
		if dir, err := Locate(brick, name.Directory); err == nil && inVolume(brick, dir) != "" {
			return []byte(filepath.Join(inVolume(brick, dir), string(name.Base)))
		}
	}
	return nil
}

// inVolume turns a path in a brick into one from the volume's root, or into ""
// if it is that of a handle.
func inVolume(brick, path string) string {
	path = filepath.Join("/", strings.TrimPrefix(path, filepath.Clean(brick)))
	if strings.HasPrefix(path, "/"+MetaDir+"/") {
		return ""
	}
	return path
}
