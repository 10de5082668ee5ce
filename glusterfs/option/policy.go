package option

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/glusterfs/xlator"
)

const (
	noTLS       = "TLS between GlusterFS's own processes is not supported"
	noNFS       = "the pool runs no NFS server"
	noRebalance = "it concerns rebalancing, which is not supported"
)

// withheld maps each reason for not offering an option to the options that it
// covers. A name with no translator covers that name in all of them, and one
// that ends in "*" covers those that start so.
func withheld() map[string][]string {
	return map[string][]string{
		"the pool sets it, and another value would cut the volume off from its data": {
			"directory", "volume-id", "glusterd-uuid", "node-uuid", "unique-id", "remote-host", "remote-port", "remote-subvolume",
			"username", "password", "auth-path", "transport-type", "transport.address-family", "transport.socket.listen-port",
			"index-base", "redundancy", "arbiter-count", "xattr-name", "shared-brick-count",
		},
		"the pool sets it, and healing would lose track of writes with another value": {
			"afr-pending-xattr", "afr-dirty-xattr", "xattrop*", "iam-self-heal-daemon", "granular-entry-heal",
			"use-anonymous-inode", "fips-mode-rchecksum",
		},
		"it changes how many bricks a write needs, on which the pool's health, repair and safety checks rely": {
			"quorum-count", "halo-*", "ec-read-mask",
		},
		"it would shut out clients and the self-heal daemon, which connect from unprivileged ports": {
			"rpc-auth-allow-insecure", "client-bind-insecure",
		},
		"it exists to test GlusterFS, and breaks locking or the protocol": {"monkey-unlocking", "testing.*"},
		"a brick may not start with it, depending on its peer's kernel":   {"linux-aio", "linux-io_uring"},
		"the pool reads GlusterFS's logs, and fixes their place and form": {
			"brick-logger", "client-logger", "brick-log-format", "client-log-format",
		},
		"it must name a brick of every subvolume; use read-subvolume-index":                          {"read-subvolume"},
		"it needs another arrangement of translators, which the pool does not make":                  {"parallel-readdir"},
		"it needs processes started with a global thread pool, which these are not":                  {"global-threading", "brick-threads", "client-threads"},
		"thin arbiters are not supported; create the volume with an arbiter brick":                   {"thin-arbiter"},
		"GlusterFS accepts it and does nothing with it":                                              {"data-change-log", "metadata-change-log", "entry-change-log", "quorum-reads", "use-compound-fops", "transport.socket.own-thread", "protocol/client.transport.listen-backlog"},
		"a brick would do its disk work on the threads that answer pings, and clients would drop it": {"performance/io-threads.pass-through"},
		noTLS: {"ssl-*", "transport.socket.ssl-*"},
		noRebalance: {
			"rebal*", "lock-migration", "force-migration", "weighted-rebalance", "cluster/distribute.ensure-durability",
		},
	}
}

// refusal says why an option is not offered, or returns "".
func refusal(e *entry) string {
	covers := func(name string) bool {
		stem, open := strings.CutSuffix(name, "*")
		return name == e.key.Name || name == e.key.String() || (open && strings.HasPrefix(e.key.Name, stem))
	}
	for reason, names := range withheld() {
		if slices.ContainsFunc(names, covers) {
			return reason
		}
	}
	if !e.Settable && len(e.stockNames) == 0 {
		return "GlusterFS does not mark it as one for operators to set"
	}
	return ""
}

// foreignReason says why a stock name leads to no option.
func foreignReason(s xlator.StockName) string {
	switch {
	case strings.Contains(s.Name, "ssl"):
		return noTLS
	case strings.Contains(s.Name, "nfs."):
		return noNFS
	case s.Kind == "mgmt/glusterd":
		return "it is a setting of stock glusterd, which does not run here; GET /v1/cluster/options lists the pool's own"
	case slices.Contains(volfile.Kinds(), s.Kind):
		return fmt.Sprintf("the translator %s has no such option", s.Kind)
	}
	return absent(s.Kind)
}

func absent(kind string) string {
	return fmt.Sprintf("it belongs to the translator %s, which the pool puts in no graph", kind)
}

// narrow adds to an entry what its translator checks in code and not in its table.
func narrow(e *entry) {
	bound := func(low, high float64) { e.Min, e.Max, e.HasMin, e.HasMax = low, high, true, true }
	switch e.key.String() {
	case "storage/posix.batch-fsync-mode":
		e.Values = []string{"none", "syncfs", "syncfs-single-fsync", "syncfs-reverse-fsync", "reverse-fsync"}
	case "features/locks.mandatory-locking":
		e.Values = []string{"off", "file", "forced", "optimal"}
	case "cluster/replicate.data-self-heal":
		// Its table also lists "open", with which it does not start.
		e.Type, e.Values = xlator.Bool, nil
	case "cluster/replicate.quorum-type":
		// The others let a minority write, which the pool's health does not allow for.
		e.Values = []string{"auto"}
	case "cluster/replicate.read-subvolume-index":
		bound(-1, math.MaxInt32)
	case "protocol/server.transport.listen-backlog":
		bound(1, math.MaxInt32)
	case "protocol/client.transport.tcp-user-timeout":
		bound(0, 1013)
	}
	// The kernel's limits.
	switch e.key.Name {
	case "transport.socket.keepalive-time", "transport.socket.keepalive-interval":
		bound(1, math.MaxInt16)
	case "transport.socket.keepalive-count":
		bound(1, math.MaxInt8)
	}
	// Translators keep whole numbers in 32 bits, most of them unsigned.
	if e.Type == xlator.Int || e.Type == xlator.Time {
		if !e.HasMin {
			e.Min, e.HasMin = 0, true
		}
		if !e.HasMax {
			e.Max, e.HasMax = math.MaxInt32, true
		}
	}
}
