package option

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
	"github.com/bricklayer-storage/bricklayer/state"
)

// absentFeatures lists stock's switches for what the pool never runs.
func absentFeatures() []string {
	return strings.Fields(`
		changelog.changelog cluster.enable-shared-storage cluster.localtime-logging cluster.nufa cluster.switch config.gfproxyd
		debug.delay-gen debug.error-gen debug.trace features.barrier features.bitrot features.cloudsync features.inode-quota
		features.leases features.quota features.quota-deem-statfs features.sdfs features.show-snapshot-directory
		features.tag-namespaces features.trash features.uss features.worm features.worm-file-level ganesha.enable
		geo-replication.ignore-pid-check geo-replication.indexing network.compression user.cifs user.smb`)
}

// fixed returns the value that describes a volume under a stock name that is not
// offered, or "" if none does.
func (w view) fixed(pool Pool, v state.Volume, spelling string) string {
	switch spelling {
	case "nfs.disable", "features.acl", "client.bind-insecure", "cluster.granular-entry-heal", "cluster.use-anonymous-inode":
		return volfile.On
	case "config.transport":
		return "tcp"
	case "cluster.server-quorum-type":
		return "none"
	case "features.scrub":
		return "Inactive"
	case "cluster.brick-multiplex":
		return FormatBool(!pool.Policy().NoMultiplex)
	case "cluster.max-bricks-per-process":
		return strconv.Itoa(pool.Policy().BricksPerProcess())
	case "transport.address-family":
		return familyOf(pool, v)
	}
	if slices.Contains(absentFeatures(), spelling) {
		return volfile.Off
	}
	// The others hold paths and names, for which an outline has only stand-ins.
	if found := w.catalog.names[spelling]; len(found) > 0 && len(found[0].stockNames) > 0 && found[0].refusal != "" {
		return w.defaultOf(found[0].key)
	}
	return ""
}

// familyOf returns the address family of a volume's bricks, or "" if they differ.
func familyOf(pool Pool, v state.Volume) string {
	var families []string
	for _, peer := range pool.Peers() {
		if slices.ContainsFunc(v.Slots(), func(s state.Slot) bool { return s.PeerID == peer.ID }) {
			families = append(families, volfile.CommonOf(v, state.Brick{Host: peer.Host()}).Family)
		}
	}
	families = slices.Compact(families)
	if len(families) != 1 {
		return ""
	}
	return families[0]
}

// holds reports whether a value that is asked for says the same as the fixed one.
func holds(spelling, fixed, asked string) bool {
	on, isBool := spell.Bool(asked)
	switch off := isBool && !on; {
	case fixed == "":
		// No part of an NFS server runs.
		return asked == unset || (off && strings.Contains(spelling, "nfs."))
	case fixed == "none" && off:
		return true
	}
	return strings.EqualFold(fixed, asked) || (isBool && fixed == FormatBool(on))
}
