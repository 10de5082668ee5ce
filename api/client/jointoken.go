package client

import (
	"context"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
)

// CreateJoinTokens makes tokens with which new machines join the pool.
func (c *Client) CreateJoinTokens(ctx context.Context, req api.JoinTokensRequest) (api.JoinTokens, error) {
	return fetch[api.JoinTokens](ctx, c, newCall(http.MethodPost, http.StatusCreated, req, "v1", "cluster", "join-tokens"))
}

// RevokeJoinTokens makes every join token worthless.
func (c *Client) RevokeJoinTokens(ctx context.Context) error {
	return c.do(ctx, remove("v1", "cluster", "join-tokens"))
}
