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
	noNFS       = "the pool runs no NFS server, but NFS-Ganesha can export its volumes"
	noRebalance = "it concerns rebalancing, which is not supported"
)

// withheld maps each reason for not offering an option to the options that it
// covers. A name with no translator covers that name in all of them, and one
// that ends in "*" covers those that start so.
func withheld() map[string][]string {
	return map[string][]string{
		"the pool sets it, and another value would cut the volume off from its data": {
			"directory", "volume-id", "glusterd-uuid", "node-uuid", "unique-id", "remote-host", "remote-port", "remote-subvolume",
			"username", "password", "auth-path", "transport-type", "transport.socket.listen-port",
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
		"it follows from the addresses of the peers":                                {"transport.address-family"},
		"it must name a brick of every subvolume; use read-subvolume-index":         {"read-subvolume"},
		"it needs another arrangement of translators, which the pool does not make": {"parallel-readdir"},
		"it needs processes started with a global thread pool, which these are not": {
			"global-threading", "brick-threads", "client-threads",
		},
		"thin arbiters are not supported; create the volume with an arbiter brick": {"thin-arbiter"},
		"GlusterFS accepts it and does nothing with it": {
			"data-change-log", "metadata-change-log", "entry-change-log", "quorum-reads", "use-compound-fops",
			"transport.socket.own-thread", "protocol/client.transport.listen-backlog",
		},
		"a brick would do its disk work on the threads that answer pings, and clients would drop it": {"performance/io-threads.pass-through"},
		noTLS: {"ssl-*", "transport.socket.ssl-*"},
		noRebalance: {
			"rebal*", "lock-migration", "force-migration", "weighted-rebalance", "cluster/distribute.ensure-durability",
		},
	}
}

// everyday lists the options that GlusterFS calls advanced and that need no flag
// here: those of access, of stock's groups and of the usual tuning guides.
func everyday() []string {
	return strings.Fields(`
		auth.allow auth.reject server.root-squash server.all-squash server.anonuid server.anongid server.manage-gids
		storage.owner-uid storage.owner-gid storage.create-mask storage.create-directory-mask storage.force-create-mode
		storage.force-directory-mode storage.batch-fsync-delay-usec storage.build-pgfid features.read-only
		diagnostics.brick-log-level diagnostics.client-log-level diagnostics.latency-measurement diagnostics.count-fop-hits
		network.ping-timeout network.frame-timeout network.remote-dio network.inode-lru-limit client.event-threads server.event-threads
		server.outstanding-rpc-limit
		features.shard features.shard-block-size features.cache-invalidation features.cache-invalidation-timeout
		cluster.lookup-optimize cluster.readdir-optimize cluster.eager-lock cluster.quorum-type cluster.choose-local
		cluster.read-hash-mode cluster.consistent-metadata cluster.self-heal-daemon cluster.heal-timeout cluster.locking-scheme
		cluster.data-self-heal-algorithm cluster.self-heal-window-size cluster.shd-max-threads cluster.shd-wait-qlength
		disperse.shd-max-threads disperse.shd-wait-qlength disperse.eager-lock disperse.other-eager-lock
		performance.write-behind performance.read-ahead performance.readdir-ahead performance.io-cache performance.open-behind
		performance.quick-read performance.nl-cache performance.stat-prefetch performance.client-io-threads
		performance.io-thread-count performance.high-prio-threads performance.normal-prio-threads performance.low-prio-threads
		performance.least-prio-threads performance.cache-size performance.cache-max-file-size performance.cache-min-file-size
		performance.cache-refresh-timeout performance.qr-cache-timeout performance.write-behind-window-size performance.flush-behind
		performance.strict-o-direct performance.read-after-open performance.read-ahead-page-count performance.rda-cache-limit
		performance.cache-invalidation performance.md-cache-timeout performance.cache-samba-metadata performance.xattr-cache-list
		performance.nl-cache-timeout performance.nl-cache-limit performance.nl-cache-positive-entry`)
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
	if !e.Settable && len(e.stockNames) == 0 && e.key.Name != "sys-log-level" {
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
	case s.Name == "ganesha.enable":
		return "the pool writes no exports, so add the volume to ganesha.conf yourself"
	case strings.HasPrefix(s.Name, "cluster.server-quorum"):
		return "stock glusterd would stop bricks that lose its quorum; here they keep serving, and each write needs a quorum of its own bricks"
	case s.Name == "cluster.brick-multiplex", s.Name == "cluster.max-bricks-per-process":
		return "it is an option of the whole pool, which 'glustercli volume set all " + s.Name + " VALUE' changes"
	case s.Kind == "mgmt/glusterd":
		return "it is a setting of stock glusterd, which does not run here, and 'glustercli volume get all all' lists the pool's own"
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
