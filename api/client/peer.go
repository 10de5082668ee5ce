package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// AddPeer joins a lone daemon to the pool and returns once it is a working peer.
func (c *Client) AddPeer(ctx context.Context, req api.PeerAddRequest) (api.Peer, error) {
	return fetch[api.Peer](ctx, c, newCall(http.MethodPost, http.StatusCreated, req, "v1", "peers"))
}

// Peers lists the peers that pass filter.
func (c *Client) Peers(ctx context.Context, filter Filter) ([]api.Peer, error) {
	return fetch[[]api.Peer](ctx, c, get("v1", "peers").withQuery(filter.query()))
}

// Peer returns one peer.
func (c *Client) Peer(ctx context.Context, id uuid.UUID) (api.Peer, error) {
	return fetch[api.Peer](ctx, c, get("v1", "peers", id.String()))
}

// EditPeer changes a peer's zone or metadata.
func (c *Client) EditPeer(ctx context.Context, id uuid.UUID, req api.PeerEditRequest) (api.Peer, error) {
	return fetch[api.Peer](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "peers", id.String()))
}

// RemovePeer takes a peer that holds no bricks out of the pool.
func (c *Client) RemovePeer(ctx context.Context, id uuid.UUID) error {
	return c.do(ctx, remove("v1", "peers", id.String()))
}

// ForceRemovePeer gives up a dead peer, bricks and all.
func (c *Client) ForceRemovePeer(ctx context.Context, id uuid.UUID) error {
	return c.do(ctx, remove("v1", "peers", id.String()).withQuery(url.Values{"force": {"true"}}))
}

// OKToStop asks whether the store and every volume can do without a peer.
func (c *Client) OKToStop(ctx context.Context, id uuid.UUID) (api.OKToStop, error) {
	return fetch[api.OKToStop](ctx, c, get("v1", "peers", id.String(), "ok-to-stop"))
}

// SetMaintenance keeps new bricks off a peer and repair away from it, or ends that.
func (c *Client) SetMaintenance(ctx context.Context, peer uuid.UUID, on bool) (api.Peer, error) {
	req := api.MaintenanceRequest{On: &on}
	return fetch[api.Peer](ctx, c, newCall(http.MethodPut, http.StatusOK, req, "v1", "peers", peer.String(), "maintenance"))
}

// StartDrain begins to empty a device of a peer or, if device is empty, the peer.
func (c *Client) StartDrain(ctx context.Context, peer uuid.UUID, device string) (api.Drain, error) {
	return fetch[api.Drain](ctx, c, newCall(http.MethodPost, http.StatusOK, nil, drainPath(peer, device)...))
}

// Drain returns the progress of what StartDrain began.
func (c *Client) Drain(ctx context.Context, peer uuid.UUID, device string) (api.Drain, error) {
	return fetch[api.Drain](ctx, c, get(drainPath(peer, device)...))
}

// CancelDrain ends a drain. Bricks that are already moving go on.
func (c *Client) CancelDrain(ctx context.Context, peer uuid.UUID, device string) (api.Drain, error) {
	return fetch[api.Drain](ctx, c, newCall(http.MethodDelete, http.StatusOK, nil, drainPath(peer, device)...))
}

func drainPath(peer uuid.UUID, device string) []string {
	segments := []string{"v1", "peers", peer.String(), "drain"}
	if device == "" {
		return segments
	}
	return append(segments, devicePath(peer, device)[3:]...)
}

// CreateJoinTokens makes tokens with which new machines join the pool.
func (c *Client) CreateJoinTokens(ctx context.Context, req api.JoinTokensRequest) (api.JoinTokens, error) {
	return fetch[api.JoinTokens](ctx, c, newCall(http.MethodPost, http.StatusCreated, req, "v1", "cluster", "join-tokens"))
}

// RevokeJoinTokens makes every join token worthless.
func (c *Client) RevokeJoinTokens(ctx context.Context) error {
	return c.do(ctx, remove("v1", "cluster", "join-tokens"))
}
