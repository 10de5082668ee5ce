package namespace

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
	"golang.org/x/sys/unix"
)

// haltTimeout bounds each wait for the kernel to let go of a host.
const haltTimeout = time.Minute

// boot is a host from one power-on to the next power cut.
type boot struct {
	root string
	init *exec.Cmd
	// net and mount are among namespaces.
	net, mount *os.File
	namespaces []*os.File
	// mounts is the mount table. Held open, it stays readable once init dies.
	mounts *os.File
	// waiters reap the processes that start made.
	waiters sync.WaitGroup
}

// startInit makes a host's namespaces and its first process.
//
// That process is cat(1) reading a pipe from this one: it ends when this one
// does, and the kernel then kills the rest of the host. It ignores SIGCHLD,
// which makes the kernel reap each orphan for it.
func startInit(root string) (*boot, error) {
	b := &boot{root: root, init: exec.Command("env", "--ignore-signal=CHLD", "cat")}
	b.init.Dir = "/"
	b.init.SysProcAttr = &unix.SysProcAttr{
		Setsid:     true,
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
	}
	in, err := b.init.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := b.init.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := b.init.Start(); err != nil {
		return nil, fmt.Errorf("start init: %w", err)
	}
	// An echo shows that cat is loaded, so its root directory may change.
	if _, err = in.Write([]byte{0}); err == nil {
		_, err = io.ReadFull(out, make([]byte, 1))
	}
	if err == nil {
		err = b.hold()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start init: %w", err), b.kill(), b.release())
	}
	return b, nil
}

func (b *boot) hold() error {
	for _, kind := range []string{"net", "mnt", "pid", "ipc", "uts"} {
		ns, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", b.init.Process.Pid, kind))
		if err != nil {
			return err
		}
		b.namespaces = append(b.namespaces, ns)
	}
	b.net, b.mount = b.namespaces[0], b.namespaces[1]
	return nil
}

// kill ends every process of the host.
func (b *boot) kill() error {
	if err := b.init.Process.Kill(); err != nil {
		return fmt.Errorf("kill init: %w", err)
	}
	gone := make(chan struct{})
	go func() {
		// Init is the last to end, and its status is always "killed".
		_ = b.init.Wait()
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
func (b *boot) abortFUSE() error {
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
	return within(func() error {
		var errs []error
		for _, m := range mounts {
			if m.FSType == "fuse" || strings.HasPrefix(m.FSType, "fuse.") {
				abort := fmt.Sprintf("%s%s/%d/abort", b.root, fuseControl, m.Minor)
				errs = append(errs, os.WriteFile(abort, []byte("1"), 0))
			}
		}
		return errors.Join(errs...)
	}, b.mount)
}

// release lets go of the namespaces of a killed host, which unmounts all that
// it had, and waits until its loop devices are detached.
func (b *boot) release() error {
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
