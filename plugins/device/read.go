package device

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"

	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// peerOf finds the peer in the request's path.
func peerOf(snap *store.Snapshot, r *http.Request) (state.Peer, error) {
	id, err := rest.PeerID(r)
	if err != nil {
		return state.Peer{}, err
	}
	peer, ok := snap.Peer(id)
	if !ok || peer.Joining {
		return peer, rest.PeerNotFound()
	}
	return peer, nil
}

// deviceOf finds the device in the request's path, even one being prepared.
func deviceOf(snap *store.Snapshot, r *http.Request) (state.Device, error) {
	peer, err := peerOf(snap, r)
	if err != nil {
		return state.Device{}, err
	}
	dev, ok := byPath(snap, peer.ID, path.Clean("/"+mux.Vars(r)["device"]))
	if !ok {
		return dev, notFound()
	}
	return dev, nil
}

// readyDeviceOf is deviceOf, but treats a device being prepared as absent.
func readyDeviceOf(snap *store.Snapshot, r *http.Request) (state.Device, error) {
	dev, err := deviceOf(snap, r)
	if err == nil && dev.Preparing {
		return dev, notFound()
	}
	return dev, err
}

func notFound() error { return rest.Errorf(http.StatusNotFound, "device not found") }

func byPath(snap *store.Snapshot, peer uuid.UUID, path string) (state.Device, bool) {
	for _, dev := range snap.DevicesOf(peer) {
		if dev.Path == path {
			return dev, true
		}
	}
	return state.Device{}, false
}

func (p *Plugin) list(w http.ResponseWriter, r *http.Request) error {
	return p.show(w, r, func(snap *store.Snapshot) ([]state.Device, error) { return snap.Devices(), nil })
}

func (p *Plugin) listOfPeer(w http.ResponseWriter, r *http.Request) error {
	return p.show(w, r, func(snap *store.Snapshot) ([]state.Device, error) {
		peer, err := peerOf(snap, r)
		return snap.DevicesOf(peer.ID), err
	})
}

// get answers with a list of one, as GlusterD2 does.
func (p *Plugin) get(w http.ResponseWriter, r *http.Request) error {
	return p.show(w, r, func(snap *store.Snapshot) ([]state.Device, error) {
		dev, err := readyDeviceOf(snap, r)
		return []state.Device{dev}, err
	})
}

// show answers with the devices that choose picks, by peer and path.
func (p *Plugin) show(w http.ResponseWriter, r *http.Request, choose func(*store.Snapshot) ([]state.Device, error)) error {
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	devices, err := choose(snap)
	if err != nil {
		return err
	}
	devices = slices.DeleteFunc(devices, func(d state.Device) bool { return d.Preparing })
	slices.SortFunc(devices, func(a, b state.Device) int {
		return cmp.Or(slices.Compare(a.PeerID[:], b.PeerID[:]), cmp.Compare(a.Path, b.Path))
	})
	answers := p.reports(r.Context(), devices...)
	shown := make([]api.Device, len(devices))
	for i, dev := range devices {
		shown[i] = present(dev, answers[dev.PeerID].DeviceErrors[dev.ID])
		_, shown[i].Failed = answers[dev.PeerID].FailedDevices[dev.ID]
	}
	return rest.Reply(w, http.StatusOK, shown)
}

// reports asks the peers of devices, which are sorted by peer, what is failing.
func (p *Plugin) reports(ctx context.Context, devices ...state.Device) transaction.Answers {
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	var peers []uuid.UUID
	for _, dev := range devices {
		peers = append(peers, dev.PeerID)
	}
	return transaction.Gather(ctx, p.cfg.Peers, slices.Compact(peers), wire.Query{DevicesOnly: true})
}

func present(dev state.Device, failure string) api.Device {
	shown := api.Device{
		Device: dev.Path, PeerID: dev.PeerID, Provisioner: string(dev.Provisioner), State: api.DeviceEnabled,
		TotalSize: dev.Total, SizeLimit: dev.Limit, FreeSize: dev.Free(), UsedSize: dev.Claimed, ExtentSize: dev.ExtentSize, Used: dev.Bricks > 0,
		PendingReleaseSize: dev.PendingRelease, UnexplainedSize: dev.Unexplained, Error: failure, Draining: dev.Draining, Sparse: dev.Sparse,
	}
	if dev.Disabled {
		shown.State = api.DeviceDisabled
	}
	return shown
}
