package client

import (
	"context"

	"github.com/bricklayer-storage/bricklayer/api"
)

// Ping returns nil if a daemon answers. It needs no secret.
func (c *Client) Ping(ctx context.Context) error {
	return c.do(ctx, get("ping"))
}

// Version returns the version of the daemon that answers.
func (c *Client) Version(ctx context.Context) (api.VersionInfo, error) {
	return fetch[api.VersionInfo](ctx, c, get("version"))
}

// Endpoints lists the routes that the daemon serves.
func (c *Client) Endpoints(ctx context.Context) ([]api.Endpoint, error) {
	return fetch[[]api.Endpoint](ctx, c, get("endpoints"))
}
