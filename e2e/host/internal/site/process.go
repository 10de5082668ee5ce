package site

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

const searchPath = host.BinDir + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// raceOptions also spares a program the race detector's second of sleep at exit.
const raceOptions = "log_path=" + host.RacePrefix + " atexit_sleep_ms=0"

// process is a child of this process that lives in a host's namespaces.
type process struct {
	cmd            *exec.Cmd
	pid            int
	stdout, stderr strings.Builder
	// done is closed once the process is reaped and its output complete.
	done chan struct{}
}

// start runs a command on the host. Its output goes to console, if not nil.
func (b *Boot) start(command host.Command, console *os.File) (*process, error) {
	if len(command.Args) == 0 {
		return nil, errors.New("the command names no program")
	}
	p := &process{done: make(chan struct{})}
	p.cmd = &exec.Cmd{
		Args:   command.Args,
		Env:    []string{"PATH=" + searchPath, "HOME=/root", "LC_ALL=C", "GORACE=" + raceOptions},
		Stdin:  command.Stdin,
		Stdout: &p.stdout,
		Stderr: &p.stderr,
		// Ctrl-C at the terminal is for the caller alone.
		SysProcAttr: &unix.SysProcAttr{Setsid: true},
		// A child that went to the background may keep the pipes open.
		WaitDelay: 5 * time.Second,
	}
	if console != nil {
		p.cmd.Stdout, p.cmd.Stderr = console, console
	}
	err := Within(func() (err error) {
		if err := errors.Join(unix.Chroot(b.root), os.Chdir("/")); err != nil {
			return fmt.Errorf("enter the host's root directory: %w", err)
		}
		if p.cmd.Path, err = lookPath(command.Args[0]); err != nil {
			return err
		}
		return p.cmd.Start()
	}, b.namespaces...)
	if err != nil {
		return nil, err
	}
	// Until it is reaped, even a process that has ended shows its ids.
	p.pid, err = innerPID(p.cmd.Process.Pid)
	b.waiters.Go(func() {
		// Wait reports how the process ended, and so does ProcessState.
		_ = p.cmd.Wait()
		close(p.done)
	})
	if err != nil {
		return nil, errors.Join(err, p.Signal(syscall.SIGKILL))
	}
	return p, nil
}

// lookPath is exec.LookPath with the host's PATH.
func lookPath(program string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	for _, dir := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: program, Err: exec.ErrNotFound}
}

// innerPID translates a process id to the one it has in its own namespace.
func innerPID(pid int) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "NSpid:") {
			ids := strings.Fields(line)
			return strconv.Atoi(ids[len(ids)-1])
		}
	}
	return 0, fmt.Errorf("the status of process %d has no NSpid", pid)
}

func (p *process) PID() int { return p.pid }

func (p *process) Signal(sig syscall.Signal) error { return p.cmd.Process.Signal(sig) }

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *process) Wait(ctx context.Context) (host.Result, error) {
	select {
	case <-p.done:
		return host.Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), ExitCode: p.cmd.ProcessState.ExitCode()}, nil
	case <-ctx.Done():
		return host.Result{}, context.Cause(ctx)
	}
}
