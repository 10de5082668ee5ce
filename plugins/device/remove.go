package device

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// beingRemoved reports whether a device's removal has begun. Its record then has
// Preparing, which hides it and keeps bricks off it, and Disabled, which tells
// it from that of a device being added.
func beingRemoved(dev state.Device) bool { return dev.Preparing && dev.Disabled }

// remove closes the device to bricks before its label goes, and keeps its id
// until the label has gone. If it is cut short, a repeat or an add finishes it.
func (p *Plugin) remove(w http.ResponseWriter, r *http.Request) error {
	if force, err := rest.Flag(r, "force"); err != nil {
		return err
	} else if force {
		return p.giveUp(w, r)
	}
	var (
		dev     state.Device
		blocked string
	)
	_, err := p.cfg.Store.Update(r.Context(), func(c *store.Change) (err error) {
		if dev, err = deviceOf(c.Snapshot, r); err != nil {
			return err
		}
		blocked = obstacle(c.Snapshot, dev, p.cfg.Peers.Online(dev.PeerID))
		if blocked == "" {
			dev.Preparing, dev.Disabled = true, true
			c.Put(dev)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if blocked != "" {
		if failure := p.reports(r.Context(), dev)[dev.PeerID].DeviceErrors[dev.ID]; failure != "" {
			blocked += ". The device is failing, and force would give it up: " + failure
		}
		return rest.Errorf(http.StatusConflict, "device %s %s", dev.Path, blocked)
	}
	if err := p.finishRemoval(r.Context(), dev); err != nil {
		return err
	}
	return rest.Reply(w, http.StatusNoContent, nil)
}

// finishRemoval takes the label off a device and drops its record. A peer or
// a disk that has failed keeps the label, or it could never be given up.
func (p *Plugin) finishRemoval(ctx context.Context, dev state.Device) error {
	cause := p.release(ctx, dev)
	// A refusal leaves the label on, so a device that was in service can return.
	refused := errors.Is(cause, storage.ErrRefused) && dev.Total != 0
	_, err := p.cfg.Store.Update(ctx, func(c *store.Change) error {
		switch now, _ := c.Device(dev.PeerID, dev.ID); {
		case !beingRemoved(now):
		case refused:
			now.Preparing = false
			c.Put(now)
		default:
			c.Delete(now)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case refused:
		return rest.Errorf(http.StatusConflict, "%v. The device stays in the pool, disabled", cause)
	case cause != nil:
		p.log(dev).WithError(cause).Warn("removed the device, which keeps its label")
	default:
		p.log(dev).Info("removed the device")
	}
	return nil
}

// obstacle says why a device cannot be removed, or returns "".
func obstacle(snap *store.Snapshot, dev state.Device, online bool) string {
	peer, _ := snap.Peer(dev.PeerID)
	for _, b := range snap.BricksOf(dev.PeerID) {
		if b.DeviceID == dev.ID {
			return fmt.Sprintf(
				"holds a brick of volume %s (%d in all); drain it or delete those volumes first, or disable the device to keep new bricks off it",
				b.VolumeName, dev.Bricks)
		}
	}
	for _, removal := range snap.RemovalsOf(dev.PeerID) {
		if removal.Brick.DeviceID != dev.ID {
			continue
		}
		when := "once it has"
		if !online {
			when = "once it is back online"
		}
		return fmt.Sprintf("holds %s of deleted bricks that %s has yet to remove; repeat the request %s",
			size.Format(dev.PendingRelease), peer.Name, when)
	}
	if online && dev.Unexplained > 0 {
		return fmt.Sprintf("holds %s of brick storage that no record explains; "+
			"adopt or discard it first ('glustercli cluster unexplained list'), or move it away on %s", size.Format(dev.Unexplained), peer.Name)
	}
	return ""
}

func (p *Plugin) release(ctx context.Context, dev state.Device) error {
	ctx, cancel := context.WithTimeout(ctx, diskTimeout)
	defer cancel()
	return p.cfg.Disks.Release(ctx, dev)
}

func (p *Plugin) log(dev state.Device) logrus.FieldLogger {
	return p.cfg.Log.WithFields(logrus.Fields{"peer": dev.PeerID, "device": dev.Path})
}
