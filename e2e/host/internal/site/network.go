// Package site runs hosts that are sets of Linux namespaces on one bridge,
// whoever makes those. It is all that the drivers have in common.
//
// The hosts share the machine's kernel, so a power cut does not lose writes
// that were still in the page cache.
package site

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// Check says why this machine cannot run hosts, or returns nil.
func Check() error {
	if os.Geteuid() != 0 {
		return errors.New("the hosts need root")
	}
	if _, err := exec.LookPath("ip"); err != nil {
		return fmt.Errorf("install iproute2: %w", err)
	}
	for _, device := range []string{"/dev/fuse", "/dev/loop-control"} {
		if _, err := os.Stat(device); err != nil {
			return fmt.Errorf("load the fuse and loop kernel modules: %w", err)
		}
	}
	return nil
}

type network struct {
	scratch  *host.Scratch
	logDir   string
	platform Platform
	bridge   Bridge

	mu        sync.Mutex
	hosts     []*machine
	addresses map[string]netip.Addr
	// last is the address that was given out last.
	last netip.Addr
}

// New makes a network on a platform. The hosts' disks are under the temporary
// directory.
func New(logDir string, platform Platform) (host.Network, error) {
	logDir, err := filepath.Abs(logDir)
	if err != nil {
		return nil, err
	}
	scratch, err := host.NewScratch()
	if err != nil {
		return nil, err
	}
	n := &network{scratch: scratch, logDir: logDir, platform: platform, addresses: map[string]netip.Addr{}}
	if err = os.Mkdir(n.namesDir(), 0o755); err == nil {
		n.bridge, err = platform.Open(scratch.Dir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make the network: %w", err), n.Close())
	}
	n.last = n.bridge.Address.Addr()
	return n, nil
}

// namesDir holds the file that is /etc/hosts on every host.
func (n *network) namesDir() string { return filepath.Join(n.scratch.Dir, ".names") }

func (n *network) AddHost(name string) (host.Host, error) {
	if !regexp.MustCompile(`^[a-z][a-z0-9-]{0,62}$`).MatchString(name) {
		return nil, fmt.Errorf("host name %q: use lower-case letters, digits and hyphens", name)
	}
	m, err := n.register(name)
	if err != nil {
		return nil, err
	}
	for _, dir := range m.dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
	}
	if err := m.PowerOn(); err != nil {
		return nil, err
	}
	return m, nil
}

func (n *network) register(name string) (*machine, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, taken := n.addresses[name]; taken {
		return nil, fmt.Errorf("the network already has a host named %s", name)
	}
	m := newMachine(n, name, len(n.hosts))
	n.hosts = append(n.hosts, m)
	return m, n.assignLocked(name)
}

// assignLocked gives a host the next address and tells every host of it.
func (n *network) assignLocked(name string) error {
	if !n.bridge.Address.Contains(n.last.Next().Next()) {
		return fmt.Errorf("no address of %s is left for %s", n.bridge.Address.Masked(), name)
	}
	n.last = n.last.Next()
	n.addresses[name] = n.last
	var names strings.Builder
	names.WriteString("127.0.0.1 localhost\n")
	for _, m := range n.hosts {
		fmt.Fprintln(&names, n.addresses[m.name], m.name)
	}
	return renameio.WriteFile(filepath.Join(n.namesDir(), "hosts"), []byte(names.String()), 0o644)
}

func (n *network) reassign(name string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.assignLocked(name)
}

func (n *network) address(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.addresses[name]
}

func (n *network) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	// A name would be resolved, and then dialled, from other threads: those
	// are on the machine's own network.
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, fmt.Errorf("dial %s: need an IP address and a port: %w", address, err)
	}
	if !n.bridge.Address.Contains(to.Addr()) {
		return nil, fmt.Errorf("dial %s: the network is %s", address, n.bridge.Address.Masked())
	}
	err = Within(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	}, n.bridge.Namespace)
	return conn, err
}

func (n *network) Close() error {
	n.mu.Lock()
	hosts := n.hosts
	n.mu.Unlock()

	errs := make([]error, len(hosts))
	var wg sync.WaitGroup
	for i, m := range hosts {
		wg.Go(func() {
			if err := m.PowerOff(); !errors.Is(err, host.ErrPoweredOff) {
				errs[i] = err
			}
		})
	}
	wg.Wait()
	n.bridge.Namespace.Close()
	return errors.Join(append(errs, n.platform.Close(), n.scratch.Remove())...)
}

// ip runs commands of ip(8) in the calling thread's network namespace.
func ip(commands ...string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", strings.Join(commands, "; "), err, out)
	}
	return nil
}

// IP runs commands of ip(8) in a network namespace.
func IP(ns *os.File, commands ...string) error {
	return Within(func() error { return ip(commands...) }, ns)
}
