package volfile

import (
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/state"
)

func (l Layout) cluster(s state.Subvol, slots, connections []string) translator {
	if s.Kind == state.Disperse {
		opts := options{"redundancy": strconv.Itoa(s.Redundancy)}
		if !l.healer {
			// A client would begin a heal as soon as a full brick fails a write, before it can be held off.
			opts["background-heals"] = "0"
		}
		if Sharded(l.Volume) {
			// A lock that is taken to update a sharded file's size, and kept over a close,
			// serves later reads and writes without knowing the size of the first shard.
			opts["eager-lock"] = Off
		}
		return translator{name: s.Name, kind: disperseKind, children: connections, options: opts}
	}
	opts := options{
		"afr-pending-xattr":   strings.Join(slots, ","),
		"volume-id":           l.Volume.ID.String(),
		"granular-entry-heal": "on",
		"use-anonymous-inode": "yes",
	}
	if len(slots) > 2 || needsFirstBrick(s) {
		opts["quorum-type"] = "auto"
	}
	if s.Slots[len(slots)-1].Arbiter {
		opts["arbiter-count"] = "1"
	}
	return translator{name: s.Name, kind: replicateKind, options: opts, children: connections}
}
