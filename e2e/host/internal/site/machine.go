package site

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// machine is what a host keeps across power cuts.
type machine struct {
	network *network
	name    string
	index   int
	// dirs maps each persistent directory to its place on the real machine.
	dirs map[string]string
	// root is where the host's root directory is in its mount namespace. It
	// is unique on the real machine, and so tells whose a loop device is.
	root string

	mu     sync.Mutex
	boot   *Boot // nil while the host is off
	daemon *process
	system string
}

func newMachine(n *network, name string, index int) *machine {
	home, logs := filepath.Join(n.scratch.Dir, name), filepath.Join(n.logDir, name)
	return &machine{
		network: n,
		name:    name,
		index:   index,
		root:    "/" + filepath.Base(n.scratch.Dir) + "-" + name,
		dirs: map[string]string{
			host.StateDir:      filepath.Join(home, "state"),
			host.DiskDir:       filepath.Join(home, "disk"),
			host.BinDir:        filepath.Join(home, "bin"),
			host.LogDir:        filepath.Join(logs, "glusterd2"),
			host.GlusterLogDir: filepath.Join(logs, "glusterfs"),
		},
	}
}

func (m *machine) Name() string { return m.name }

func (m *machine) Address() netip.Addr { return m.network.address(m.name) }

func (m *machine) OutsidePath(path string) (string, error) {
	for inside, outside := range m.dirs {
		if rest, ok := strings.CutPrefix(filepath.Clean(path)+"/", inside+"/"); ok {
			return filepath.Join(outside, rest), nil
		}
	}
	return "", fmt.Errorf("%s is in no directory that outlives a power cut", path)
}

func (m *machine) PoweredOn() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.boot != nil
}

func (m *machine) SetSystem(root string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.system = root
}

func (m *machine) PowerOn() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.boot != nil {
		return fmt.Errorf("%s is already powered on", m.name)
	}
	spec := Spec{
		Name: m.name, Index: m.index, Root: m.root, System: m.system, Dirs: m.dirs, NamesDir: m.network.namesDir(),
		MAC: fmt.Sprintf("02:00:00:00:%02x:%02x", m.index>>8, m.index&0xff), Address: m.prefix(),
	}
	platform := m.network.platform
	var b *Boot
	err := platform.InTurn(func() (err error) {
		b, err = startInit(platform, spec)
		return err
	})
	if err != nil {
		return fmt.Errorf("power on %s: %w", m.name, err)
	}
	if b.port, err = platform.Furnish(spec, b); err == nil {
		b.mounts, err = os.Open(fmt.Sprintf("/proc/%d/mountinfo", b.PID()))
	}
	if err != nil {
		return errors.Join(fmt.Errorf("power on %s: %w", m.name, err), platform.InTurn(b.kill), b.release())
	}
	m.boot = b
	return nil
}

func (m *machine) prefix() netip.Prefix {
	return netip.PrefixFrom(m.Address(), m.network.bridge.Address.Bits())
}

// whileOn runs f with the host locked in its running state.
func (m *machine) whileOn(f func(b *Boot) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.boot == nil {
		return fmt.Errorf("%s: %w", m.name, host.ErrPoweredOff)
	}
	return f(m.boot)
}

func (m *machine) PowerOff() error {
	return m.whileOn(func(b *Boot) error {
		m.boot, m.daemon = nil, nil
		// The link goes first, or the kernel would close each connection
		// politely. Its interface goes last, so no process sees a change.
		err := errors.Join(
			IP(m.network.bridge.Namespace, "link set "+b.port+" nomaster"),
			m.network.platform.InTurn(b.kill),
			m.network.platform.Unplug(b.port),
			b.release())
		if err != nil {
			return fmt.Errorf("power off %s: %w", m.name, err)
		}
		return nil
	})
}

func (m *machine) CutLink() error {
	return m.whileOn(func(b *Boot) error { return IP(m.network.bridge.Namespace, "link set "+b.port+" nomaster") })
}

func (m *machine) RestoreLink() error {
	return m.whileOn(func(b *Boot) error {
		return IP(m.network.bridge.Namespace, "link set "+b.port+" master "+m.network.bridge.Name)
	})
}

func (m *machine) ChangeAddress() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.network.reassign(m.name); err != nil || m.boot == nil {
		return err
	}
	return IP(m.boot.net, "address flush dev eth0", "address add "+m.prefix().String()+" dev eth0")
}

func (m *machine) Start(cmd host.Command) (host.Process, error) {
	var p *process
	err := m.whileOn(func(b *Boot) (err error) {
		p, err = b.start(cmd, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (m *machine) StartDaemon(args ...string) error {
	return m.whileOn(func(b *Boot) error {
		if m.daemon != nil && m.daemon.running() {
			return fmt.Errorf("the daemon of %s is already running", m.name)
		}
		path, err := m.OutsidePath(host.ConsolePath)
		if err != nil {
			return err
		}
		console, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		if err != nil {
			return err
		}
		defer console.Close()
		m.daemon, err = b.start(host.Command{Args: append([]string{host.DaemonPath}, args...)}, console)
		return err
	})
}

func (m *machine) SignalDaemon(sig syscall.Signal) error {
	return m.whileOn(func(*Boot) error {
		if m.daemon == nil {
			return fmt.Errorf("no daemon was started on %s", m.name)
		}
		return m.daemon.Signal(sig)
	})
}

func (m *machine) DaemonPID() (int, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.daemon == nil {
		return 0, false
	}
	return m.daemon.pid, m.daemon.running()
}

func (m *machine) LoopDevices() (map[string]string, error) {
	loops, err := loopsBelow(m.root)
	files := map[string]string{}
	for _, l := range loops {
		files["/dev/"+l.name] = l.file
	}
	return files, err
}
