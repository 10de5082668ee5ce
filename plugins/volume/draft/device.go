// Package draft makes the records of new and grown bricks, for a change that is
// being planned. It touches no disk.
package draft

import (
	"errors"
	"fmt"
	"math"
	"path"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// RefusedError says why a brick cannot be as a request wants it.
type RefusedError struct{ Message string }

func (e *RefusedError) Error() string { return e.Message }

func refused(format string, args ...any) error {
	return &RefusedError{Message: fmt.Sprintf(format, args...)}
}

// OnDevice returns the record of a new brick of v on one of owner's devices.
func OnDevice(v state.Volume, owner state.Peer, dev state.Device, bytes, reservePercent uint64) state.Brick {
	id := uuid.New()
	b := state.Brick{
		BrickRef: state.BrickRef{ID: id, PeerID: owner.ID},
		VolumeID: v.ID, VolumeName: v.Name,
		Host: owner.Host(), Path: path.Join(owner.BrickRoot, id.String(), "brick"),
		DeviceID: dev.ID, Provisioner: dev.Provisioner, RootDevice: dev.Path, VgName: dev.VgName,
		Size: bytes, ReservePercent: reservePercent,
	}
	lay(&b)
	return b
}

// Claim is what a brick takes from a device, or math.MaxUint64 if the
// provisioner cannot make one so large.
func Claim(p state.Provisioner, bytes, reservePercent uint64) uint64 {
	if p == state.LVM {
		return lvm.Claim(bytes, reservePercent)
	}
	return loop.Claim(bytes, reservePercent)
}

// lay fills in what the brick's provisioner derives from its size.
func lay(b *state.Brick) {
	if b.Provisioner == state.LVM {
		lvm.Lay(b)
		return
	}
	b.ReservePercent = 100
	loop.Lay(b)
}

// Grow raises a brick of v to at least the target size, and claims the increase.
func Grow(c *store.Change, v state.Volume, ref state.BrickRef, target uint64) error {
	const alternative = `Nothing was changed; ask for less, free space on that device, ` +
		`or add a subvolume on other devices with "distribute": %d`
	old, _ := c.Brick(ref)
	if target <= old.Size {
		return nil
	}
	if Claim(old.Provisioner, target, old.ReservePercent) == math.MaxUint64 {
		return refused(`field "size" makes bricks of %s, which is more than %s can make; ask for less, or add a subvolume with "distribute": %d`,
			size.Format(target), old.Provisioner, len(v.Subvols)+1)
	}
	b := old
	b.Size = target
	lay(&b)
	err := transaction.GrowBrick(c, b)
	if errors.Is(err, transaction.ErrOverdrawn) {
		dev, _ := c.Device(b.PeerID, b.DeviceID)
		return refused("not enough space to grow volume %s in place: its brick on %s needs %s more of %s, which has %s left. "+alternative,
			v.Name, health.PeerName(c.Snapshot, b.PeerID), size.Format(b.Claim-old.Claim), dev.Path, size.Format(dev.Free()), len(v.Subvols)+1)
	}
	return err
}
