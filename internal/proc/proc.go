// Package proc reads what the kernel shows of other processes. A process may end
// at any point, and Ended tells the errors that this causes.
package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// PIDs lists the ids of all processes, in order.
func PIDs() ([]int, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	pids := make([]int, len(all))
	for i, p := range all {
		pids[i] = p.PID
	}
	slices.Sort(pids)
	return pids, nil
}

// Ended reports whether an error means that the process has gone.
func Ended(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) }

// Status is the state of a process.
type Status struct {
	Name   string
	Zombie bool
	Parent int
	// Leader is set if it leads its session.
	Leader bool
	// OurUser is set if it belongs to this process's user.
	OurUser bool
	Started time.Time
}

// StatusOf reads the state of a process, which a zombie has too.
func StatusOf(pid int) (Status, error) {
	var owner unix.Stat_t
	if err := unix.Stat(fmt.Sprintf("/proc/%d", pid), &owner); err != nil {
		return Status{}, err
	}
	stat, err := read(pid, procfs.Proc.Stat)
	if err != nil {
		return Status{}, err
	}
	// The library's StartTime goes by the time of the boot, which is known only to the second.
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		return Status{}, err
	}
	const tick = 10 * time.Millisecond // USER_HZ is 100
	return Status{
		Name:    stat.Comm,
		Zombie:  stat.State == "Z",
		Parent:  stat.PPID,
		Leader:  stat.Session == pid,
		OurUser: int(owner.Uid) == os.Geteuid(),
		Started: time.Now().Add(time.Duration(stat.Starttime)*tick - time.Duration(uptime.Nano())),
	}, nil
}

func read[T any](pid int, file func(procfs.Proc) (T, error)) (T, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		var none T
		return none, err
	}
	return file(p)
}

// Args is a command line.
type Args []string

// ArgsOf reads the command line of a process. A zombie has none. Empty arguments
// keep their places, except at the end.
func ArgsOf(pid int) (Args, error) { return read(pid, procfs.Proc.CmdLine) }

// Value returns the argument that follows a flag, or "".
func (a Args) Value(flag string) string {
	if i := slices.Index(a, flag); i >= 0 && i+1 < len(a) {
		return a[i+1]
	}
	return ""
}

// Descriptors returns what a process has open, by descriptor. The target of one
// that is closed meanwhile is "". Any other failure to read a target is an error,
// where the library's FileDescriptorTargets would pass over it.
func Descriptors(pid int) (map[int]string, error) {
	fds, err := read(pid, procfs.Proc.FileDescriptors)
	if err != nil {
		return nil, err
	}
	open := make(map[int]string, len(fds))
	for _, fd := range fds {
		target, err := Target(pid, int(fd))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		open[int(fd)] = target
	}
	return open, nil
}

// DescriptorPath is a path that leads to what a process has open.
func DescriptorPath(pid, fd int) string { return fmt.Sprintf("/proc/%d/fd/%d", pid, fd) }

// Target returns the path of what a process has open, also if that was removed.
func Target(pid, fd int) (string, error) {
	target, err := os.Readlink(DescriptorPath(pid, fd))
	return strings.TrimSuffix(target, " (deleted)"), err
}

// SharesNetwork reports whether a process is in this one's network namespace.
func SharesNetwork(pid int) bool {
	own, ownErr := os.Readlink("/proc/self/ns/net")
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
	return ownErr == nil && err == nil && own == theirs
}
