package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bricklayer-storage/bricklayer/api"
)

// Events lists the pool's recent events, oldest first. A limit above 0 keeps
// only so many of the newest.
func (c *Client) Events(ctx context.Context, limit int) ([]api.Event, error) {
	k := get("v1", "events")
	if limit > 0 {
		k = k.withQuery(url.Values{"limit": {strconv.Itoa(limit)}})
	}
	return fetch[[]api.Event](ctx, c, k)
}

// Webhooks lists the URLs of the webhooks.
func (c *Client) Webhooks(ctx context.Context) ([]string, error) {
	return fetch[[]string](ctx, c, get("v1", "events", "webhook"))
}

// AddWebhook has every later event posted to a URL.
func (c *Client) AddWebhook(ctx context.Context, hook api.Webhook) error {
	return c.do(ctx, webhookCall(http.MethodPost, http.StatusOK, hook))
}

// DeleteWebhook undoes AddWebhook.
func (c *Client) DeleteWebhook(ctx context.Context, address string) error {
	return c.do(ctx, webhookCall(http.MethodDelete, http.StatusNoContent, api.WebhookDeleteRequest{URL: address}))
}

// TestWebhook has every online peer post a test event, and stores nothing.
func (c *Client) TestWebhook(ctx context.Context, hook api.Webhook) error {
	return c.do(ctx, webhookCall(http.MethodPost, http.StatusOK, hook, "test"))
}

// webhookCall is private, since any field of a webhook may be a credential.
func webhookCall(method string, status int, body any, below ...string) call {
	k := newCall(method, status, body, append([]string{"v1", "events", "webhook"}, below...)...)
	k.private = true
	return k
}
