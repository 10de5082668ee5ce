package client

import (
	"context"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
)

// Credential returns the pool's read-only credential. It works without quorum too.
func (c *Client) Credential(ctx context.Context) (api.Credential, error) {
	return fetch[api.Credential](ctx, c, get("v1", "cluster", "credential"))
}

// RevokeCredential revokes the read-only credential and returns its successor.
func (c *Client) RevokeCredential(ctx context.Context) (api.Credential, error) {
	return fetch[api.Credential](ctx, c, newCall(http.MethodPost, http.StatusOK, nil, "v1", "cluster", "credential", "revoke"))
}
