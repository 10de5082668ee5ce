// Package testns runs a test binary in namespaces of its own, so that its
// processes, mounts and ports neither meet the machine's nor outlive the run.
package testns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	// insideVar is set for the binary that runs in the namespaces.
	insideVar = "BRICKLAYER_TESTNS"
	// reasonVar says why the namespaces could not be made.
	reasonVar = "BRICKLAYER_TESTNS_FAILURE"
)

// Main is the body of a TestMain. It runs the tests in private mount, network,
// PID and UTS namespaces, with the loopback interface up, their own /proc, and
// an empty /run, /var/log/glusterfs and /var/lib/glusterd. The test binary is
// process 1 there, so everything that it started ends with it.
//
// Where namespaces cannot be made, the tests run in place, and those that call
// Require do not run. Main does not return.
func Main(m *testing.M) {
	if inside() {
		if err := setUp(); err != nil {
			fmt.Fprintln(os.Stderr, "prepare the test namespaces:", err)
			os.Exit(1)
		}
		os.Exit(m.Run())
	}
	err := reexecute()
	var exit *exec.ExitError
	switch {
	case err == nil:
		os.Exit(0)
	case errors.As(err, &exit):
		os.Exit(max(exit.ExitCode(), 1))
	}
	_ = os.Setenv(reasonVar, err.Error()) // only adds detail to Require's message
	os.Exit(m.Run())
}

// Require ends a test that is not in private namespaces or lacks one of the
// programs: as a failure if CI=true, and otherwise as a skip.
func Require(t testing.TB, programs ...string) {
	t.Helper()
	lack := t.Skipf
	if os.Getenv("CI") == "true" {
		lack = t.Fatalf
	}
	if !inside() {
		lack("this test needs root and testns.Main, for private namespaces: %s", os.Getenv(reasonVar))
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			lack("this test needs the program %s", program)
		}
	}
}

func inside() bool { return os.Getenv(insideVar) != "" }

func reexecute() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The death signal follows the thread that forked, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), insideVar+"=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWUTS,
		Pdeathsig:  unix.SIGKILL,
	}
	return cmd.Run()
}

func setUp() error {
	if os.Getpid() != 1 {
		return nil // a test started its own binary again; all is in place
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	for _, dir := range []string{"/run", "/var/log/glusterfs", "/var/lib/glusterd"} {
		err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=0755")
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("mount %s: %w", dir, err)
		}
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up lo: %w", err)
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
