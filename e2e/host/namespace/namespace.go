// Package namespace makes hosts out of Linux namespaces. It needs root.
//
// Each host has its own network, mount, PID, IPC and UTS namespace and a root
// directory that borrows only the machine's programs and devices. The bridge
// between the hosts is in a network namespace of its own. No namespace has a
// name, so all of them end with the calling process, however it ends.
package namespace

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/host/internal/site"
)

const (
	bridge        = "bridge"
	bridgeAddress = "10.77.0.1/16"
)

// Check says why this machine cannot run hosts, or returns nil.
func Check() error { return site.Check() }

// New is a host.Driver. The hosts' disks are under the temporary directory.
func New(logDir string) (host.Network, error) { return Driver("/")(logDir) }

// Driver is New for hosts that borrow the programs below another root directory.
func Driver(system string) host.Driver {
	return func(logDir string) (host.Network, error) {
		if err := Check(); err != nil {
			return nil, err
		}
		return site.New(logDir, &platform{system: system})
	}
}

type platform struct {
	system  string
	scratch string
	// ns is the bridge's network namespace. Only this descriptor keeps it.
	ns *os.File
}

func (p *platform) Open(scratch string) (site.Bridge, error) {
	p.scratch = scratch
	err := site.OnOwnThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make a network namespace: %w", err)
		}
		p.ns, err = os.Open("/proc/thread-self/ns/net")
		return err
	})
	if err == nil {
		// Left to itself, a bridge changes its MAC address as ports come and go.
		err = site.IP(p.ns, "link add "+bridge+" address 02:00:00:00:ff:ff type bridge",
			"address add "+bridgeAddress+" dev "+bridge,
			"link set "+bridge+" up")
	}
	return site.Bridge{Name: bridge, Address: netip.MustParsePrefix(bridgeAddress), Namespace: p.ns}, err
}

// InTurn never waits: the kernel starts and ends any number of hosts at once.
func (*platform) InTurn(f func() error) error { return f() }

func (*platform) Launcher(site.Spec) *exec.Cmd {
	args := site.InitCommand()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = &unix.SysProcAttr{
		Setsid:     true,
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
	}
	return cmd
}

func (*platform) FindInit(_ site.Spec, launcher *exec.Cmd) (*os.Process, error) {
	return launcher.Process, nil
}

func (p *platform) Furnish(spec site.Spec, b *site.Boot) (string, error) {
	if err := p.makeRoot(spec, b); err != nil {
		return "", err
	}
	port := fmt.Sprintf("port%d", spec.Index)
	err := site.IP(p.ns,
		fmt.Sprintf("link add %s type veth peer name eth0 address %s netns %d", port, spec.MAC, b.PID()),
		"link set "+port+" master "+bridge+" up")
	if err != nil {
		return "", err
	}
	return port, site.IP(b.Net(), "link set lo up", "address add "+spec.Address.String()+" dev eth0", "link set eth0 up")
}

func (p *platform) Unplug(port string) error { return site.IP(p.ns, "link delete "+port) }

// Close has nothing to do: the bridge ends with its namespace.
func (*platform) Close() error { return nil }
