// Package transaction is how a change to the pool happens: one atomic commit
// that moves bricks and their claims together, the wait for the peers that
// must act on it, and the outcome.
package transaction

import (
	"errors"
	"fmt"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// ErrOverdrawn is returned for a claim that its device cannot cover.
var ErrOverdrawn = errors.New("the device has too little free space")

// AddBrick records a new brick and claims its space.
func AddBrick(c *store.Change, b state.Brick) error {
	if b.Explicit {
		// Its directory was compared with those of the peer's bricks and devices.
		c.KeepBricksOf(b.PeerID)
		c.KeepDevicesOf(b.PeerID)
		c.Keep(state.Peer{ID: b.PeerID})
		c.Put(b)
		return nil
	}
	if !b.Provisioned && b.Size < state.SmallBrick {
		if err := c.RequireFormat(2, fmt.Sprintf("a new brick under %d MiB", state.SmallBrick>>20)); err != nil {
			return err
		}
	}
	dev, ok := c.Device(b.PeerID, b.DeviceID)
	if !ok {
		return fmt.Errorf("claim %s: the device is not in the pool", b.RootDevice)
	}
	if b.Claim > dev.Free() {
		return fmt.Errorf("claim %d bytes of %s: %w", b.Claim, dev.Path, ErrOverdrawn)
	}
	dev.Claimed += b.Claim
	dev.Bricks++
	c.Put(dev)
	c.Put(b)
	// A peer that starts to leave must not gain a brick.
	c.Keep(state.Peer{ID: b.PeerID})
	return nil
}

// GrowBrick records a brick's larger size, and claims the increase.
func GrowBrick(c *store.Change, b state.Brick) error {
	old, _ := c.Brick(b.BrickRef)
	if c.Orphaned(old) {
		// It has no storage to grow. Its successor is made at this size.
		old.Size = b.Size
		c.Put(old)
		return nil
	}
	dev, ok := c.Device(b.PeerID, b.DeviceID)
	if !ok {
		return fmt.Errorf("claim more of %s: the device is not in the pool", b.RootDevice)
	}
	more := b.Claim - old.Claim
	if more > dev.Free() {
		return fmt.Errorf("claim %d more bytes of %s: %w", more, dev.Path, ErrOverdrawn)
	}
	dev.Claimed += more
	// Even a brick that is not provisioned may be in the making at its old size.
	b.Growing = true
	c.Put(dev)
	c.Put(b)
	return nil
}

// DropBrick returns a brick's claim at once and leaves its peer a removal
// record. That is so even for a brick that is not provisioned, because its
// peer may be making it at this moment. A brick that is gone is left so.
func DropBrick(c *store.Change, ref state.BrickRef) {
	b, ok := c.Brick(ref)
	if !ok {
		return
	}
	c.Delete(b)
	if b.Abandoned {
		// Its storage is outside the pool, so nobody could do the removal.
		return
	}
	c.Put(state.Removal{Brick: b})
	if dev, ok := c.Device(b.PeerID, b.DeviceID); ok {
		dev.Claimed -= b.Claim
		dev.Bricks--
		dev.PendingRelease += b.Claim
		c.Put(dev)
	}
}

// UndoBrick is DropBrick for a brick that no client has used. A named directory
// is left as it was before.
func UndoBrick(c *store.Change, ref state.BrickRef) {
	DropBrick(c, ref)
	if removal, ok := c.Removal(ref); ok {
		removal.Undone = true
		c.Put(removal)
	}
}

// DisownBrick drops a brick's record and leaves its storage, which then counts
// as storage that no record explains.
func DisownBrick(c *store.Change, ref state.BrickRef) {
	b, ok := c.Brick(ref)
	if !ok {
		return
	}
	c.Delete(b)
	if dev, ok := c.Device(b.PeerID, b.DeviceID); ok {
		dev.Claimed -= b.Claim
		dev.Bricks--
		dev.Unexplained += b.Claim
		c.Put(dev)
	}
}

// FinishRemoval records that a dropped brick's storage is gone.
func FinishRemoval(c *store.Change, ref state.BrickRef) {
	removal, ok := c.Removal(ref)
	if !ok {
		return
	}
	c.Delete(removal)
	if dev, ok := c.Device(ref.PeerID, removal.Brick.DeviceID); ok {
		dev.PendingRelease -= removal.Brick.Claim
		c.Put(dev)
	}
}

// DropVolume deletes a volume and drops its bricks.
func DropVolume(c *store.Change, v state.Volume) {
	c.Delete(v)
	if v.Expansion != nil {
		undoBricks(c, v.Joining())
	}
	for _, slot := range v.Slots() {
		DropBrick(c, slot.BrickRef)
	}
	for _, sv := range v.Subvols {
		for _, former := range sv.Rebuild.Former {
			DropBrick(c, former.BrickRef)
		}
	}
}
