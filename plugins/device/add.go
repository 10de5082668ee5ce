package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// maxPath leaves room under a device for the names of its bricks.
	maxPath = 1024
	// diskTimeout bounds the work on a disk, so that the answer comes before
	// GlusterD2's clients give up.
	diskTimeout = 20 * time.Second
)

// add records the device before its id is written on it. An add that is cut
// short leaves that record, hidden, and a repeat carries on with the same id.
func (p *Plugin) add(w http.ResponseWriter, r *http.Request) error {
	var req api.DeviceAddRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	dev, err := requested(req)
	if err != nil {
		return err
	}
	if req.Reuse {
		if dev.ID, err = p.identify(r, dev); err != nil {
			return err
		}
		if err := p.abandonBricksOn(r.Context(), dev.ID); err != nil {
			return err
		}
	}
	peer, dev, err := p.record(r, dev)
	if err != nil {
		return err
	}

	limited, cancel := context.WithTimeout(r.Context(), diskTimeout)
	defer cancel()
	prepared, err := p.cfg.Disks.Prepare(limited, dev)
	if err != nil {
		return p.prepareFailed(r.Context(), peer, dev, req.Provisioner == "", err)
	}
	if dev, err = p.finishAdd(r.Context(), prepared); err != nil {
		return err
	}
	p.log(dev).Info("added the device")
	w.Header().Set("Location", (&url.URL{Path: "/v1/devices/" + dev.PeerID.String() + dev.Path}).EscapedPath())
	return rest.Reply(w, http.StatusCreated, present(dev, ""))
}

func requested(req api.DeviceAddRequest) (state.Device, error) {
	dev := state.Device{
		Path: path.Clean(req.Device), Provisioner: cmp.Or(state.Provisioner(req.Provisioner), state.LVM),
		Limit: req.Size, Sparse: req.Sparse, Preparing: true,
	}
	switch {
	case len(req.Device) > maxPath:
		return dev, rest.Invalid(`field "device" has %d bytes; give at most %d`, len(req.Device), maxPath)
	case !path.IsAbs(dev.Path) || dev.Path == "/" || strings.ContainsFunc(dev.Path, unicode.IsControl):
		return dev, rest.Invalid(
			`field "device" is %q; give the absolute path of a block device or of a directory below /, with no control characters`, req.Device)
	case dev.Provisioner != state.LVM && dev.Provisioner != state.Loop:
		return dev, rest.Invalid(`field "provisioner" is %q; give "lvm" for a block device or "loop" for a directory`, req.Provisioner)
	case dev.Sparse && dev.Provisioner != state.Loop:
		return dev, rest.Invalid(`field "sparse" is only for a directory; leave it out, or give "provisioner": "loop"`)
	}
	return dev, nil
}

// record commits the record of a device that is to be prepared. It first
// finishes any removal of the same path.
func (p *Plugin) record(r *http.Request, wanted state.Device) (peer state.Peer, dev state.Device, err error) {
	for {
		_, err = p.cfg.Store.Update(r.Context(), func(c *store.Change) (err error) {
			if peer, err = peerOf(c.Snapshot, r); err != nil {
				return err
			}
			dev, err = p.reserve(c, peer, wanted)
			return err
		})
		if err != nil || !beingRemoved(dev) {
			return peer, dev, err
		}
		if err = p.finishRemoval(r.Context(), dev); err != nil {
			return peer, dev, err
		}
	}
}

// reserve returns the record that it wrote, or one in the way that is being removed.
func (p *Plugin) reserve(c *store.Change, peer state.Peer, dev state.Device) (state.Device, error) {
	earlier, found := byPath(c.Snapshot, peer.ID, dev.Path)
	switch {
	case found && !earlier.Preparing:
		return dev, rest.Invalid("device already exists: %s has %s", peer.Name, dev.Path)
	case peer.Leaving:
		return dev, rest.Errorf(http.StatusConflict, "%s is leaving the pool, and takes no new device", peer.Name)
	case !p.cfg.Peers.Online(peer.ID):
		return dev, offline(peer)
	case beingRemoved(earlier):
		return earlier, nil
	}
	bricks := explicit.BricksOn(c.Snapshot, peer.ID, func(state.Brick) bool { return true })
	if err := explicit.Overlap(dev.Path, bricks); err != nil {
		return dev, rest.Invalid("on %s, %v", peer.Name, err)
	}
	if dev.Provisioner == state.Loop {
		c.KeepBricksOf(peer.ID)
	}
	if dev.ID != uuid.Nil {
		if err := keepID(c, dev, earlier); err != nil {
			return dev, err
		}
	}
	dev.ID, dev.PeerID = cmp.Or(dev.ID, earlier.ID, uuid.New()), peer.ID
	c.Keep(peer)
	c.KeepDevicesOf(peer.ID)
	c.Put(dev)
	return dev, nil
}

func offline(peer state.Peer) error {
	return rest.Errorf(http.StatusServiceUnavailable, "%s is offline, and only it can examine the device; repeat the request when it is back",
		peer.Name)
}

// prepareFailed turns a failure of Prepare into the answer. Only a refusal proves
// that the device is unchanged, so only a refusal drops the record.
func (p *Plugin) prepareFailed(ctx context.Context, peer state.Peer, dev state.Device, defaulted bool, cause error) error {
	switch {
	case errors.Is(cause, transaction.ErrOffline):
		return offline(peer)
	case !errors.Is(cause, storage.ErrRefused) && !errors.Is(cause, storage.ErrDeviceMissing):
		return fmt.Errorf("%s could not prepare %s: %w; repeat the request to carry on, or remove the device", peer.Name, dev.Path, cause)
	}
	_, err := p.cfg.Store.Update(ctx, func(c *store.Change) error {
		if now, _ := c.Device(dev.PeerID, dev.ID); now == dev {
			c.Delete(dev)
		}
		return nil
	})
	if err != nil {
		p.log(dev).WithError(err).Warn("the record of a refused device stays until it is added or removed")
	}
	hint := ""
	if defaulted {
		hint = `. With no "provisioner" a device is taken for lvm; for a directory, give "loop"`
	}
	return rest.Invalid("%s refused the device: %v%s", peer.Name, cause, hint)
}

// finishAdd opens a prepared device to bricks, and returns its record.
func (p *Plugin) finishAdd(ctx context.Context, prepared state.Device) (state.Device, error) {
	var (
		dev   state.Device
		found bool
	)
	_, err := p.cfg.Store.Update(ctx, func(c *store.Change) error {
		// A repeat of this request may have finished first, and the device may
		// have claims by now.
		dev, found = c.Device(prepared.PeerID, prepared.ID)
		found = found && !beingRemoved(dev)
		if found && dev.Preparing {
			dev = prepared
			dev.Preparing = false
			c.Put(dev)
		}
		return nil
	})
	if err == nil && !found {
		if err := p.release(ctx, prepared); err != nil {
			p.log(prepared).WithError(err).Warn("the device keeps its label")
		}
		return dev, rest.Errorf(http.StatusConflict, "device %s was removed while it was being added; repeat the request", prepared.Path)
	}
	return dev, err
}
