package store

import "github.com/bricklayer-storage/bricklayer/state"

// Webhook finds a webhook.
func (s *Snapshot) Webhook(url string) (state.Webhook, bool) {
	return get[state.Webhook](s, webhooks+url)
}

// Webhooks lists the webhooks by URL.
func (s *Snapshot) Webhooks() []state.Webhook { return list[state.Webhook](s, webhooks) }

// KeepWebhooks makes the change depend on no webhook being added or changed.
func (c *Change) KeepWebhooks() { c.prefixes = append(c.prefixes, webhooks) }
