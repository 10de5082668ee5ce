package listen

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/internal/durable"
)

// boundName is the file in the state directory that has what the last start bound.
const boundName = "bound.json"

// debianOwnAddress is what /etc/hosts gives a machine's names there.
const debianOwnAddress = "127.0.1.1"

// Binder listens on the hosts of the settings. One that worked at the last start is
// no typing error, so it is bound even if its address or its name server is not up yet.
type Binder struct {
	path, hostname string
	// last and now have the IP address for each host. An empty one is every interface.
	last, now map[string]string
}

// NewBinder reads what the last start bound.
func NewBinder(stateDir string) *Binder {
	b := &Binder{path: filepath.Join(stateDir, boundName), now: map[string]string{}}
	b.hostname, _ = os.Hostname() // Without it, no name is the machine's own.
	// Without the file, every host must work now.
	if raw, err := os.ReadFile(b.path); err == nil && json.Unmarshal(raw, &b.last) != nil {
		b.last = nil
	}
	return b
}

// Listen binds one address.
func (b *Binder) Listen(ctx context.Context, at address.Address) (net.Listener, error) {
	if at.Wildcard() {
		return new(net.ListenConfig).Listen(ctx, "tcp", at.String())
	}
	host := at.Host
	last, worked := b.last[host]
	resolved, err := address.Lookup(ctx, host)
	if err != nil && !worked {
		return nil, err
	} else if at.Host = last; err == nil {
		at.Host = hostToBind(host, b.hostname, resolved, address.Here(), last)
	}
	var config net.ListenConfig
	if worked && at.Host == last {
		config.Control = bindFreely
	}
	b.now[host] = at.Host
	return config.Listen(ctx, "tcp", at.String())
}

// hostToBind picks among a host's addresses. It returns "" for every interface.
func hostToBind(host, hostname string, resolved []netip.Addr, machine address.Machine, last string) string {
	// On Debian a machine's own name is a loopback address, and other machines know it by another.
	if isOwnName(host, hostname, resolved) && slices.ContainsFunc(resolved, netip.Addr.IsLoopback) {
		return ""
	}
	for _, preferred := range []func(netip.Addr) bool{
		func(ip netip.Addr) bool { return ip.String() == last },
		func(ip netip.Addr) bool { return machine.Has(ip.String()) && ip.Is4() },
		func(ip netip.Addr) bool { return machine.Has(ip.String()) },
	} {
		if i := slices.IndexFunc(resolved, preferred); i >= 0 {
			return resolved[i].String()
		}
	}
	return resolved[0].String()
}

// isOwnName tells a name of the machine from one that is meant to keep a port on loopback.
func isOwnName(host, hostname string, resolved []netip.Addr) bool {
	short, _, _ := strings.Cut(host, ".")
	own, _, _ := strings.Cut(hostname, ".")
	return address.IsName(host) && !strings.Contains(host, "localhost") &&
		(strings.EqualFold(short, own) || slices.Contains(resolved, netip.MustParseAddr(debianOwnAddress)))
}

// bindFreely lets a socket of either family bind an address that the machine lacks.
func bindFreely(_, _ string, conn syscall.RawConn) (err error) {
	failure := conn.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_FREEBIND, 1) })
	return errors.Join(failure, err)
}

// Remember saves what was bound, and returns what the operator should know of it.
func (b *Binder) Remember() (warnings []string) {
	machine := address.Here()
	for _, ip := range slices.Compact(slices.Sorted(maps.Values(b.now))) {
		if ip != "" && !address.IsLoopback(ip) && !machine.Has(ip) {
			warnings = append(warnings,
				fmt.Sprintf("this machine does not have the address %s yet; if it is gone for good, change the setting that names it", ip))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(b.now)) {
		if b.now[host] == "" {
			warnings = append(warnings, fmt.Sprintf("%s is a loopback address on this machine, so every interface is bound in its place; "+
				"to bind only one, give its address", host))
		}
	}
	if !maps.Equal(b.last, b.now) {
		raw, _ := json.Marshal(b.now) // A map of strings always encodes.
		if err := durable.WriteFile(b.path, raw, 0o600); err != nil {
			warnings = append(warnings, "cannot note the addresses that were bound: "+err.Error())
		}
	}
	return warnings
}
