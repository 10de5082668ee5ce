// Package description keeps, on each brick's own storage, a description of its volume,
// from which the volume can be adopted when its records are lost.
package description

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/durable"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// fileName lies beside the directory that GlusterFS serves.
const fileName = "bricklayer-brick.json"

var errNewer = errors.New("upgrade glusterd2")

func pathOf(b state.Brick) string {
	return filepath.Join(storage.MountPoint(b), fileName)
}

// stableVolume and stableBrick leave out the login, and all that changes in
// the course of a create, a start or a stop.
func stableVolume(v state.Volume) state.Volume {
	v.Login, v.State, v.StateChanges, v.Pending = state.Login{}, "", 0, false
	// Joining subvolumes hold nothing yet, and a layout fix can begin again.
	v.Expansion = nil
	if v.LayoutFix != nil {
		v.LayoutFix = v.FreshLayoutFix()
	}
	for _, sv := range v.Subvols {
		if sv.Blocked != (state.Blocked{}) {
			sv.Blocked = state.Blocked{}
			v = v.With(sv)
		}
	}
	return v
}

func stableBrick(b state.Brick) state.Brick {
	b.Provisioned, b.Growing = false, false
	return b
}

// Of returns the description that a brick should have. It reports false for a brick that
// fills no slot, or that has no file system of its own.
func Of(snap *store.Snapshot, b state.Brick) (state.Description, bool) {
	v, subvol, ok := status.PlaceOf(snap, b)
	d := state.Description{
		Format: snap.Format(), Pool: snap.Pool().ID, Generation: snap.Pool().Generation, Revision: snap.Revision,
		BrickID: b.ID, Volume: stableVolume(v),
	}
	for _, slot := range subvol.Slots {
		sibling, _ := snap.Brick(slot.BrickRef)
		d.Bricks = append(d.Bricks, stableBrick(sibling))
	}
	return d, ok && b.DeviceID != uuid.Nil
}

// Outdated lists this peer's bricks whose descriptions an event outdates.
func Outdated(self uuid.UUID, snap *store.Snapshot, event store.Event) []uuid.UUID {
	switch now := event.New.(type) {
	case state.Volume:
		if old, ok := event.Old.(state.Volume); ok && !reflect.DeepEqual(stableVolume(old), stableVolume(now)) {
			return status.BricksOn(now, self)
		}
	case state.Brick:
		if old, ok := event.Old.(state.Brick); ok && !reflect.DeepEqual(stableBrick(old), stableBrick(now)) {
			_, subvol, _ := status.PlaceOf(snap, now)
			return status.BricksOn(state.Volume{Subvols: []state.Subvol{subvol}}, self)
		}
	}
	return nil
}

// Read returns a mounted brick's description.
func Read(b state.Brick) (state.Description, error) {
	path := pathOf(b)
	text, err := os.ReadFile(path)
	if err != nil {
		return state.Description{}, fmt.Errorf("read the brick's description: %w", err)
	}
	var d state.Description
	switch err := json.Unmarshal(text, &d); {
	case d.Format > state.Format:
		return d, fmt.Errorf("%s has format %d, and this version reads up to %d; %w", path, d.Format, state.Format, errNewer)
	case err != nil || d.Format < 1 || len(d.Volume.Subvols) == 0:
		return d, fmt.Errorf("%s is damaged", path)
	case d.BrickID != b.ID:
		return d, fmt.Errorf("%s describes another brick, %s", path, d.BrickID)
	}
	return d, nil
}

// Check fails unless a mounted brick says what want does.
func Check(b state.Brick, want state.Description) error {
	have, err := Read(b)
	if err != nil {
		return err
	}
	// One that was written before the pool's format rose is still true.
	have.Revision, have.Format = want.Revision, max(have.Format, want.Format)
	// They are compared as written, since that makes empty and absent alike.
	x, errX := json.Marshal(have)
	y, errY := json.Marshal(want)
	if err := errors.Join(errX, errY); err != nil || bytes.Equal(x, y) {
		return err
	}
	return fmt.Errorf("%s is out of date", pathOf(b))
}

// Keep brings a mounted brick's description up to date.
//
// The first is not flushed, which keeps a create fast. If a power cut takes it,
// the next pass writes it again, and until then the brick only has no say in an
// adoption. A later one is flushed, since an old one would be believed.
func Keep(snap *store.Snapshot, b state.Brick) error {
	want, ok := Of(snap, b)
	if !ok {
		return nil
	}
	fault := Check(b, want)
	if fault == nil || errors.Is(fault, errNewer) {
		return fault
	}
	text, err := json.Marshal(want)
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if errors.Is(fault, fs.ErrNotExist) {
		return os.WriteFile(pathOf(b), text, 0o600)
	}
	return durable.WriteFile(pathOf(b), text, 0o600)
}
