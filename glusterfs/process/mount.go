package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/command"
)

const (
	mountsDir = "visits"
	// mountPoll spaces the looks for a mount, of which the client gives no notice.
	mountPoll = 20 * time.Millisecond
)

// WithInternalMount mounts a volfile of a started volume for the daemon alone, and
// calls use with its root. The mount is in no directory by then, and ends with the call
// or with the daemon. When ctx ends, all calls on it fail. The caller keeps the mounts
// of one volume in sequence. Those with the clients' own volfile are a sequence of
// their own, and also reach each file as .gfid/GFID.
//
// Its listings bring no attributes, so its first use of each name is a full lookup.
func (r *Runner) WithInternalMount(ctx context.Context, id volfile.ID, use func(root *os.File) error) error {
	volume := id.Volume
	program, err := install.Find(install.ClientProgram)
	if err != nil {
		return err
	}
	// A negative id marks the client as internal, and so exempt from options
	// such as read-only and root-squash.
	name, options := volume, []string{"--no-daemon", "--client-pid=-4", "--use-readdirp=no"}
	if id.Kind == volfile.KindClient {
		name, options = volume+".client", append(options, "--aux-gfid-mount")
	}
	point := filepath.Join(r.config.RunDir, mountsDir, name)
	removePoint(point)
	defer removePoint(point)
	if err := os.MkdirAll(point, 0o700); err != nil {
		return fmt.Errorf("make a mount point: %w", err)
	}
	log := filepath.Join(r.config.LogDir, "visit-"+name+".log")
	tail := tailOf(log)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append(options, "--log-file", log,
		"--volfile-server", r.socketAddress(r.config.VolfileSocket), "--volfile-server-transport", "unix",
		"--volfile-id", id.String(), point)...)
	cmd.Dir, cmd.Env = r.config.RunDir, []string{"PATH=" + command.SystemPath, "LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var exit error
	ended := make(chan struct{})
	go func() {
		// The signal comes when the thread that started the process ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		exit = cmd.Run()
		close(ended)
	}()
	end := func() { cancel(); <-ended }
	defer end()
	ending := func() error {
		if cmd.ProcessState == nil {
			return exit
		}
		return tail.ending(fmt.Sprintf("the client ended (%s)", cmd.ProcessState))
	}

	for !isFUSE(point) {
		select {
		case <-ended:
			return fmt.Errorf("mount volume %s: %w", volume, ending())
		case <-time.After(mountPoll):
		}
	}
	root, err := openMount(point)
	if err != nil {
		end()
		if endedByItself(cmd.ProcessState) {
			return fmt.Errorf("mount volume %s: %w; %w", volume, err, ending())
		}
		return fmt.Errorf("mount volume %s: %w (see %s)", volume, err, log)
	}
	defer root.Close()
	removePoint(point)
	err = use(root)
	if err == nil {
		return nil
	}
	end()
	if endedByItself(cmd.ProcessState) {
		return fmt.Errorf("%w; %w", err, ending())
	}
	return err
}

// openMount opens the root of a mount, and never the directory beneath. A client
// mounts before it fetches its volfile and unmounts if that fails, and the bare
// directory would pass for an empty volume.
func openMount(point string) (*os.File, error) {
	root, err := os.Open(point)
	if err != nil {
		return nil, err
	}
	var fs unix.Statfs_t
	if err = unix.Fstatfs(int(root.Fd()), &fs); err == nil && fs.Type != unix.FUSE_SUPER_MAGIC {
		err = errors.New("the mount is gone")
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

// endedByItself reports whether a client was gone before it was killed. Another's
// SIGKILL cannot be told from that.
func endedByItself(client *os.ProcessState) bool {
	if client == nil {
		return false
	}
	status, _ := client.Sys().(syscall.WaitStatus) // it is no other type on Linux
	return status.Signal() != syscall.SIGKILL
}

// ClearInternalMounts removes the internal mounts that a crash left.
func (r *Runner) ClearInternalMounts() {
	dir := filepath.Join(r.config.RunDir, mountsDir)
	entries, _ := os.ReadDir(dir) // There may never have been one.
	for _, entry := range entries {
		removePoint(filepath.Join(dir, entry.Name()))
	}
}

// removePoint takes away a mount and its directory, if they are there.
func removePoint(point string) {
	_ = unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	_ = unix.Rmdir(point)
}

// isFUSE also counts a mount that fails to answer, whose error the caller finds.
func isFUSE(dir string) bool {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return errors.Is(err, unix.ENOTCONN) || (err == nil && fs.Type == unix.FUSE_SUPER_MAGIC)
}
