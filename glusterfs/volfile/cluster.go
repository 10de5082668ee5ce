package volfile

import (
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/state"
)

func (l Layout) cluster(s state.Subvol, slots, connections []string) translator {
	if s.Kind == state.Disperse {
		return translator{name: s.Name, kind: disperseKind, children: connections,
			options: options{"redundancy": strconv.Itoa(s.Redundancy)}}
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
