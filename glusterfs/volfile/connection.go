package volfile

import (
	"maps"
	"net/netip"
	"strconv"

	"github.com/bricklayer-storage/bricklayer/state"
)

func (l Layout) connection(slot state.Slot, b state.Brick, login options) translator {
	opts := options{
		"remote-host":              b.Host,
		"remote-subvolume":         b.Path,
		"transport-type":           "tcp",
		"transport.address-family": addressFamily(b.Host),
		"send-gids":                "true",
		// A hung brick process stalls I/O for up to twice this long. Stock
		// glusterd's choice is 42 s.
		"ping-timeout": "10",
		// A silent host stalls I/O, and a new mount, for this long. Without
		// it I/O waits for the ping, and a mount for a fixed 10 s.
		"transport.tcp-user-timeout": "5",
		// That limit also ends an idle connection, so probe early enough
		// for it to take three lost probes and not one.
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
		"rpc.outstanding-rpc-limit": "512",
		// A dead client's locks block all others until the brick gives up on
		// it. That takes 20 s, so that a client which is only cut off has
		// given up first, and no longer counts on its locks.
		"transport.tcp-user-timeout":          "20",
		"transport.socket.keepalive":          "1",
		"transport.socket.keepalive-time":     "10",
		"transport.socket.keepalive-interval": "2",
		"transport.socket.keepalive-count":    "5",
	}
	opts["auth.addr."+b.Path+".allow"] = "*"
	opts["auth.login."+b.Path+".allow"] = v.Login.Username
	opts["auth.login."+v.Login.Username+".password"] = v.Login.Password
	return opts
}

// addressFamily takes a host name for IPv4, as stock glusterd does.
func addressFamily(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is6() {
		return "inet6"
	}
	return "inet"
}
