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
	"github.com/bricklayer-storage/bricklayer/internal/proc"
)

const (
	attachLogName = "bricklayer-roster"
	// attachLogFD is the descriptor under which a mux process has its attach log.
	attachLogFD = 3
)

// stage is how far a brick has come in a mux process.
type stage string

const (
	// reserved is never written: the process has been told nothing.
	reserved stage = ""
	// joining and leaving are written before the request is sent, so the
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

// attachLog tells a later daemon which bricks a mux process was given. It is a
// file with no name, which the process inherits and never touches. So it lasts
// exactly as long as the process, and cannot be removed or taken for another's.
//
// Its first line is the volfile.Common of the process, and each later one an
// entry. Lines are only ever added.
type attachLog struct{ file *os.File }

func newAttachLog(common volfile.Common) (attachLog, error) {
	fd, err := unix.MemfdCreate(attachLogName, unix.MFD_CLOEXEC)
	if err != nil {
		return attachLog{}, os.NewSyscallError("memfd_create", err)
	}
	r := attachLog{os.NewFile(uintptr(fd), attachLogName)}
	if err := r.add(common); err != nil {
		return attachLog{}, errors.Join(err, r.file.Close())
	}
	return r, nil
}

// checkAttachLog fails unless the process shows its attach log among its descriptors.
// One that has begun to end shows none.
func checkAttachLog(pid int) error {
	target, err := os.Readlink(proc.DescriptorPath(pid, attachLogFD))
	if err == nil && !strings.HasPrefix(target, "/memfd:"+attachLogName) {
		return fmt.Errorf("process %d has %s in place of the list of its bricks", pid, target)
	}
	return err
}

func openAttachLog(pid int) (attachLog, error) {
	if err := checkAttachLog(pid); err != nil {
		return attachLog{}, err
	}
	file, err := os.OpenFile(proc.DescriptorPath(pid, attachLogFD), os.O_RDWR|os.O_APPEND, 0)
	return attachLog{file}, err
}

// add starts a new line first, so that a write which was cut short spoils no other.
func (r attachLog) add(line any) error {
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
func (r attachLog) read() (common volfile.Common, entries map[string]entry, err error) {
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
