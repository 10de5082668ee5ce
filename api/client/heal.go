package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/bricklayer-storage/bricklayer/api"
)

// Heal starts a heal of what is known to be pending or, if full, of every file.
// It does not wait for the heal to end.
func (c *Client) Heal(ctx context.Context, volume string, full bool) error {
	k := newCall(http.MethodPost, http.StatusOK, nil, "v1", "volumes", volume, "heal")
	if full {
		k = k.withQuery(url.Values{"type": {"full"}})
	}
	return c.do(ctx, k)
}

// HealInfo returns the heal state of each brick of a started volume.
func (c *Client) HealInfo(ctx context.Context, volume string, view api.HealView) ([]api.BrickHeal, error) {
	if view == api.HealViewPending {
		return fetch[[]api.BrickHeal](ctx, c, get("v1", "volumes", volume, "heal-info"))
	}
	return fetch[[]api.BrickHeal](ctx, c, get("v1", "volumes", volume, string(view), "heal-info"))
}

// ResolveSplitBrain overwrites the other copies with the one that policy chooses.
func (c *Client) ResolveSplitBrain(ctx context.Context, volume string, policy api.SplitBrainPolicy, req api.SplitBrainRequest) error {
	return c.do(ctx, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", volume, "split-brain", string(policy)))
}
