package brick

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

// descriptionName lies beside the directory that GlusterFS serves.
const descriptionName = "bricklayer-brick.json"

var errNewerDescription = errors.New("upgrade glusterd2")

func descriptionPath(b state.Brick) string {
	return filepath.Join(storage.MountPoint(b), descriptionName)
}

// stableVolume and lastingBrick leave out the login, and all that changes in
// the course of a create, a start or a stop.
func stableVolume(v state.Volume) state.Volume {
	v.Login, v.State, v.StateChanges, v.Pending = state.Login{}, "", 0, false
	// Joining subvolumes hold nothing yet, and a layout fix can begin again.
	if v.Expansion = nil; v.LayoutFix != nil {
		v.LayoutFix = v.FreshLayoutFix()
	}
	for i, sv := range v.Subvols {
		if sv.Hindrance != (state.Hindrance{}) {
			sv.Hindrance = state.Hindrance{}
			v = v.WithSubvol(i, sv)
		}
	}
	return v
}

func stableBrick(b state.Brick) state.Brick {
	b.Provisioned, b.Growing = false, false
	return b
}

// descriptionOf reports false for a brick that fills no slot, or that has no
// file system of its own.
func descriptionOf(snap *store.Snapshot, b state.Brick) (state.Description, bool) {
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

// outdatedDescriptions lists this peer's bricks whose descriptions an event outdates.
func outdatedDescriptions(self uuid.UUID, snap *store.Snapshot, event store.Event) []uuid.UUID {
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

func readDescription(b state.Brick) (state.Description, error) {
	path := descriptionPath(b)
	text, err := os.ReadFile(path)
	if err != nil {
		return state.Description{}, fmt.Errorf("read the brick's description: %w", err)
	}
	var d state.Description
	switch err := json.Unmarshal(text, &d); {
	case d.Format > state.Format:
		return d, fmt.Errorf("%s has format %d, and this version reads up to %d; %w", path, d.Format, state.Format, errNewerDescription)
	case err != nil || d.Format < 1 || len(d.Volume.Subvols) == 0:
		return d, fmt.Errorf("%s is damaged", path)
	case d.BrickID != b.ID:
		return d, fmt.Errorf("%s describes another brick, %s", path, d.BrickID)
	}
	return d, nil
}

// checkDescription fails unless a mounted brick says what want does.
func checkDescription(b state.Brick, want state.Description) error {
	have, err := readDescription(b)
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
	return fmt.Errorf("%s is out of date", descriptionPath(b))
}

// keepDescription brings a mounted brick's description up to date.
//
// The first is not flushed, which keeps a create fast. If a power cut takes it,
// the next pass writes it again, and until then the brick only has no say in an
// adoption. A later one is flushed, since an old one would be believed.
func keepDescription(snap *store.Snapshot, b state.Brick) error {
	want, ok := descriptionOf(snap, b)
	if !ok {
		return nil
	}
	fault := checkDescription(b, want)
	if fault == nil || errors.Is(fault, errNewerDescription) {
		return fault
	}
	text, err := json.Marshal(want)
	if err != nil {
		return err
	}
	if text = append(text, '\n'); errors.Is(fault, fs.ErrNotExist) {
		return os.WriteFile(descriptionPath(b), text, 0o600)
	}
	return durable.WriteFile(descriptionPath(b), text, 0o600)
}

// describe never keeps a brick from serving. The check reports its failure.
func (m *Manager) describe(snap *store.Snapshot, b state.Brick) {
	if err := keepDescription(snap, b); err != nil && m.devices.isNews("description of "+b.ID.String()) {
		m.local.LogFor(b.ID, b.VolumeName).WithError(err).Warn("cannot keep the brick's description up to date; trying again at each pass")
	}
}
