package device

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// resize leaves the commit to the device's peer, which alone knows what is there.
func (p *Plugin) resize(w http.ResponseWriter, r *http.Request) error {
	var req api.DeviceResizeRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	if req.Size == nil {
		return rest.Invalid(`field "size" is missing; give the new cap in bytes, or 0 for none`)
	}
	snap, err := p.cfg.Store.Sync(r.Context())
	if err != nil {
		return err
	}
	dev, err := readyDeviceOf(snap, r)
	if err != nil {
		return err
	}
	if err := snap.RequireFormat(2, "resizing a device"); err != nil {
		return err
	}
	peer, _ := snap.Peer(dev.PeerID)
	limited, cancel := context.WithTimeout(r.Context(), diskTimeout)
	defer cancel()
	dev.Limit = *req.Size
	dev, err = p.cfg.Disks.Resize(limited, dev)
	switch {
	case errors.Is(err, transaction.ErrOffline):
		return offline(peer)
	case errors.Is(err, storage.ErrRefused):
		return rest.Invalid("%s refused the size: %v", peer.Name, err)
	case errors.Is(err, storage.ErrDeviceMissing):
		return rest.Errorf(http.StatusConflict, "on %s, %v", peer.Name, err)
	case err != nil:
		return fmt.Errorf("%s could not resize the device: %w; it is safe to repeat the request", peer.Name, err)
	}
	p.log(dev).WithField("bytes", dev.Total).Info("resized the device")
	return rest.Reply(w, http.StatusOK, present(dev, ""))
}
