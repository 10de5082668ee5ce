package volume

import (
	"net/http"
	"path"

	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// drainer serves the drains of peers and devices. It only records them; repair moves the bricks.
type drainer struct{ volumes volumes }

func (h drainer) routes() []rest.Route {
	// A device's path may end in anything, so its drain is under its peer's.
	const peer, device = "/v1/peers/{peer}/drain", "/v1/peers/{peer}/drain/{device:.+}"
	return []rest.Route{
		{Name: "PeerDrain", Description: "Move a peer's bricks and vote away", Method: http.MethodPost, Path: peer, Handler: h.setDrain(true)},
		{
			Name: "PeerDrainStatus", Description: "Show how far a peer is drained", Method: http.MethodGet, Path: peer, Handler: h.getDrain,
			Access: rest.Viewer,
		},
		{Name: "PeerDrainCancel", Description: "End a peer's drain", Method: http.MethodDelete, Path: peer, Handler: h.setDrain(false)},
		{Name: "DeviceDrain", Description: "Move a device's bricks away", Method: http.MethodPost, Path: device, Handler: h.setDrain(true)},
		{
			Name: "DeviceDrainStatus", Description: "Show how far a device is drained", Method: http.MethodGet, Path: device, Handler: h.getDrain,
			Access: rest.Viewer,
		},
		{Name: "DeviceDrainCancel", Description: "End a device's drain", Method: http.MethodDelete, Path: device, Handler: h.setDrain(false)},
	}
}

// drainTarget finds what a request's path names. The device is zero for a whole peer.
func drainTarget(snap *store.Snapshot, r *http.Request) (state.Peer, state.Device, error) {
	id, err := rest.PeerID(r)
	if err != nil {
		return state.Peer{}, state.Device{}, err
	}
	peer, ok := snap.Peer(id)
	if !ok || peer.Joining {
		return peer, state.Device{}, rest.PeerNotFound()
	}
	name, named := mux.Vars(r)["device"]
	if !named {
		return peer, state.Device{}, nil
	}
	for _, d := range snap.DevicesOf(id) {
		if d.Path == path.Clean("/"+name) && !d.Preparing {
			return peer, d, nil
		}
	}
	return peer, state.Device{}, rest.Errorf(http.StatusNotFound, "device not found")
}

func (h drainer) setDrain(on bool) rest.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := rest.Decode(r, &struct{}{}); err != nil {
			return err
		}
		snap, err := h.volumes.store.Update(r.Context(), func(c *store.Change) error {
			switch peer, device, err := drainTarget(c.Snapshot, r); {
			case err != nil:
				return err
			case device.ID != uuid.Nil && device.Draining != on:
				device.Draining = on
				c.Put(device)
			case device.ID == uuid.Nil && peer.Draining != on:
				peer.Draining = on
				c.Put(peer)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return replyDrain(w, r, snap)
	}
}

func (h drainer) getDrain(w http.ResponseWriter, r *http.Request) error {
	snap, _ := h.volumes.read(w, r)
	return replyDrain(w, r, snap)
}

func replyDrain(w http.ResponseWriter, r *http.Request, snap *store.Snapshot) error {
	peer, device, err := drainTarget(snap, r)
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, repair.DrainProgress(snap, peer, device))
}
