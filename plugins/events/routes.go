package events

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	maxWebhooks = 16
	// maxField bounds a webhook's URL, token and secret, in bytes.
	maxField = 4096
)

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	const hooks = "/v1/events/webhook"
	return []rest.Route{
		{
			Name: "EventsList", Description: "List the pool's recent events",
			Method: http.MethodGet, Path: "/v1/events", Handler: p.list, Access: rest.Viewer,
		},
		{Name: "EventsWebhookList", Description: "List the webhooks", Method: http.MethodGet, Path: hooks, Handler: p.listWebhooks},
		{Name: "EventsWebhookAdd", Description: "Add a webhook", Method: http.MethodPost, Path: hooks, Handler: p.addWebhook},
		{Name: "EventsWebhookDelete", Description: "Delete a webhook", Method: http.MethodDelete, Path: hooks, Handler: p.deleteWebhook},
		{
			Name: "EventsWebhookTest", Description: "Have every online peer post a test event",
			Method: http.MethodPost, Path: hooks + "/test", Handler: p.testWebhook,
		},
	}
}

func (p *Plugin) list(w http.ResponseWriter, r *http.Request) error {
	limit := historySize
	if query := r.URL.Query(); query.Has("limit") {
		var err error
		limit, err = strconv.Atoi(query.Get("limit"))
		if err != nil || limit < 1 {
			return rest.Invalid(`query parameter "limit" must be a whole number above 0, not %q`, query.Get("limit"))
		}
	}
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	revision := snap.Revision
	if stale {
		revision = 0
	}
	p.inform(r.Context(), revision)

	p.mu.Lock()
	events := p.announcer.history.since(Cursor{})
	p.mu.Unlock()
	events = slices.DeleteFunc(events, func(e api.Event) bool { return time.Since(e.Timestamp) > p.cfg.TTL })
	return rest.Reply(w, http.StatusOK, events[max(0, len(events)-limit):])
}

func (p *Plugin) listWebhooks(w http.ResponseWriter, r *http.Request) error {
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	urls := []string{}
	for _, hook := range snap.Webhooks() {
		urls = append(urls, hook.URL)
	}
	return rest.Reply(w, http.StatusOK, urls)
}

// webhookIn reads and checks a request's webhook. No error repeats a field,
// since any of them may be a credential.
func webhookIn(r *http.Request) (state.Webhook, error) {
	var req api.Webhook
	if err := rest.Decode(r, &req); err != nil {
		return state.Webhook{}, err
	}
	hook := state.Webhook(req)
	switch u, err := url.Parse(hook.URL); {
	case max(len(hook.URL), len(hook.Token), len(hook.Secret)) > maxField:
		return hook, rest.Invalid(`fields "url", "token" and "secret" are limited to %d bytes each`, maxField)
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return hook, rest.Invalid(`field "url" must be a URL that starts with http:// or https:// and a host`)
	case u.User != nil:
		return hook, rest.Invalid(`field "url" must hold no user name or password, because URLs are listed; use "token" or "secret"`)
	case strings.ContainsFunc(hook.Token, unicode.IsControl):
		return hook, rest.Invalid(`field "token" has a line break or another control character, which a header cannot carry; remove it`)
	}
	return hook, nil
}

func (p *Plugin) addWebhook(w http.ResponseWriter, r *http.Request) error {
	hook, err := webhookIn(r)
	if err != nil {
		return err
	}
	if _, err := p.cfg.Store.Update(r.Context(), func(c *store.Change) error {
		if _, ok := c.Webhook(hook.URL); ok {
			return rest.Errorf(http.StatusConflict, "webhook already exists; to change its token or secret, delete it first")
		}
		if len(c.Webhooks()) >= maxWebhooks {
			return rest.Invalid("the pool is at its limit of %d webhooks; delete one first", maxWebhooks)
		}
		c.KeepWebhooks()
		c.Put(hook)
		return nil
	}); err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, nil)
}

func (p *Plugin) deleteWebhook(w http.ResponseWriter, r *http.Request) error {
	// GlusterD2 takes the body of an add here too.
	var req api.Webhook
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	if req.URL == "" {
		return rest.Invalid(`field "url" is missing; GET /v1/events/webhook lists the URLs`)
	}
	if _, err := p.cfg.Store.Update(r.Context(), func(c *store.Change) error {
		hook, ok := c.Webhook(req.URL)
		if !ok {
			return rest.Errorf(http.StatusConflict, "webhook does not exist; `glustercli events webhooks` lists those that do")
		}
		c.Delete(hook)
		return nil
	}); err != nil {
		return err
	}
	return rest.Reply(w, http.StatusNoContent, nil)
}

// testWebhook tries from every online peer, since any may come to announce.
func (p *Plugin) testWebhook(w http.ResponseWriter, r *http.Request) error {
	hook, err := webhookIn(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), 3*postTimeout)
	defer cancel()
	snap, _ := p.cfg.Store.Read(ctx)
	peers := snap.Peers()
	if len(peers) == 0 {
		return store.ErrNoQuorum
	}
	failures := make([]string, len(peers))
	var trying sync.WaitGroup
	for i, peer := range peers {
		if answers, _ := p.cfg.Peers.Answers(peer.ID); answers || peer.ID == p.cfg.Self {
			trying.Go(func() {
				if err := p.cfg.Peers.Try(ctx, peer.ID, hook); err != nil {
					failures[i] = fmt.Sprintf("from %s, %v", peer.Name, err)
				}
			})
		}
	}
	trying.Wait()
	failures = slices.DeleteFunc(failures, func(f string) bool { return f == "" })
	if len(failures) > 0 {
		slices.Sort(failures)
		return rest.Errorf(http.StatusInternalServerError, "the test event was not delivered: %s", strings.Join(failures, "; "))
	}
	return rest.Reply(w, http.StatusOK, nil)
}

// Try posts a test event from this peer, once.
func (p *Plugin) Try(ctx context.Context, hook state.Webhook) error {
	self, _ := p.cfg.Store.Snapshot().Peer(p.cfg.Self)
	e := newEvent(api.EventWebhookTest, aboutPeer(self), "%s is testing this webhook", self.Name)
	e.ID, e.Origin, e.Timestamp = uuid.New(), p.cfg.Self, time.Now().UTC()
	return p.sender.post(ctx, hook, e)
}
