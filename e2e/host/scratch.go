package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// Scratch is a temporary directory that is removed even if the process that
// made it is killed, so that no run leaves disk images behind.
type Scratch struct {
	Dir string

	sweeper *exec.Cmd
	// lifeline is the sweeper's input. The sweeper acts when it closes.
	lifeline io.Closer
}

// NewScratch makes a Scratch under the temporary directory.
func NewScratch() (*Scratch, error) {
	dir, err := os.MkdirTemp("", "bricklayer-")
	if err != nil {
		return nil, err
	}
	// The second try is for files that dying processes made during the first.
	const sweep = `read -r _; rm -rf -- "$1" || { sleep 2; rm -rf -- "$1"; }`
	s := &Scratch{Dir: dir, sweeper: exec.Command("sh", "-c", sweep, "sweeper", dir)}
	s.sweeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if s.lifeline, err = s.sweeper.StdinPipe(); err == nil {
		err = s.sweeper.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the sweeper of %s: %w", dir, err), os.Remove(dir))
	}
	return s, nil
}

// Remove removes the directory and all in it.
func (s *Scratch) Remove() error {
	if err := errors.Join(s.lifeline.Close(), s.sweeper.Wait()); err != nil {
		return fmt.Errorf("remove %s: %w", s.Dir, err)
	}
	return nil
}
