// Package host describes the machines that end-to-end scenarios run on. A
// driver, package namespace or container, supplies them.
package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

// These directories have the same path on every host and outlive a power cut.
// Whatever else a host writes, as under /run, /mnt and /tmp, is lost with it.
// /usr is read-only.
const (
	StateDir      = "/var/lib/glusterd2"
	LogDir        = "/var/log/glusterd2"
	GlusterLogDir = "/var/log/glusterfs"
	// DiskDir has room for devices.
	DiskDir = "/srv/bricks"
	// BinDir comes first in every command's PATH.
	BinDir = "/opt/bricklayer/bin"
)

const (
	// DaemonPath is the program that StartDaemon runs.
	DaemonPath = BinDir + "/glusterd2"
	// ConsolePath collects the standard output and error of every daemon
	// that StartDaemon ran.
	ConsolePath = LogDir + "/console.log"
	// RacePrefix is followed by a dot and a process id in the name of the file
	// to which a program with the race detector reports, however it was started.
	RacePrefix = LogDir + "/race"
)

// ErrPoweredOff is returned by operations that need a running host.
var ErrPoweredOff = errors.New("the host is powered off")

// A Driver makes an empty network. Each host's LogDir and GlusterLogDir are
// kept below logDir, which the driver never removes.
type Driver func(logDir string) (Network, error)

// A Network joins hosts to each other and to nothing else. It is safe for
// concurrent use, as are its hosts.
type Network interface {
	// AddHost makes a host, powered on, that the others can reach by name.
	AddHost(name string) (Host, error)
	// DialContext connects to an IP address and port from a place on the
	// network that is none of the hosts.
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// Close powers off every host and removes all that it had but its logs.
	Close() error
}

// A Host is one machine. Process ids are those that the host itself sees.
type Host interface {
	Name() string
	Address() netip.Addr
	// ChangeAddress moves the host, on or off, to an address that no host has
	// had. Its name follows.
	ChangeAddress() error

	// PowerOn boots the host, with its link up and no daemon running.
	PowerOn() error
	// PowerOff silences the host, so that no connection is reset, and ends
	// all its processes. It returns once its mounts and loop devices are gone.
	PowerOff() error
	PoweredOn() bool
	// SetSystem has the host take its programs and libraries from another
	// root directory of the real machine, from its next power-on. A host that
	// is a container then fails to boot.
	SetSystem(root string)

	// CutLink drops all traffic to and from the host until RestoreLink.
	CutLink() error
	RestoreLink() error

	// StartDaemon runs DaemonPath. It fails while the last one still runs.
	StartDaemon(args ...string) error
	// SignalDaemon signals the daemon and none of its children.
	SignalDaemon(sig syscall.Signal) error
	// DaemonPID reports the daemon's process id, and whether it still exists.
	DaemonPID() (pid int, running bool)

	// Start runs a program as root and does not wait for it.
	Start(cmd Command) (Process, error)
	// LoopDevices maps each loop device that is attached to a file of this
	// host to the path of that file.
	LoopDevices() (map[string]string, error)
	// OutsidePath says where the caller can reach a file that outlives a power
	// cut, also while the host is off. It fails for any other path.
	OutsidePath(path string) (string, error)
}

// Command is a program with its arguments.
type Command struct {
	Args []string
	// Stdin is empty if nil.
	Stdin io.Reader
}

// Result is what a program left when it ended.
type Result struct {
	Stdout, Stderr string
	// ExitCode is -1 if a signal or a power cut ended the program.
	ExitCode int
}

// A Process is a program that was started on a host.
type Process interface {
	PID() int
	Signal(sig syscall.Signal) error
	// Wait fails only if ctx ends first, and then leaves the program running.
	Wait(ctx context.Context) (Result, error)
}

// Run runs a command to its end, or kills it when ctx ends. A non-zero exit
// status is an error, and comes with a complete Result.
func Run(ctx context.Context, h Host, cmd Command) (Result, error) {
	what := h.Name() + ": " + strings.Join(cmd.Args, " ")
	process, err := h.Start(cmd)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", what, err)
	}
	result, err := process.Wait(ctx)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", what, errors.Join(err, process.Signal(syscall.SIGKILL)))
	}
	if result.ExitCode != 0 {
		return result, fmt.Errorf("%s: exit status %d: %s", what, result.ExitCode, strings.TrimSpace(result.Stderr))
	}
	return result, nil
}
