package device

import (
	"context"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// giveUp drops the record of a dead disk, and touches nothing on it. Its bricks
// keep their slots, with no device, until they are replaced.
func (p *Plugin) giveUp(w http.ResponseWriter, r *http.Request) error {
	snap, err := p.cfg.Store.Sync(r.Context())
	if err != nil {
		return err
	}
	dev, err := deviceOf(snap, r)
	if err != nil {
		return err
	}
	peer, _ := snap.Peer(dev.PeerID)
	limited, cancel := context.WithTimeout(r.Context(), diskTimeout)
	defer cancel()
	answers := transaction.Gather(limited, p.cfg.Peers, []uuid.UUID{peer.ID}, wire.Query{Revision: snap.Revision, Converge: true})
	if err := answers[peer.ID].Err; err != nil {
		return rest.Errorf(http.StatusConflict,
			"%s must confirm that %s is dead, but %v; bring it back or, if it is gone for good, remove the peer with force",
			peer.Name, dev.Path, err)
	}
	_, err = p.cfg.Store.Update(r.Context(), func(c *store.Change) error {
		bricks := c.BricksOf(peer.ID)
		if i := slices.IndexFunc(bricks, func(b state.Brick) bool {
			_, faulty := answers[peer.ID].Faults[b.ID]
			return b.DeviceID == dev.ID && !faulty
		}); i >= 0 {
			return rest.Errorf(http.StatusConflict,
				"device %s still holds a working brick of volume %s, and force is for a dead disk; drain it instead", dev.Path, bricks[i].VolumeName)
		}
		c.Delete(dev)
		return nil
	})
	if err != nil {
		return err
	}
	p.log(dev).Warn("gave the device up, with its bricks")
	// Its peer lets go of the bricks, so that another disk can take the path.
	if snap, err = p.cfg.Store.Sync(limited); err == nil {
		transaction.Gather(limited, p.cfg.Peers, []uuid.UUID{peer.ID}, wire.Query{Revision: snap.Revision, Converge: true, DevicesOnly: true})
	}
	return rest.Reply(w, http.StatusNoContent, nil)
}
