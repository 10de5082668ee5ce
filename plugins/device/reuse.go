package device

import (
	"context"
	"errors"
	"net/http"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// identify returns the id that a device carries from an earlier time in a pool.
// Added under that id, it keeps what it holds, which shows as unexplained.
func (p *Plugin) identify(r *http.Request, dev state.Device) (uuid.UUID, error) {
	snap, err := p.cfg.Store.Sync(r.Context())
	if err != nil {
		return uuid.Nil, err
	}
	peer, err := peerOf(snap, r)
	if err != nil {
		return uuid.Nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), diskTimeout)
	defer cancel()
	dev.PeerID = peer.ID
	id, err := p.cfg.Disks.IdentifyDevice(ctx, dev)
	switch {
	case errors.Is(err, transaction.ErrOffline):
		return id, offline(peer)
	case errors.Is(err, storage.ErrRefused):
		return id, rest.Invalid("%s refused the device: %v", peer.Name, err)
	}
	return id, err
}

// abandonBatch keeps a commit within the store's limit on operations.
const abandonBatch = store.MaxTxnOps / 4

// abandonBricksOn parts a given-up device from the records of its bricks. They
// keep their slots, and once it is back their storage shows as unexplained.
func (p *Plugin) abandonBricksOn(ctx context.Context, device uuid.UUID) (err error) {
	for more := device != uuid.Nil; more && err == nil; {
		_, err = p.cfg.Store.Update(ctx, func(c *store.Change) error {
			more = abandonSome(c, device)
			return nil
		})
	}
	return err
}

// abandonSome does one batch, and reports whether there is more to do.
func abandonSome(c *store.Change, device uuid.UUID) (more bool) {
	room := abandonBatch
	for _, peer := range c.Peers() {
		for _, b := range c.BricksOf(peer.ID) {
			if b.DeviceID != device || !c.Orphaned(b) {
				continue
			}
			room--
			if room < 0 {
				return true
			}
			c.Keep(state.Device{ID: device, PeerID: peer.ID})
			b.Abandoned, b.DeviceID, b.RootDevice, b.Claim = true, uuid.Nil, "", 0
			c.Put(b)
		}
	}
	return false
}

// keepID readies a change for a device that comes with its id. earlier is the
// unfinished record at the same path, or zero.
func keepID(c *store.Change, dev, earlier state.Device) error {
	for _, other := range c.Devices() {
		if other.ID == dev.ID && (other.ID != earlier.ID || other.PeerID != earlier.PeerID) {
			owner, _ := c.Peer(other.PeerID)
			return rest.Invalid("%s is already a device, added as %s of %s; remove that one first", dev.Path, other.Path, owner.Name)
		}
	}
	for _, peer := range c.Peers() {
		// Under its old id, the device would take back bricks that it no longer claims.
		for _, b := range c.BricksOf(peer.ID) {
			if b.DeviceID == dev.ID {
				return rest.Errorf(http.StatusConflict, "%s has just been given up with a brick of volume %s; repeat the request",
					dev.Path, b.VolumeName)
			}
		}
		for _, removal := range c.RemovalsOf(peer.ID) {
			if removal.Brick.DeviceID == dev.ID {
				return rest.Errorf(http.StatusConflict, "%s was given up, and %s has yet to let go of its bricks; repeat the request shortly",
					dev.Path, peer.Name)
			}
		}
		c.Keep(state.Device{ID: dev.ID, PeerID: peer.ID})
	}
	if earlier.ID != uuid.Nil {
		c.Delete(earlier)
	}
	return nil
}
