package volfile

import (
	"fmt"
	"strconv"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Brick makes the volfile of one of a volume's bricks. The text holds the
// volume's login. serializer must stay the same for as long as the brick runs,
// because it cannot switch graphs.
//
// The graph is stock glusterd's without the translators that it leaves
// switched off, such as quota, trash and changelog.
func Brick(v state.Volume, b state.Brick, serializer bool) (string, error) {
	subvol, slot, ok := v.Place(b.ID)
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
		"reserve":             reserveOf(b).String(),
		// This check takes a full disk for a failed one, so the daemon does its own.
		"health-check-interval": "0",
		// A volume is Healing until the directories that a heal removed are deleted.
		"janitor-sleep-duration": "2",
		// Each name of a file takes an attribute, and Linux lists at most 64 KiB of attribute names.
		"max-hardlinks": "1000",
		// The brick divides the figures of its file system by this.
		"shared-brick-count": strconv.Itoa(1 + b.Disk.Others),
	}}}
	if subvol.Kind == state.Disperse {
		// A brick at its reserve refuses a write whole, and each begins to at its own moment.
		// Fragments that disagree on the stripe in which an append began cannot be decoded.
		g[0].options["reserve"] = "0"
	}
	if slot.Arbiter {
		g.stack(v.Name+"-arbiter", "features/arbiter", nil)
	}
	g.stack(v.Name+"-access-control", "features/access-control", nil)
	// It is there even while it is off, because a brick cannot switch graphs.
	g.stack(v.Name+"-read-only", "features/read-only", nil)
	if serializer {
		g.stackSerializer(v.Name)
	}
	g.stack(v.Name+"-locks", "features/locks", nil)
	g.stack(v.Name+"-upcall", "features/upcall", nil)
	if !serializer {
		g.stack(v.Name+"-io-threads", threadsKind, nil)
	}
	g.stack(v.Name+"-selinux", "features/selinux", options{"selinux": "on"})
	g.stack(v.Name+"-index", "features/index", indexOptions(v, subvol, b))
	// Clients ask for a brick by the name of this translator.
	g.stack(b.Path, "debug/io-stats", options{"unique-id": b.Path, "volume-id": v.ID.String(), "log-level": logLevel})
	g.stack(v.Name+"-server", "protocol/server", serverOptions(v, b))
	return g.tuned(BrickGraph, v).render()
}

func indexOptions(v state.Volume, subvol state.Subvol, b state.Brick) options {
	opts := options{"index-base": ondisk.IndicesPath(b.Path)}
	if subvol.Kind == state.Disperse {
		opts["xattrop64-watchlist"] = ondisk.ECDirty
		return opts
	}
	// A plain brick watches these too: it may become a replica while it runs.
	opts["xattrop-pending-watchlist"] = ondisk.AFRPrefix + v.Name + "-"
	opts["xattrop-dirty-watchlist"] = ondisk.AFRDirty
	return opts
}
