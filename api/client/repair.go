package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// ReplaceBrick gives a brick's place to a new one. It returns before that is healed.
func (c *Client) ReplaceBrick(ctx context.Context, volume string, req api.ReplaceBrickRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", volume, "replacebrick"))
}

// SetMaintenance keeps new bricks off a peer and repair away from it, or ends that.
func (c *Client) SetMaintenance(ctx context.Context, peer uuid.UUID, on bool) (api.Peer, error) {
	return fetch[api.Peer](ctx, c, newCall(http.MethodPut, http.StatusOK, api.MaintenanceRequest{On: &on}, "v1", "peers", peer.String(), "maintenance"))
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

// ForceRemoveDevice gives up a dead disk, bricks and all.
func (c *Client) ForceRemoveDevice(ctx context.Context, peer uuid.UUID, device string) error {
	return c.do(ctx, remove(devicePath(peer, device)...).withQuery(url.Values{"force": {"true"}}))
}
