package heal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// A rename that fails on a brick, as it can on one that is behind, leaves the directory
// with no handle there. A heal then makes it a second time under its new name, and parks
// the first. Changes go to whichever the handle leads to at the time, so each can lack
// some, at any depth and with no mark. And the brick's process goes on looking for the
// directory where it was parked, until a heal makes it anew.

// Twins finds the directories that a replica has both parked and under their names.
type Twins struct {
	// Comparison is of the other replicas.
	Comparison
	Parking Parking
	// Slot is that of the replica.
	Slot  string
	Blame func(ctx context.Context, b state.Blame) error
}

// Drop removes both copies of each such directory, for a heal to make it from the other
// replicas, and counts the directories. The brick must blame nobody.
func (t Twins) Drop(ctx context.Context) (dropped int, _ error) {
	entries, err := t.Parking.entries()
	if err != nil {
		return 0, err
	}
	var parked []uuid.UUID
	for _, entry := range entries {
		if id, isEntry := parseGFID(entry.Name()); isEntry && entry.IsDir() {
			parked = append(parked, id)
		}
	}
	directories, failure := t.directories(ctx, parked)
	for id, names := range directories {
		name, holders := commonest(names)
		if holders < len(t.Subvol.Slots) {
			continue
		}
		failure = errors.Join(failure, inDirectory(t.Parking.brick(), name.Directory, func(dir string) error {
			if found, err := idIn(dir, string(name.Base)); err != nil || found != id {
				return err
			}
			if err := t.blameFor(ctx, name.Directory, id); err != nil {
				return err
			}
			if err := t.discard(filepath.Join(string(t.Parking), id.String()), dir+"/"+string(name.Base)); err != nil {
				return fmt.Errorf("drop the directory %s: %w", id, err)
			}
			dropped++
			// A heal may have cleared the first marks meanwhile.
			return t.blameFor(ctx, name.Directory)
		}))
	}
	return dropped, failure
}

func (t Twins) blameFor(ctx context.Context, dirs ...uuid.UUID) error {
	for _, other := range t.Subvol.Slots {
		for _, dir := range dirs {
			if err := t.Blame(ctx, state.Blame{Brick: other.BrickRef, Directory: dir, Slot: t.Slot}); err != nil {
				return err
			}
		}
	}
	return nil
}

// discard moves directories to the landfill. The brick empties that, and frees the handles of what goes.
func (t Twins) discard(paths ...string) error {
	for _, path := range paths {
		if err := os.Rename(path, filepath.Join(t.Parking.brick(), ".glusterfs", "landfill", uuid.NewString())); err != nil {
			return err
		}
	}
	return nil
}
