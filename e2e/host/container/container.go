// Package container makes each host a Docker container, on an internal network
// that belongs to the hosts alone. It needs root, and an engine on this machine.
//
// Every power-on is a new container on the same directories. Commands enter its
// namespaces directly, which takes a small part of the time of "docker exec";
// they end with the container, but have the caller's rights and control groups.
//
// All that a network makes has a label that is unique to it, and is removed by
// that label even if the calling process is killed.
package container

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/host/internal/site"
)

// sweep removes what has a label, one container at a time: see InTurn. It looks
// again after each removal, since the engine may still be making or removing one.
const sweep = `for _ in $(seq 30); do
	if containers=$(docker ps -aq --filter "label=$1") && networks=$(docker network ls -q --filter "label=$1"); then
		[ -n "$containers$networks" ] || exit 0
		for container in $containers; do docker rm -f $container; done
		docker network rm $networks && continue
	fi
	sleep 1
done; exit 1`

// Check says why this machine cannot run hosts from an image, or returns nil.
func Check(image string) error {
	if err := site.Check(); err != nil {
		return err
	}
	if _, err := docker("image", "inspect", "--format", "{{.Id}}", image); err != nil {
		return fmt.Errorf(`start Docker and run "make image": %w`, err)
	}
	return nil
}

// Driver makes hosts from an image that has GlusterFS.
func Driver(image string) host.Driver {
	return func(logDir string) (host.Network, error) {
		p := &platform{image: image, label: "bricklayer.e2e=" + uuid.NewString()}
		var err error
		if p.sweeper, err = host.NewSweeper(sweep, p.label); err != nil {
			return nil, err
		}
		return site.New(logDir, p)
	}
}

type platform struct {
	image, label string
	// network also begins the name of each container.
	network string
	sweeper *host.Sweeper
	turn    sync.Mutex
}

func (p *platform) Open(scratch string) (site.Bridge, error) {
	p.network = filepath.Base(scratch)
	var err error
	// Only the engine knows for sure that no other run has taken a subnet.
	for range 20 {
		var address netip.Prefix
		if address, err = unusedSubnet(); err != nil {
			break
		}
		var id string
		id, err = docker("network", "create", "--internal", "--label", p.label,
			"--subnet", address.Masked().String(), "--gateway", address.Addr().String(), p.network)
		if err == nil {
			ns, err := os.Open("/proc/self/ns/net")
			return site.Bridge{Name: fmt.Sprintf("br-%.12s", id), Address: address, Namespace: ns}, err
		}
		if !strings.Contains(err.Error(), "overlap") {
			break
		}
	}
	return site.Bridge{}, err
}

// unusedSubnet returns the first address of a subnet in which the machine has
// none. It is in 198.18.0.0/15, which RFC 2544 sets aside for tests.
func unusedSubnet() (netip.Prefix, error) {
	own, err := net.InterfaceAddrs()
	if err != nil {
		return netip.Prefix{}, err
	}
	for _, i := range rand.Perm(512) {
		subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18 + byte(i>>8), byte(i), 1}), 24)
		if !slices.ContainsFunc(own, func(a net.Addr) bool {
			taken, err := netip.ParsePrefix(a.String())
			return err == nil && taken.Overlaps(subnet)
		}) {
			return subnet, nil
		}
	}
	return netip.Prefix{}, errors.New("this machine uses all of 198.18.0.0/15, where the hosts would be")
}

func (p *platform) container(spec site.Spec) string { return p.network + "-" + spec.Name }

// InTurn lets one container join or leave the network at a time. Docker 20.10
// can miscount a network's endpoints if several change at once, and then refuses
// to remove the network until the engine is restarted.
func (p *platform) InTurn(f func() error) error {
	p.turn.Lock()
	defer p.turn.Unlock()
	return f()
}

func (p *platform) Launcher(spec site.Spec) *exec.Cmd {
	args := []string{
		"run", "--rm", "--interactive", "--pull", "never", "--log-driver", "none",
		"--device", "/dev/fuse", "--device", "/dev/loop-control",
		"--label", p.label, "--name", p.container(spec), "--hostname", spec.Name,
		"--network", p.network, "--ip", spec.Address.Addr().String(),
		"--sysctl", "net.ipv4.conf.all.arp_notify=1",
		"--tmpfs", "/run:exec", "--tmpfs", "/tmp:exec", "--tmpfs", "/mnt:exec",
		"--mount", bind(spec.NamesDir, namesDir) + ",readonly",
	}
	for inside, outside := range spec.Dirs {
		args = append(args, "--mount", bind(outside, inside))
	}
	return command(slices.Concat(args, []string{p.image}, site.InitCommand())...)
}

// bind is a value for --mount, which is a line of CSV.
func bind(outside, inside string) string {
	return `type=bind,"source=` + strings.ReplaceAll(outside, `"`, `""`) + `",target=` + inside
}

func (p *platform) FindInit(spec site.Spec, _ *exec.Cmd) (*os.Process, error) {
	text, err := docker("container", "inspect", "--format", "{{.State.Pid}}", p.container(spec))
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(text)
	if err != nil {
		return nil, fmt.Errorf("the process id of %s: %w", p.container(spec), err)
	}
	// The id would mean some other process if the engine ran elsewhere.
	ours, err := os.Stat(spec.NamesDir)
	if err != nil {
		return nil, err
	}
	if seen, err := os.Stat(fmt.Sprintf("/proc/%d/root%s", pid, namesDir)); err != nil || !os.SameFile(ours, seen) {
		return nil, fmt.Errorf("process %d is not %s: the Docker engine must run on this machine", pid, p.container(spec))
	}
	return os.FindProcess(pid)
}

// Unplug has nothing to do: the engine removes the port with its container.
func (*platform) Unplug(string) error { return nil }

func (p *platform) Close() error {
	if err := p.sweeper.Sweep(); err != nil {
		return fmt.Errorf("remove what Docker has with the label %s: %w", p.label, err)
	}
	return nil
}

func command(args ...string) *exec.Cmd {
	cmd := exec.Command("docker", args...)
	// Ctrl-C at the terminal is for the caller alone.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func docker(args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := command(args...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(bytes.TrimSpace(out)), nil
}
