package disk

import (
	"context"

	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Backlog is what a brick has left to heal.
type Backlog struct {
	healindex.Backlog
	// NeedsEntryCheck is set from a heal of dispersed directories until their names have
	// been compared.
	NeedsEntryCheck bool
	// Hold is the cause of the brick's ecdir.HealHold, which also calls for a comparison.
	Hold      string
	Leftovers anoninode.Leftovers
}

// Count takes a comparison that is due for an entry.
func (b Backlog) Count() int {
	if b.NeedsEntryCheck {
		return max(b.Entries, 1)
	}
	return b.Entries
}

// ReadBacklog waits for the disk for as long as ctx lasts.
func ReadBacklog(ctx context.Context, b state.Brick, q healindex.Query) (Backlog, error) {
	found, err := healindex.Read(ctx, q)
	if err != nil {
		return Backlog{}, err
	}
	leftovers := anoninode.ReadLeftovers(b.Path, b.VolumeID)
	if q.Kind != state.Disperse {
		return Backlog{Backlog: found, Leftovers: leftovers}, nil
	}
	leftovers.Parked = false // On a dispersed brick, that name is a user's.
	if found.Directories {
		_ = ecdir.NeedsEntryCheck(q.Path).Set() // A brick that is full must still give its backlog.
	}
	hold, err := ecdir.HealHold(q.Path).Cause()
	needsCheck := found.Directories || ecdir.NeedsEntryCheck(q.Path).IsSet() || hold != ""
	return Backlog{Backlog: found, NeedsEntryCheck: needsCheck, Hold: hold, Leftovers: leftovers}, err
}
