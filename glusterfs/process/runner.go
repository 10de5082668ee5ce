// Package process starts, adopts and stops this peer's GlusterFS processes. A brick
// has a process of its own, or is attached to a mux process, which serves several
// (GlusterFS's brick multiplexing). These and the self-heal daemon outlive the daemon
// that started them; the client of an internal mount does not.
package process

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
)

// Config tells a Runner whose processes it runs and where their files go.
type Config struct {
	// PeerID and RunDir together mark a process as this peer's.
	PeerID uuid.UUID
	RunDir string
	LogDir string
	// VolfileSocket is the Unix socket on which an rpc.Server answers. If its
	// path is too long for a socket address, it must lie in RunDir.
	VolfileSocket string
}

// Runner starts and finds one peer's processes. It keeps no state, and is safe
// for concurrent use.
type Runner struct{ config Config }

// NewRunner makes the directories that the processes need.
func NewRunner(c Config) (*Runner, error) {
	for _, path := range []*string{&c.RunDir, &c.LogDir, &c.VolfileSocket} {
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return nil, fmt.Errorf("resolve %s: %w", *path, err)
		}
		*path = absolute
	}
	// The sockets in here take requests from whoever can reach them.
	for _, dir := range []string{
		filepath.Join(c.RunDir, bricksDir), filepath.Join(c.RunDir, selfHealDir), filepath.Join(c.LogDir, bricksDir),
	} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("make a directory for GlusterFS: %w", err)
		}
	}
	return &Runner{config: c}, nil
}

// PeerID is the id of the peer whose processes these are.
func (r *Runner) PeerID() uuid.UUID { return r.config.PeerID }

const (
	bricksDir   = "bricks"
	selfHealDir = "glustershd"
	// selfHealName is what the self-heal daemon calls itself.
	selfHealName = "glustershd"
)

// Files names the files of one process.
type Files struct {
	PID, Socket, Log string
	// inherited, unless nil, is left open in the process as attachLogFD.
	inherited *os.File
}

func (r *Runner) brickFiles(id uuid.UUID) Files { return r.filesNamed(id.String()) }

func (r *Runner) muxFiles(id uuid.UUID) Files { return r.filesNamed(muxPrefix + id.String()) }

// SelfHealFiles names the files of the peer's self-heal daemon.
func (r *Runner) SelfHealFiles() Files {
	dir := filepath.Join(r.config.RunDir, selfHealDir)
	return Files{
		PID:    filepath.Join(dir, "glustershd.pid"),
		Socket: filepath.Join(dir, "glustershd.socket"),
		Log:    filepath.Join(r.config.LogDir, "glustershd.log"),
	}
}

func (r *Runner) filesNamed(name string) Files {
	stem := filepath.Join(bricksDir, name)
	return Files{
		PID:    filepath.Join(r.config.RunDir, stem+".pid"),
		Socket: filepath.Join(r.config.RunDir, stem+".socket"),
		Log:    filepath.Join(r.config.LogDir, stem+".log"),
	}
}

// Clear removes the PID file and the socket of a process that has ended.
func (f Files) Clear() error {
	for _, path := range []string{f.PID, f.Socket} {
		if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	return nil
}

// socketAddress shortens a path that is too long for a socket address to one
// from the run directory, in which every process starts.
func (r *Runner) socketAddress(path string) string {
	if relative, err := filepath.Rel(r.config.RunDir, path); err == nil && len(path) > rpc.MaxSocketPath {
		return relative
	}
	return path
}

// StartSelfHeal starts the self-heal daemon on the volfile at a path, and returns
// without waiting. The caller must know that none runs.
func (r *Runner) StartSelfHeal(volfilePath string) (*Process, error) {
	return r.start(install.ClientProgram, r.SelfHealFiles(),
		"--volfile", volfilePath,
		"--process-name", selfHealName,
		"--client-pid=-6",
		"--xlator-option", "*replicate*.node-uuid="+r.config.PeerID.String(),
	)
}

// start runs a program in a session of its own, sharing nothing with the
// daemon: no pipe, no other descriptor than f names, and no environment, which may hold secrets.
func (r *Runner) start(program string, f Files, args ...string) (*Process, error) {
	path, err := install.Find(program)
	if err != nil {
		return nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	log, err := os.OpenFile(f.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the log of %s: %w", program, err)
	}
	defer log.Close()
	tail := tailOf(f.Log)

	// Go opens nothing inheritable, but the daemon may itself have inherited
	// something. Kernels before 5.11 cannot do this, and can do without.
	_ = unix.CloseRange(3, uint(^uint32(0)), unix.CLOSE_RANGE_CLOEXEC)

	argv := append([]string{path, "--no-daemon",
		"--pid-file", f.PID, "--socket-file", r.socketAddress(f.Socket), "--log-file", f.Log}, args...)
	inherited := []uintptr{null.Fd(), log.Fd(), log.Fd()}
	if f.inherited != nil {
		inherited = append(inherited, f.inherited.Fd())
	}
	starting.RLock()
	defer starting.RUnlock()
	started := time.Now()
	pid, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{
		Dir:   r.config.RunDir,
		Env:   []string{"PATH=" + command.SystemPath, "LC_ALL=C"},
		Files: inherited,
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	crash.Point("started a process")
	// Until the child is reaped, its id cannot come to mean another process.
	pidfd, err := openPidfd(pid)
	if err != nil {
		_ = unix.Kill(pid, unix.SIGKILL)
		_, _ = unix.Wait4(pid, nil, 0, nil)
		return nil, fmt.Errorf("watch %s: %w", program, err)
	}
	return watch(pid, pidfd, started, tail), nil
}
