package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// stopGrace is how long a process has to end by itself. It needs milliseconds,
// and holds nothing in memory that it has acknowledged, so killing it is safe.
const stopGrace = time.Second

// Process is a handle on a running process. It refers to that very process,
// never to a later one with the same id. A goroutine watches the process until
// it ends or Release is called.
type Process struct {
	pid     int
	started time.Time
	pidfd   *os.File
	// cause is written before done is closed.
	cause     error
	done      chan struct{}
	unwatched chan struct{}
}

func openPidfd(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	// This lets the runtime's poller wait, in place of a thread.
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

// These are no Runner's, since any scan sees all of the program's children.
var (
	// watched has each *Process that is being watched.
	watched sync.Map
	// starting is read-locked from the fork of a child until it is watched.
	starting sync.RWMutex
)

// reapUnwatched leaves a watcher to reap its own process, and so to learn how that ended.
func reapUnwatched(pid int, pidfd uintptr) {
	starting.Lock()
	defer starting.Unlock()
	for p := range watched.Range {
		if p.(*Process).pid == pid {
			return
		}
	}
	reap(pid, pidfd)
}

func watch(pid int, pidfd *os.File, started time.Time, log logTail) *Process {
	p := &Process{pid: pid, started: started, pidfd: pidfd, done: make(chan struct{}), unwatched: make(chan struct{})}
	watched.Store(p, nil)
	go func() {
		defer close(p.unwatched)
		defer watched.Delete(p)
		defer pidfd.Close()
		ending, err := p.wait()
		if err != nil {
			return // released
		}
		p.cause = log.ending(fmt.Sprintf("process %d %s", pid, ending))
		close(p.done)
	}()
	return p
}

// wait waits for the end of the process and says how it ended.
func (p *Process) wait() (ending string, err error) {
	raw, err := p.pidfd.SyscallConn()
	if err != nil {
		return "", err
	}
	err = raw.Read(func(fd uintptr) bool {
		if !hasEnded(fd) {
			return false
		}
		ending = reap(p.pid, fd)
		return true
	})
	return ending, err
}

func hasEnded(pidfd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// reap collects an ended process if it is our child. An adopted one can be,
// since the daemon keeps its children when it executes itself again.
func reap(pid int, pidfd uintptr) (ending string) {
	var info unix.Siginfo
	if unix.Waitid(unix.P_PIDFD, int(pidfd), &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return "ended"
	}
	var status unix.WaitStatus
	if reaped, _ := unix.Wait4(pid, &status, unix.WNOHANG, nil); reaped != pid {
		return "ended"
	}
	if status.Signaled() {
		return "was ended by " + unix.SignalName(status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}

// PID is the process's id.
func (p *Process) PID() int { return p.pid }

// Started is when the process started.
func (p *Process) Started() time.Time { return p.started }

// Done is closed when the process has ended, unless it was released first.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err is nil until Done is closed. Then it says how the process ended, with
// the cause from its log if there is one. It says so after Stop too.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.cause
	default:
		return nil
	}
}

// explain adds the process's ending to the error of a request that it left
// unanswered. A dying process closes its sockets a moment before it has ended.
func (p *Process) explain(ctx context.Context, err error) error {
	const timeout = 5 * time.Second
	select {
	case <-p.done:
		return fmt.Errorf("%w; %w", err, p.cause)
	case <-ctx.Done():
	case <-time.After(timeout):
	}
	return err
}

// Stop asks the process to end, kills it a second later if it has not, and
// waits until it is gone. If ctx ends first, the process has been sent SIGKILL
// and Stop may be called again. Stopping an ended process succeeds.
func (p *Process) Stop(ctx context.Context) error {
	p.signal(unix.SIGTERM)
	grace := time.NewTimer(stopGrace)
	defer grace.Stop()
	select {
	case <-p.unwatched:
	case <-grace.C:
	case <-ctx.Done():
	}
	p.signal(unix.SIGKILL)
	select {
	case <-p.unwatched:
	case <-ctx.Done():
	}
	switch {
	case p.Err() != nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("wait for process %d to end: %w", p.pid, context.Cause(ctx))
	}
	return fmt.Errorf("process %d was released", p.pid)
}

// signal fails only if the process is gone or released, which Stop sees.
func (p *Process) signal(signal unix.Signal) {
	if raw, err := p.pidfd.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), signal, nil, 0) })
	}
}

// Release gives up the handle and leaves the process running. It may be called
// more than once, and after the process has ended.
func (p *Process) Release() {
	_ = p.pidfd.Close() // the watcher may have been first
	<-p.unwatched
}
