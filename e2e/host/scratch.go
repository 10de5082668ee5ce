package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// A Sweeper runs a script when it is told to, or else when the process that
// made it ends, however it ends.
type Sweeper struct {
	cmd *exec.Cmd
	// lifeline is the script's input. The script goes on when it closes.
	lifeline  io.Closer
	complaint strings.Builder
}

// NewSweeper gets a shell script ready to run with the given arguments.
func NewSweeper(script string, args ...string) (*Sweeper, error) {
	// With its maker gone, nobody reads what the script prints.
	const prologue = "trap '' PIPE; read -r _; "
	s := &Sweeper{cmd: exec.Command("sh", append([]string{"-c", prologue + script, "sweeper"}, args...)...)}
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	s.cmd.Stderr = &s.complaint
	var err error
	if s.lifeline, err = s.cmd.StdinPipe(); err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start a sweeper: %w", err)
	}
	return s, nil
}

// Sweep runs the script to its end.
func (s *Sweeper) Sweep() error {
	if err := errors.Join(s.lifeline.Close(), s.cmd.Wait()); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(s.complaint.String()))
	}
	return nil
}

// Scratch is a temporary directory that is removed even if the process that
// made it is killed, so that no run leaves disk images behind.
type Scratch struct {
	Dir string

	sweeper *Sweeper
}

// NewScratch makes a Scratch under the temporary directory.
func NewScratch() (*Scratch, error) {
	dir, err := os.MkdirTemp("", "bricklayer-")
	if err != nil {
		return nil, err
	}
	// The second try is for files that dying processes made during the first.
	sweeper, err := NewSweeper(`rm -rf -- "$1" || { sleep 2; rm -rf -- "$1"; }`, dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &Scratch{Dir: dir, sweeper: sweeper}, nil
}

// Remove removes the directory and all in it.
func (s *Scratch) Remove() error {
	if err := s.sweeper.Sweep(); err != nil {
		return fmt.Errorf("remove %s: %w", s.Dir, err)
	}
	return nil
}
