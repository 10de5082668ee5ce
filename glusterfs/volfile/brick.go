package volfile

import (
	"fmt"
	"net/netip"
	"path"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Brick makes the volfile of one of a volume's bricks. The text holds the
// volume's login.
//
// The graph is stock glusterd's without the translators that it leaves
// switched off, such as quota, trash and changelog.
func Brick(v state.Volume, b state.Brick) (string, error) {
	subvol, slot, ok := findSlot(v, b.ID)
	if !ok {
		return "", fmt.Errorf("brick %s fills no slot of volume %s", b.ID, v.Name)
	}
	if err := CheckPath(b.Path); err != nil {
		return "", err
	}

	g := graph{{name: v.Name + "-posix", kind: "storage/posix", options: options{
		"directory":           b.Path,
		"volume-id":           v.ID.String(),
		"fips-mode-rchecksum": "on",
		// Each brick counts its file system as its own, even an explicit one.
		"shared-brick-count": "1",
	}}}
	if slot.Arbiter {
		g.stack(v.Name+"-arbiter", "features/arbiter", nil)
	}
	g.stack(v.Name+"-access-control", "features/access-control", nil)
	// It is there even while it is off, because a brick cannot switch graphs.
	g.stack(v.Name+"-read-only", "features/read-only", nil)
	g.stack(v.Name+"-locks", "features/locks", nil)
	g.stack(v.Name+"-upcall", "features/upcall", nil)
	g.stack(v.Name+"-io-threads", "performance/io-threads", nil)
	g.stack(v.Name+"-selinux", "features/selinux", options{"selinux": "on"})
	g.stack(v.Name+"-index", "features/index", indexOptions(v, subvol, b))
	// Clients ask for a brick by the name of this translator.
	g.stack(b.Path, "debug/io-stats", options{"unique-id": b.Path, "volume-id": v.ID.String(), "log-level": logLevel})
	g.stack(v.Name+"-server", "protocol/server", serverOptions(v, b))
	return g.tuned(BrickGraph, v).render()
}

func findSlot(v state.Volume, brick uuid.UUID) (state.Subvol, state.Slot, bool) {
	for _, subvol := range v.AllSubvols() {
		for _, slot := range subvol.Slots {
			if slot.ID == brick {
				return subvol, slot, true
			}
		}
	}
	return state.Subvol{}, state.Slot{}, false
}

func indexOptions(v state.Volume, subvol state.Subvol, b state.Brick) options {
	opts := options{"index-base": path.Join(b.Path, ".glusterfs/indices")}
	if subvol.Kind == state.Disperse {
		opts["xattrop64-watchlist"] = "trusted.ec.dirty"
		return opts
	}
	// A plain brick watches these too: it may become a replica while it runs.
	opts["xattrop-pending-watchlist"] = "trusted.afr." + v.Name + "-"
	opts["xattrop-dirty-watchlist"] = "trusted.afr.dirty"
	return opts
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
