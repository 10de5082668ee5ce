package check

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// search is the unexplained storage of some peers.
type search struct {
	strays []wire.Stray
	// unsearched says why each peer or device that was left out was.
	unsearched []string
}

func (p *Plugin) search(ctx context.Context, peers []state.Peer, q wire.StrayQuery) search {
	found := search{unsearched: []string{}}
	for _, a := range askAll(ctx, peers, func(ctx context.Context, peer uuid.UUID) (wire.Strays, error) {
		return p.cfg.Inspectors.Strays(ctx, peer, q)
	}) {
		if a.err != nil {
			found.unsearched = append(found.unsearched, whyNoAnswer(a.peer, a.err))
		}
		for _, cause := range a.value.Unread {
			found.unsearched = append(found.unsearched, "on "+a.peer.Name+", "+cause)
		}
		found.strays = append(found.strays, a.value.Found...)
	}
	return found
}

// list needs quorum: against a stale view, any new brick would be unexplained.
func (p *Plugin) list(w http.ResponseWriter, r *http.Request) error {
	snap, err := p.cfg.Store.Sync(r.Context())
	if err != nil {
		return err
	}
	found := p.search(r.Context(), snap.Peers(), wire.StrayQuery{Describe: true})
	shown := api.Unexplained{Storage: []api.UnexplainedStorage{}, Volumes: []api.UnexplainedVolume{}, Unsearched: found.unsearched}
	for _, s := range found.strays {
		dev, _ := snap.Device(s.PeerID, s.DeviceID)
		item := api.UnexplainedStorage{PeerID: s.PeerID, Device: dev.Path, BrickID: s.ID, Size: s.Size, Error: s.Error}
		if s.Description != nil {
			item.VolumeID, item.VolumeName = s.Description.Volume.ID, s.Description.Volume.Name
		}
		shown.Storage = append(shown.Storage, item)
	}
	for _, c := range candidates(snap.Pool().ID, found) {
		v := c.present()
		if _, err := c.adopt(store.NewChange(snap), false); err != nil {
			v.Obstacle = err.Error()
		}
		shown.Volumes = append(shown.Volumes, v)
	}
	return rest.Reply(w, http.StatusOK, shown)
}

func (p *Plugin) discard(w http.ResponseWriter, r *http.Request) error {
	peerID, err := rest.PeerID(r)
	if err != nil {
		return err
	}
	id, err := uuid.Parse(mux.Vars(r)["brick"])
	if err != nil {
		return rest.Invalid("%.80q is not the id of a brick; 'glustercli cluster unexplained list' shows them", mux.Vars(r)["brick"])
	}
	snap, err := p.cfg.Store.Sync(r.Context())
	if err != nil {
		return err
	}
	peer, ok := snap.Peer(peerID)
	if !ok {
		return rest.PeerNotFound()
	}
	ref := state.BrickRef{ID: id, PeerID: peerID}
	if _, begun := snap.Removal(ref); !begun {
		if err := p.recordRemoval(r.Context(), snap, peer, ref); err != nil {
			return err
		}
	}
	// The removal record outlasts this wait, and a failure shows on the device.
	ctx, cancel := context.WithTimeout(r.Context(), workTimeout)
	defer cancel()
	_, _ = p.cfg.Store.Wait(ctx, func(snap *store.Snapshot) bool {
		_, pending := snap.Removal(ref)
		return !pending
	})
	return rest.Reply(w, http.StatusNoContent, nil)
}

// recordRemoval commits a removal record for storage that its peer finds unexplained.
func (p *Plugin) recordRemoval(ctx context.Context, snap *store.Snapshot, peer state.Peer, ref state.BrickRef) error {
	if err := unrecorded(store.NewChange(snap), ref.ID); err != nil {
		return err
	}
	found := p.search(ctx, []state.Peer{peer}, wire.StrayQuery{})
	i := slices.IndexFunc(found.strays, func(s wire.Stray) bool { return s.BrickRef == ref })
	switch {
	case i < 0 && len(found.unsearched) > 0:
		return rest.Errorf(http.StatusServiceUnavailable, "cannot look for brick %s: %s; repeat the request when that is mended",
			ref.ID, found.unsearched[0])
	case i < 0:
		return rest.Errorf(http.StatusNotFound, "%s has no unexplained storage of brick %s", peer.Name, ref.ID)
	}
	if _, err := p.cfg.Store.Update(ctx, func(c *store.Change) error { return discard(c, found.strays[i]) }); err != nil {
		return err
	}
	p.cfg.Log.WithFields(logrus.Fields{"peer": peer.Name, "brick": ref.ID}).Info("discarding unexplained storage")
	return nil
}

func discard(c *store.Change, s wire.Stray) error {
	if _, begun := c.Removal(s.BrickRef); begun {
		return nil
	}
	if err := unrecorded(c, s.ID); err != nil {
		return err
	}
	dev, err := explain(c, s)
	if err != nil {
		return err
	}
	dev.PendingRelease += s.Size
	c.Put(dev)
	c.Put(state.Removal{Brick: locate(c.Snapshot, state.Brick{BrickRef: s.BrickRef, Claim: s.Size}, dev)})
	return nil
}

// unrecorded fails if any peer has a record of the brick, since disks can move.
// The change then holds only while that stays so.
func unrecorded(c *store.Change, id uuid.UUID) error {
	for _, peer := range c.Peers() {
		ref := state.BrickRef{ID: id, PeerID: peer.ID}
		if b, ok := c.Brick(ref); ok && !b.Abandoned {
			return rest.Errorf(http.StatusConflict,
				"brick %s is recorded as part of volume %s, on %s of %s; only deleting that volume or replacing the brick removes it",
				id, b.VolumeName, b.RootDevice, peer.Name)
		}
		c.Keep(state.Brick{BrickRef: ref})
	}
	return nil
}

// explain returns a stray's device, no longer counting it as unexplained.
func explain(c *store.Change, s wire.Stray) (state.Device, error) {
	dev, ok := c.Device(s.PeerID, s.DeviceID)
	if !ok || dev.Preparing {
		return dev, rest.Errorf(http.StatusConflict, "the device of brick %s has just been removed from %s; add it again",
			s.ID, peerName(c.Snapshot, s.PeerID))
	}
	dev.Unexplained -= min(dev.Unexplained, s.Size)
	return dev, nil
}

// locate returns a brick as it is recorded on a device.
func locate(snap *store.Snapshot, b state.Brick, dev state.Device) state.Brick {
	peer, _ := snap.Peer(dev.PeerID)
	b.PeerID, b.Host, b.Path = peer.ID, peer.Host(), filepath.Join(peer.BrickRoot, b.ID.String(), "brick")
	b.DeviceID, b.Provisioner, b.RootDevice, b.VgName = dev.ID, dev.Provisioner, dev.Path, dev.VgName
	return b
}
