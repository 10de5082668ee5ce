// Package command is the one door through which Bricklayer runs a program to
// completion: with a context, an argument list and the C locale, and never
// through a shell.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
)

// Error is returned when a program ran and failed.
type Error struct {
	Program string
	// ExitCode is -1 if a signal ended the program.
	ExitCode int
	// Signal is that signal, or 0.
	Signal syscall.Signal
	Stderr string
}

func (e *Error) Error() string {
	if e.Signal != 0 {
		return fmt.Sprintf("%s was ended by %s: %s", e.Program, unix.SignalName(e.Signal), e.Stderr)
	}
	return fmt.Sprintf("%s exited with status %d: %s", e.Program, e.ExitCode, e.Stderr)
}

// Run runs a program and returns its standard output, also when it fails.
// The program is killed when ctx ends.
func Run(ctx context.Context, program string, args ...string) ([]byte, error) {
	return RunWith(ctx, nil, program, args...)
}

// RunWith is Run with more environment variables, each as NAME=VALUE.
func RunWith(ctx context.Context, env []string, program string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{"LC_ALL=C"})
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// A grandchild that inherited the pipes must not hold up the caller.
	cmd.WaitDelay = time.Second

	err := cmd.Run()
	crash.Point("ran a program")
	var exit *exec.ExitError
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = fmt.Errorf("%s: %w", program, context.Cause(ctx))
	case errors.As(err, &exit):
		failed := &Error{Program: program, ExitCode: exit.ExitCode(), Stderr: strings.Join(strings.Fields(stderr.String()), " ")}
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			failed.Signal = status.Signal()
		}
		err = failed
	default:
		err = fmt.Errorf("run %s: %w", program, err)
	}
	return stdout.Bytes(), err
}
