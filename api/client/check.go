package client

import (
	"context"
	"net/http"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// Check compares the records with what is on every peer. It changes nothing.
func (c *Client) Check(ctx context.Context) (api.Check, error) {
	return fetch[api.Check](ctx, c, get("v1", "cluster", "check"))
}

// Unexplained lists the brick storage that no record explains.
func (c *Client) Unexplained(ctx context.Context) (api.Unexplained, error) {
	return fetch[api.Unexplained](ctx, c, get("v1", "cluster", "unexplained"))
}

// Adopt brings a volume back, stopped, from bricks that no record explains.
func (c *Client) Adopt(ctx context.Context, req api.AdoptRequest) (api.UnexplainedVolume, error) {
	return fetch[api.UnexplainedVolume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "cluster", "unexplained", "adopt"))
}

// Discard destroys the storage of a brick that no record explains.
func (c *Client) Discard(ctx context.Context, peer, brick uuid.UUID) error {
	return c.do(ctx, remove("v1", "cluster", "unexplained", peer.String(), brick.String()))
}
