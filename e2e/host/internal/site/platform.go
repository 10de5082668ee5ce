package site

import (
	"net/netip"
	"os"
	"os/exec"
)

// A Platform makes the bridge of one network and the namespaces of its hosts.
type Platform interface {
	// Open makes the bridge. The name of the scratch directory is unique on
	// the machine, and the platform may keep files there.
	Open(scratch string) (Bridge, error)
	// InTurn runs f, which starts or ends a launcher, as soon as the platform
	// can take that.
	InTurn(f func() error) error
	// Launcher returns a command that runs InitCommand in new namespaces,
	// shares its input and output with it, and ends after it.
	Launcher(spec Spec) *exec.Cmd
	// FindInit returns the process that a running launcher made.
	FindInit(spec Spec, launcher *exec.Cmd) (*os.Process, error)
	// Furnish makes a new host what its Spec says. It returns the name of the
	// bridge's port that leads to the host's eth0.
	Furnish(spec Spec, b *Boot) (port string, err error)
	// Unplug removes the port of a host whose launcher has ended.
	Unplug(port string) error
	// Close removes what Open made, also if that failed or was never called.
	Close() error
}

// Bridge joins the hosts of a network.
type Bridge struct {
	Name string
	// Address is the bridge's own, and the lowest in use.
	Address netip.Prefix
	// Namespace is the network namespace that has the bridge. The network
	// closes it.
	Namespace *os.File
}

// Spec describes a host at one power-on.
type Spec struct {
	Name string
	// Index is unique in the network.
	Index   int
	MAC     string
	Address netip.Prefix
	// Root is where the host's root directory is in its mount namespace.
	Root string
	// System is the directory of the machine that has the host's /usr. If it
	// is empty, the platform chooses.
	System string
	// Dirs maps each persistent directory to its place on the machine.
	Dirs map[string]string
	// NamesDir holds "hosts", which must be the host's /etc/hosts even after
	// it is replaced.
	NamesDir string
}
