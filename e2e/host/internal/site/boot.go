package site

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// haltTimeout bounds each wait for the kernel to let go of a host.
const haltTimeout = time.Minute

// FUSEControl is where each host must have the fusectl file system.
const FUSEControl = "/sys/fs/fuse/connections"

// Boot is a host from one power-on to the next power cut.
type Boot struct {
	root string
	// launcher ends when init has ended. It may be init itself.
	launcher *exec.Cmd
	init     *os.Process
	// port names the host's end of its link on the bridge.
	port string
	// net and mount are among namespaces.
	net, mount *os.File
	namespaces []*os.File
	// mounts is the mount table. Held open, it stays readable once init dies.
	mounts *os.File
	// waiters reap the processes that start made.
	waiters sync.WaitGroup
}

// InitCommand is the first process of every host.
//
// It is cat(1) reading a pipe from this process: it ends when this one does,
// and the kernel then kills the rest of the host. It ignores SIGCHLD, which
// makes the kernel reap each orphan for it.
func InitCommand() []string { return []string{"env", "--ignore-signal=CHLD", "cat"} }

// startInit makes a host's namespaces and its first process.
func startInit(platform Platform, spec Spec) (*Boot, error) {
	b := &Boot{root: spec.Root, launcher: platform.Launcher(spec)}
	var complaint strings.Builder
	b.launcher.Dir, b.launcher.Stderr = "/", &complaint
	in, err := b.launcher.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := b.launcher.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := b.launcher.Start(); err != nil {
		return nil, fmt.Errorf("start init: %w", err)
	}
	// An echo shows that cat is loaded, so its root directory may change.
	if _, err = in.Write([]byte{0}); err == nil {
		_, err = io.ReadFull(out, make([]byte, 1))
	}
	if err == nil {
		b.init, err = platform.FindInit(spec, b.launcher)
	}
	if err == nil {
		err = b.hold()
	}
	if err != nil {
		err = errors.Join(err, in.Close(), b.launcher.Wait(), b.release())
		return nil, fmt.Errorf("start init: %w: %s", err, strings.TrimSpace(complaint.String()))
	}
	return b, nil
}

// PID is the id that the machine has for the host's first process.
func (b *Boot) PID() int { return b.init.Pid }

// Net is the host's network namespace.
func (b *Boot) Net() *os.File { return b.net }

// Enter runs f in all the host's namespaces, at the top of its mounts.
func (b *Boot) Enter(f func() error) error { return Within(f, b.namespaces...) }

// Run runs a command on the host, to its end.
func (b *Boot) Run(args ...string) error {
	p, err := b.start(host.Command{Args: args}, nil)
	if err != nil {
		return err
	}
	if <-p.done; !p.cmd.ProcessState.Success() {
		return fmt.Errorf("%s: %s", strings.Join(args, " "), p.stderr.String())
	}
	return nil
}

func (b *Boot) hold() error {
	for _, kind := range []string{"net", "mnt", "pid", "ipc", "uts"} {
		ns, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", b.init.Pid, kind))
		if err != nil {
			return err
		}
		b.namespaces = append(b.namespaces, ns)
	}
	b.net, b.mount = b.namespaces[0], b.namespaces[1]
	return nil
}

// kill ends every process of the host.
func (b *Boot) kill() error {
	if err := b.init.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("kill init: %w", err)
	}
	gone := make(chan struct{})
	go func() {
		// Init is the last to end, and its status is always "killed".
		_ = b.launcher.Wait()
		b.waiters.Wait()
		close(gone)
	}()
	var abortErr error
	for timeout := time.After(haltTimeout); ; {
		select {
		case <-gone:
			return nil
		case <-timeout:
			return errors.Join(fmt.Errorf("processes are left %s after SIGKILL", haltTimeout), abortErr)
		case <-time.After(200 * time.Millisecond):
			abortErr = b.abortFUSE()
		}
	}
}

// abortFUSE fails the open requests of the host's FUSE mounts. Not even SIGKILL
// ends a process that waits for the answer to one.
func (b *Boot) abortFUSE() error {
	if b.mounts == nil {
		return nil
	}
	if _, err := b.mounts.Seek(0, io.SeekStart); err != nil {
		return err
	}
	mounts, err := mountinfo.GetMountsFromReader(b.mounts, nil)
	if err != nil {
		return err
	}
	return Within(func() error {
		var errs []error
		for _, m := range mounts {
			// A container's root may be on FUSE too, and is the engine's to end.
			if m.FSType == "fuse" || strings.HasPrefix(m.FSType, "fuse.") && m.FSType != "fuse.fuse-overlayfs" {
				abort := fmt.Sprintf("%s%s/%d/abort", b.root, FUSEControl, m.Minor)
				errs = append(errs, os.WriteFile(abort, []byte("1"), 0))
			}
		}
		return errors.Join(errs...)
	}, b.mount)
}

// release lets go of the namespaces of a killed host, which unmounts all that
// it had, and waits until its loop devices are detached.
func (b *Boot) release() error {
	// A backing file has its full path only as long as it is mounted.
	loops, err := loopsBelow(b.root)
	b.mounts.Close()
	for _, ns := range b.namespaces {
		ns.Close()
	}
	for _, l := range loops {
		err = errors.Join(err, l.detach())
	}
	return err
}
