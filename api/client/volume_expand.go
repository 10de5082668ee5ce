package client

import (
	"context"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
)

// ExpandVolume gives a volume larger bricks, more subvolumes or more copies.
// Work that is still under way shows among the reasons of its health.
func (c *Client) ExpandVolume(ctx context.Context, name string, req api.VolumeExpandRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", name, "expand"))
}

// EditVolume sets or deletes keys of a volume's metadata.
func (c *Client) EditVolume(ctx context.Context, name string, req api.VolumeEditRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", name, "edit"))
}
