package process

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

const (
	rosterName = "bricklayer-roster"
	// rosterFD is the descriptor under which a shared process has its roster.
	rosterFD = 3
)

// stage is how far a brick has come in a shared process.
type stage string

const (
	// reserved is never written: the process has been told nothing.
	reserved stage = ""
	// joining and leaving are written before the order is given, so the
	// process may or may not have the brick.
	joining stage = "joining"
	serving stage = "serving"
	leaving stage = "leaving"
	gone    stage = "gone"
)

// entry is the latest word on one brick.
type entry struct {
	Brick uuid.UUID `json:"brick"`
	Path  string    `json:"path"`
	// Root is Path as the kernel shows it, with no symbolic link.
	Root  string        `json:"root"`
	Shape volfile.Shape `json:"shape"`
	Stage stage         `json:"stage"`
	Since time.Time     `json:"since"`
}

// roster tells a later daemon which bricks a shared process was given. It is a
// file with no name, which the process inherits and never touches. So it lasts
// exactly as long as the process, and cannot be removed or taken for another's.
//
// Its first line is the volfile.Common of the process, and each later one an
// entry. Lines are only ever added.
type roster struct{ file *os.File }

func newRoster(common volfile.Common) (roster, error) {
	fd, err := unix.MemfdCreate(rosterName, unix.MFD_CLOEXEC)
	if err != nil {
		return roster{}, os.NewSyscallError("memfd_create", err)
	}
	r := roster{os.NewFile(uintptr(fd), rosterName)}
	if err := r.add(common); err != nil {
		return roster{}, errors.Join(err, r.file.Close())
	}
	return r, nil
}

func descriptorPath(pid, fd int) string { return fmt.Sprintf("/proc/%d/fd/%d", pid, fd) }

// checkRoster fails unless the process shows its roster among its descriptors.
// One that has begun to end shows none.
func checkRoster(pid int) error {
	target, err := os.Readlink(descriptorPath(pid, rosterFD))
	if err == nil && !strings.HasPrefix(target, "/memfd:"+rosterName) {
		return fmt.Errorf("process %d has %s in place of the list of its bricks", pid, target)
	}
	return err
}

func openRoster(pid int) (roster, error) {
	if err := checkRoster(pid); err != nil {
		return roster{}, err
	}
	file, err := os.OpenFile(descriptorPath(pid, rosterFD), os.O_RDWR|os.O_APPEND, 0)
	return roster{file}, err
}

// add starts a new line first, so that a write which was cut short spoils no other.
func (r roster) add(line any) error {
	text, err := json.Marshal(line)
	if err == nil {
		_, err = r.file.Write(append([]byte("\n"), text...))
	}
	if err != nil {
		return fmt.Errorf("add to the list of a process's bricks: %w", err)
	}
	return nil
}

// read returns the last entry for each path.
func (r roster) read() (common volfile.Common, entries map[string]entry, err error) {
	text, err := io.ReadAll(io.NewSectionReader(r.file, 0, math.MaxInt64))
	if err != nil {
		return common, nil, err
	}
	first, rest, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	if err := json.Unmarshal(first, &common); err != nil {
		return common, nil, fmt.Errorf("read the list of a process's bricks: %w", err)
	}
	entries = map[string]entry{}
	for line := range bytes.Lines(rest) {
		// Nothing was done on the strength of a line that is not whole.
		if e := (entry{}); json.Unmarshal(line, &e) == nil {
			entries[e.Path] = e
		}
	}
	return common, entries, nil
}
