package volfile

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/bricklayer-storage/bricklayer/state"
)

func (l Layout) connection(slot state.Slot, b state.Brick, login options) translator {
	which := ClientGraph
	if l.healer {
		which = HealGraph
	}
	wait := pingTimeout(l.Volume, which)
	ping := wait
	if slices.Contains(l.Silent, b.PeerID) {
		ping = min(wait, silentPingTimeout)
	}
	opts := options{
		"remote-host":              b.Host,
		"remote-subvolume":         b.Path,
		"transport-type":           "tcp",
		"transport.address-family": addressFamily(b.Host),
		// This tells a self-heal daemon from a mount when it asks for the brick's port.
		"send-gids": strconv.FormatBool(!l.healer),
		// A brick that has lost a file's locks is not opened again for their holder, whose
		// writes then fail once too few bricks know of them.
		"strict-locks": On,
		// The ping finds a hung brick, and TCP a silent host. Only the first can be
		// changed on a connection that is open.
		pingTimeoutName:              strconv.Itoa(ping),
		"transport.tcp-user-timeout": strconv.Itoa(tcpTimeout(wait)),
		// A connection that is never quiet for long gives both ends the whole wait
		// from the start of a pause.
		"transport.socket.keepalive-time":     "2",
		"transport.socket.keepalive-interval": "1",
	}
	if port := l.ClientPorts[b.PeerID]; port != 0 && port != defaultClientPort {
		opts["remote-port"] = strconv.Itoa(port)
	}
	maps.Copy(opts, login)
	return translator{name: slot.Name, kind: "protocol/client", options: opts}
}

func serverOptions(v state.Volume, b state.Brick) options {
	opts := options{
		"transport-type":           "tcp",
		"transport.address-family": addressFamily(b.Host),
		"transport.listen-backlog": "1024",
		"auth-path":                b.Path,
		// GlusterFS's default. A running brick keeps its value if the line goes.
		"inode-lru-limit": "16384",
		// At this many open requests a brick stops reading from a client, which
		// then takes a slow disk for a dead host. The default is 64.
		"rpc.outstanding-rpc-limit":           "512",
		"transport.tcp-user-timeout":          brickTimeout(PingTimeout(v)),
		"transport.socket.keepalive":          "1",
		"transport.socket.keepalive-time":     "2",
		"transport.socket.keepalive-interval": "2",
		"transport.socket.keepalive-count":    "5",
	}
	opts["auth.addr."+b.Path+".allow"] = "*"
	opts["auth.login."+b.Path+".allow"] = v.Login.Username
	opts["auth.login."+v.Login.Username+".password"] = v.Login.Password
	return opts
}

// ListensAt reports whether a brick that was started for its recorded host also takes
// connections at another of the machine's. A socket for IPv6 takes IPv4 too.
func ListensAt(b state.Brick, host string) bool {
	return addressFamily(b.Host) == "inet6" || addressFamily(host) == "inet"
}

// addressFamily takes a host name for IPv4, as stock glusterd does.
func addressFamily(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is6() {
		return "inet6"
	}
	return "inet"
}
