// Package guest runs a command on a Linux kernel of its own, so that tests can
// use real LVM on any host. The kernel is Debian's User-Mode Linux, which is
// an ordinary process and needs no hardware virtualisation.
//
// The guest has one CPU, blank disks, device-mapper with thin pools, loop
// devices, FUSE, and no network but loopback. Its root is the host's, read
// only, with empty writable directories at /run, /tmp, /mnt, /etc/lvm,
// /var/log and /var/lib. Its commands run as root.
package guest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

//go:embed init.sh
var initScript []byte

const kernel = "linux.uml"

// Config describes a guest.
type Config struct {
	// Disks holds the size in bytes of each disk. They are sparse on the host.
	Disks []uint64
	// MemoryMiB is 1024 if it is 0.
	MemoryMiB int
	// Env holds KEY=VALUE entries for the command. The host's are not passed on.
	Env []string
}

// Disk is the path in the guest of the disk Config.Disks[i].
func Disk(i int) string { return "/dev/ubd" + string(rune('a'+i)) }

// HostPath is where the guest reads an absolute path of the host, also one
// that a writable directory of its own hides.
func HostPath(path string) string { return filepath.Join("/run/host", path) }

// Check reports what the host lacks to run a guest.
func Check() error {
	for _, need := range [][2]string{{kernel, "user-mode-linux"}, {"busybox", "busybox-static"}} {
		if _, err := exec.LookPath(need[0]); err != nil {
			return fmt.Errorf("%s is not in PATH: install the Debian package %s", need[0], need[1])
		}
	}
	return nil
}

// Run boots a guest, runs a command in it, and powers it off. It returns the
// command's standard output and error, also when that fails or ctx ends.
func Run(ctx context.Context, cfg Config, program string, args ...string) ([]byte, error) {
	if err := Check(); err != nil {
		return nil, err
	}
	job, err := os.MkdirTemp("", "guest")
	if err != nil {
		return nil, fmt.Errorf("prepare the guest: %w", err)
	}
	defer os.RemoveAll(job)
	kernelArgs, err := prepare(job, cfg, append([]string{program}, args...))
	if err != nil {
		return nil, fmt.Errorf("prepare the guest: %w", err)
	}

	console, bootErr := boot(ctx, kernelArgs)
	out, _ := os.ReadFile(filepath.Join(job, "out")) // Absent if the guest did not boot.
	text, err := os.ReadFile(filepath.Join(job, "status"))
	switch status := strings.TrimSpace(string(text)); {
	case err != nil:
		return out, fmt.Errorf("the guest ended before its command did: %w; its console ends:\n%s",
			errors.Join(context.Cause(ctx), bootErr, err), console[max(0, len(console)-4096):])
	case status != "0":
		return out, fmt.Errorf("%s exited with status %s in the guest", program, status)
	}
	return out, nil
}

// prepare fills the job directory and returns the kernel's arguments.
func prepare(job string, cfg Config, argv []string) ([]string, error) {
	if strings.ContainsAny(job, " \t\n,:\"") {
		return nil, fmt.Errorf("%q cannot stand in a kernel command line; set TMPDIR to a plainer path", job)
	}
	script := "exec env"
	for _, word := range append(append([]string{}, cfg.Env...), argv...) {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	err := errors.Join(
		os.WriteFile(filepath.Join(job, "init"), initScript, 0o755),
		os.WriteFile(filepath.Join(job, "command"), []byte(script+"\n"), 0o644),
	)
	memory := cfg.MemoryMiB
	if memory == 0 {
		memory = 1024
	}
	args := []string{
		"mem=" + strconv.Itoa(memory) + "M", "rootfstype=hostfs", "rootflags=/", "ro",
		"init=" + filepath.Join(job, "init"), "uml_dir=" + job, "con=null", "con0=null,fd:1",
	}
	for i, size := range cfg.Disks {
		disk := filepath.Join(job, "disk"+strconv.Itoa(i))
		err = errors.Join(err, os.WriteFile(disk, nil, 0o600), os.Truncate(disk, int64(size)))
		args = append(args, fmt.Sprintf("ubd%d=%s", i, disk))
	}
	return args, err
}

// boot runs the kernel to its end, and returns what it wrote to its console.
func boot(ctx context.Context, args []string) ([]byte, error) {
	// The parent-death signal is tied to the thread that starts the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer confineThread()()

	cmd := exec.CommandContext(ctx, kernel, args...)
	// Without TMPDIR the kernel keeps the guest's memory in /dev/shm, if it can.
	cmd.Env = []string{"HOME=/"}
	// The kernel is many processes, and signals its whole group when it halts.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd.CombinedOutput()
}

// confineThread keeps the calling thread, and all that it starts, on one of its
// processors. The kernel traces its guest's processes, so each of their system
// calls passes between host processes, and that is far dearer across processors.
// It is for speed alone, so a failure does not matter.
func confineThread() (restore func()) {
	var allowed, one unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return func() {}
	}
	for cpu, skip := 0, rand.IntN(allowed.Count()); skip >= 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Zero()
			one.Set(cpu)
			skip--
		}
	}
	_ = unix.SchedSetaffinity(0, &one)
	return func() { _ = unix.SchedSetaffinity(0, &allowed) }
}
