package option

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// notesOn says what is not plain about the assignments that v now has: the protection
// that each gives up, and why one has no effect yet.
func (c *Catalog) notesOn(pool Pool, before, v state.Volume, assignments []assignment) ([]string, error) {
	old, err := c.viewOf(before)
	if err != nil {
		return nil, err
	}
	now, err := c.viewOf(v)
	if err != nil {
		return nil, err
	}
	var notes, later []string
	for _, a := range assignments {
		if a.value == "" {
			continue
		}
		if cost := caution(v, general(a.key).String(), a.value); cost != "" {
			notes = append(notes, fmt.Sprintf("with %s %s, %s", a.label(), a.value, cost))
		}
		if why := now.dormant(v, general(a.key), a.value); why != "" && (!a.grouped || a.key.Kind != "cluster/distribute") {
			notes = append(notes, fmt.Sprintf("%s %s", a.label(), why))
		}
		if v.State == state.Started && a.key.ProcessWide() && pool.Policy().SharesProcesses() && old.value(a.key) != a.value {
			later = append(later, a.label())
		}
	}
	notes = append(notes,
		about(later, "bricks share processes, so these take effect when each brick next starts ('glustercli cluster rollout --bricks')")...)
	slices.Sort(notes)
	return slices.Compact(notes), nil
}

// about makes one note for all the names, or none if there are none.
func about(names []string, text string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{text + ": " + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")}
}

// caution says which of the pool's protections a stored value gives up, or returns "".
func caution(v state.Volume, key, value string) string {
	n, _ := strconv.Atoi(value) // only the cases of numbers use it
	off := value == volfile.Off
	const staleNames = "a name that another client has renamed or removed can lead to its old file for as long as that is in use"
	when := func(unsafe bool, cost string) string {
		if unsafe {
			return cost
		}
		return ""
	}
	switch key {
	case "performance/md-cache.md-cache-timeout":
		return when(n > 0, staleNames)
	case "storage/posix.ctime":
		return when(off, staleNames+", and each replica keeps times of its own")
	case "features/locks.mandatory-locking":
		return when(v.Subvols[0].Kind == state.Disperse && volfile.BarsSerializer(v),
			"a file that is looked up as it is being made can lose a fragment or fail to be written")
	case "cluster/disperse.background-heals":
		return when(n > 0, "a file that outgrows a brick while it is appended to can lose synced bytes")
	case "performance/md-cache.global-cache-invalidation":
		return when(off, "a client can go on reading the old bytes of a file that another has overwritten")
	case "performance/write-behind.aggregate-size":
		return when(sizeOf(value) > 0, "a mount can crash and lose what was not synced when the volume fills during small writes")
	case "protocol/client.strict-locks":
		return when(off, "a program whose lock a brick has lost goes on writing, also while another holds that lock")
	case "features/locks.revocation-secs", "features/locks.revocation-max-blocked":
		return when(n > 0, "a brick can take a lock from a client in the middle of a write, and replicas can come to differ")
	case "protocol/client.send-gids":
		return when(off,
			"the pool takes mounts for self-heal daemons, and keeps them from a returning brick until every replica's daemon answers")
	case "protocol/client.ping-timeout":
		if n == 0 {
			return "a mount waits without end for a brick that hangs"
		}
		return when(n < volfile.DefaultPingTimeout,
			fmt.Sprintf("a pause of more than about %d s can fail I/O and cost programs their locks", n/2))
	case "protocol/client.transport.tcp-user-timeout":
		return "a mount's wait for a silent host no longer follows network.ping-timeout, and a shorter pause can fail I/O"
	case "protocol/server.transport.tcp-user-timeout":
		return "a brick's wait for a silent client no longer follows network.ping-timeout, and it can free the locks of one that is still waiting"
	case "protocol/server.transport.socket.keepalive":
		return when(off, "a brick keeps the locks of a dead client that was idle")
	case "protocol/server.transport.socket.keepalive-time", "protocol/client.transport.socket.keepalive-time":
		return when(n > 2, "a connection that was quiet before a pause gets less than the whole network.ping-timeout")
	case "protocol/server.rpc.outstanding-rpc-limit":
		return when(n > 0 && n < 512, "a busy brick stops reading from a client sooner, which then takes a slow disk for a dead host")
	case "protocol/server.dynamic-auth":
		return when(off, "a client that auth.allow or auth.reject shuts out keeps the connections that it has")
	case "storage/posix.health-check-interval":
		return when(n > 0, "a brick stops when its disk is full; the daemon checks for failed disks without it")
	case "storage/posix.max-hardlinks":
		return when(n == 0 || n > 1000, "a file can get more names than its attributes can be listed for, and then cannot be healed")
	case "storage/posix.reserve":
		if v.Subvols[0].Kind == state.Disperse {
			return when(value != "0%", "an append to a full dispersed volume can leave the end of the file unreadable, synced bytes included")
		}
		return when(value == "0%", "clients can fill a brick so far that it has no room to heal")
	case "storage/posix.gfid2path":
		return when(off, "the pool cannot tell the names of new files that wait for a heal")
	case "cluster/replicate.favorite-child-policy":
		return when(value != "none", "GlusterFS settles a split-brain by itself, and discards the writes that only the other copies have")
	case "cluster/replicate.ensure-durability":
		return when(off, "a power loss can leave replicas that differ with no record of it")
	case "cluster/replicate.self-heal-daemon", "cluster/disperse.self-heal-daemon":
		return when(off, "a brick that was away does not catch up, and no new brick is filled")
	case "cluster/disperse.eager-lock-timeout":
		return when(n > 5, "the pool does not mend a file whose write was cut off")
	}
	return ""
}

// dormant says why an option whose translator runs does not do what it says, or returns "".
func (w view) dormant(v state.Volume, k volfile.Key, value string) string {
	const upcalls, caches = "features/upcall.cache-invalidation", "performance/md-cache.cache-invalidation"
	needs := func(what string, keys ...string) string {
		for _, key := range keys {
			if !slices.Contains([]string{"", "0", volfile.Off}, w.value(volfile.ParseKey(key))) {
				return ""
			}
		}
		return what
	}
	n, _ := strconv.Atoi(value) // only the cases of numbers use it
	switch key := k.String(); {
	case value == w.defaultOf(k) && !v.Scattered:
	case key == "features/upcall.cache-invalidation-timeout", key == caches, key == "performance/quick-read.quick-read-cache-invalidation":
		return needs("has no effect until features.cache-invalidation is on", upcalls)
	case key == "performance/nl-cache.nl-cache":
		return needs("hides the files that other clients make, for up to performance.nl-cache-timeout, until features.cache-invalidation is on",
			upcalls)
	case key == "performance/md-cache.md-cache-timeout" && n > 60:
		return needs("counts as 60 until performance.cache-invalidation is on", caches)
	case key == "protocol/server.anonuid", key == "protocol/server.anongid":
		return needs("has no effect until server.root-squash or server.all-squash is on", "protocol/server.root-squash",
			"protocol/server.all-squash")
	case key == "protocol/server.gid-timeout":
		return needs("has no effect until server.manage-gids is on", "protocol/server.manage-gids")
	case key == "storage/posix.health-check-timeout":
		return needs("has no effect while storage.health-check-interval is 0", "storage/posix.health-check-interval")
	case key == "features/shard.shard-block-size" && v.State != state.Created:
		return "applies only to files that are made from now on"
	case v.Scattered && ((k.Name == "lookup-optimize" && value == volfile.On) || (k.Name == "lookup-unhashed" && value != volfile.On)):
		return "has no effect: this volume has files that are not where their names hash to, and clients would not find them"
	case k.Kind == "cluster/distribute" && len(v.Subvols) == 1 && k.Name != "use-readdirp":
		return "has no effect until the volume has a second subvolume"
	}
	return ""
}
