package glusterd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// crashPause keeps a daemon that crashes at every start from spinning.
const crashPause = time.Second

// errReported is a failure that another process has already explained.
var errReported = errors.New("the daemon failed")

// runAsInit is what process 1 does, as in a container with no init: it runs the
// daemon as its child, passes signals on to it, and reaps every orphan.
//
// The daemon cannot do this itself. Waiting for any child would take the exit
// statuses that its own code waits for, and the end of process 1 kills every
// brick. For that second reason a daemon that crashes is started again; one
// that stops, or refuses to start, is not.
func runAsInit(ctx context.Context, path string, args []string, stderr io.Writer) error {
	// SIGCHLD has its own channel, so that a flood of it displaces no other.
	exits, requests := make(chan os.Signal, 1), make(chan os.Signal, 8)
	signal.Notify(exits, syscall.SIGCHLD)
	signal.Notify(requests, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(exits)
	defer signal.Stop(requests)

	if ctx.Err() != nil {
		return nil // The signal came before the channels were there.
	}
	daemon, stopping := 0, false
	for start := time.After(0); ; {
		select {
		case <-start:
			var err error
			daemon, err = syscall.ForkExec(path, args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
			if err != nil {
				return fmt.Errorf("start %s: %w", path, err)
			}
		case sig := <-requests:
			stopping = stopping || sig == syscall.SIGTERM || sig == syscall.SIGINT
			if daemon != 0 {
				// Until it is reaped, its id cannot come to mean another process.
				_ = syscall.Kill(daemon, sig.(syscall.Signal))
			} else if stopping {
				return nil
			}
		case <-exits:
			status, ended := reapAll(daemon)
			switch {
			case !ended:
			case status.ExitStatus() == 1:
				return errReported
			case status.ExitStatus() == 0 || stopping:
				return nil
			default:
				_, _ = fmt.Fprintf(stderr, "glusterd2: the daemon %s; starting it again, with its bricks still running\n", ending(status))
				daemon, start = 0, time.After(crashPause)
			}
		}
	}
}

// reapAll collects every child that has ended, and reports on one of them.
func reapAll(watched int) (status syscall.WaitStatus, ended bool) {
	for {
		var s syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &s, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return status, ended
		case pid == watched:
			status, ended = s, true
		}
	}
}

func ending(status syscall.WaitStatus) string {
	if status.Signaled() {
		return fmt.Sprintf("was ended by signal %d", status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}
