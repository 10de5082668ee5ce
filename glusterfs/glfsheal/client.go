// Package glfsheal runs GlusterFS's program of that name, which lists what waits for a
// heal and resolves split-brain.
package glfsheal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
)

// Client asks GlusterFS's glfsheal about one volume. Each call builds a whole
// client, so it is slow, and works from any machine that reaches the bricks.
type Client struct {
	Volume string
	// Volfile is the text of a client volfile that the bricks accept.
	Volfile string
	// Bricks holds the HOST:PATH of each brick, in the order of the slots.
	Bricks []string
}

// run keeps the volfile in memory, since it holds the volume's login.
func (t Client) run(ctx context.Context, args ...string) ([]byte, error) {
	program, err := install.Find(install.HealProgram)
	if err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("volfile", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("hand %s its volfile: %w", install.HealProgram, err)
	}
	file := os.NewFile(uintptr(fd), "volfile")
	defer file.Close()
	if _, err := file.WriteString(t.Volfile); err != nil {
		return nil, fmt.Errorf("hand %s its volfile: %w", install.HealProgram, err)
	}
	args = append(append([]string{t.Volume}, args...), "volfile-path", fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd))
	return command.Run(ctx, program, args...)
}

// Failure is glfsheal's own account of why it could not do what was asked.
type Failure string

func (f Failure) Error() string { return string(f) }

// NotInSplitBrain reports whether err says that of a file. glfsheal says so of
// contents and attributes apart: also when it has resolved the one, and found
// the other only behind on some brick.
func NotInSplitBrain(err error) bool {
	var f Failure
	return errors.As(err, &f) && strings.Contains(string(f), " failed: File not in split-brain")
}

// failure makes a Failure of the output of a run that ended badly.
func failure(out []byte, err error) error {
	var exit *command.Error
	account := Failure(strings.TrimSuffix(strings.Join(strings.Fields(string(out)), " "), "."))
	switch {
	case !errors.As(err, &exit) || account == "":
		return err
	case exit.Signal != 0:
		return fmt.Errorf("%w; %w", account, err)
	}
	return account
}

// Policy is a way to choose the copy that wins a split-brain.
type Policy string

// The policies.
const (
	BiggerFile  Policy = "bigger-file"
	LatestMtime Policy = "latest-mtime"
	SourceBrick Policy = "source-brick"
)

// Resolution says which copy of which file overwrites the others.
type Resolution struct {
	Policy Policy
	// Source is the HOST:PATH of the brick, for SourceBrick.
	Source string
	// File is a path from the volume's root, or gfid:ID. With SourceBrick it
	// may be empty, for all that the brick lists.
	File string
}

// Resolve ends a split-brain, and returns once the copies are alike. With no
// File, it may succeed and yet leave some files as they were.
func (t Client) Resolve(ctx context.Context, r Resolution) error {
	args := []string{string(r.Policy)}
	for _, arg := range []string{r.Source, r.File} {
		if arg != "" {
			args = append(args, arg)
		}
	}
	return failure(retryWhileLocked(ctx, func() ([]byte, error) { return t.run(ctx, args...) }))
}

// retryWhileLocked repeats a resolution that could not lock a file. A self-heal
// daemon locks each file in split-brain for a moment on every crawl. glfsheal
// does not wait for it, and words that as it does a brick that is down.
func retryWhileLocked(ctx context.Context, resolve func() ([]byte, error)) (out []byte, err error) {
	const tries, pause = 3, 200 * time.Millisecond
	try := 0
	// If ctx ends, the last outcome stands.
	_ = retry.Backoff{First: pause, Max: pause}.Until(ctx, func() (bool, error) {
		try++
		out, err = resolve()
		return try == tries || !lockedOut(string(out)), nil
	})
	return out, err
}

func lockedOut(out string) bool {
	for line := range strings.Lines(out) {
		if strings.HasPrefix(line, "Healing ") && strings.HasSuffix(line, "Transport endpoint is not connected.\n") {
			return true
		}
	}
	return false
}
