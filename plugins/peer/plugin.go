// Package peer serves the routes of peers: add, join tokens, list, edit, remove,
// maintenance, and whether one may be stopped.
package peer

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Plugin serves the routes of peers.
type Plugin struct {
	node  *membership.Node
	store *store.Store
	peers transaction.Peers
}

// New returns a Plugin.
func New(node *membership.Node, peers transaction.Peers) *Plugin {
	return &Plugin{node: node, store: node.Store(), peers: peers}
}

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	return []rest.Route{
		{Name: "AddPeer", Description: "Add a lone daemon to the pool", Method: http.MethodPost, Path: "/v1/peers", Handler: p.add},
		{
			Name: "MakeJoinTokens", Description: "Make tokens with which new machines join",
			Method: http.MethodPost, Path: "/v1/cluster/join-tokens", Handler: p.makeTokens,
		},
		{
			Name: "RevokeJoinTokens", Description: "Revoke all join tokens",
			Method: http.MethodDelete, Path: "/v1/cluster/join-tokens", Handler: p.revokeTokens,
		},
		{Name: "GetPeers", Description: "List the peers", Method: http.MethodGet, Path: "/v1/peers", Handler: p.list, Access: rest.Viewer},
		{Name: "GetPeer", Description: "Show a peer", Method: http.MethodGet, Path: "/v1/peers/{peer}", Handler: p.get, Access: rest.Viewer},
		{Name: "EditPeer", Description: "Set a peer's zone and metadata", Method: http.MethodPost, Path: "/v1/peers/{peer}", Handler: p.edit},
		{Name: "DeletePeer", Description: "Remove a peer", Method: http.MethodDelete, Path: "/v1/peers/{peer}", Handler: p.remove},
		{
			Name: "PeerMaintenance", Description: "Turn a peer's maintenance on or off",
			Method: http.MethodPut, Path: "/v1/peers/{peer}/maintenance", Handler: p.setMaintenance,
		},
		{
			Name: "PeerOKToStop", Description: "Say whether the pool can do without a peer",
			Method: http.MethodGet, Path: "/v1/peers/{peer}/ok-to-stop", Handler: p.okToStop, Access: rest.Viewer,
		},
	}
}

// list puts online peers first, because gluster-csi-driver mounts from the
// first one whatever its state.
func (p *Plugin) list(w http.ResponseWriter, r *http.Request) error {
	snap, stale := p.store.Read(r.Context())
	rest.MarkStale(w, stale)
	peers := []api.Peer{}
	for _, peer := range snap.Peers() {
		if shown := p.show(snap, peer); rest.MatchesFilter(r, shown.Metadata) {
			peers = append(peers, shown)
		}
	}
	slices.SortStableFunc(peers, func(a, b api.Peer) int {
		switch {
		case a.Online == b.Online:
			return cmp.Compare(a.Name, b.Name)
		case a.Online:
			return -1
		}
		return 1
	})
	return rest.Reply(w, http.StatusOK, peers)
}

func (p *Plugin) get(w http.ResponseWriter, r *http.Request) error {
	snap, stale := p.store.Read(r.Context())
	rest.MarkStale(w, stale)
	peer, err := named(snap, r)
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, p.show(snap, peer))
}

// named finds the peer in a request's path.
func named(snap *store.Snapshot, r *http.Request) (state.Peer, error) {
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

func (p *Plugin) show(snap *store.Snapshot, peer state.Peer) api.Peer {
	shown := api.Peer{
		ID:              peer.ID,
		Name:            peer.Name,
		PeerAddresses:   []string{peer.PeerAddress},
		ClientAddresses: []string{peer.ClientAddress},
		Online:          p.peers.Online(peer.ID),
		Metadata:        map[string]string{api.MetadataZone: peer.FailureDomain()},
		Version:         peer.Version,
		Maintenance:     peer.Maintenance,
		Draining:        peer.Draining,
	}
	maps.Copy(shown.Metadata, peer.Metadata)
	if lease, ok := snap.Lease(peer.ID); ok && shown.Online {
		shown.PID = lease.PID
	}
	return shown
}
