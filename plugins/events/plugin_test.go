package events

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

// alone is the Peers of a pool of one.
type alone struct{ Peers }

func (alone) Leads() bool { return true }

func (alone) Answers(uuid.UUID) (answers, known bool) { return true, true }

// newPlugin returns a plugin that was made before its store reached etcd.
func newPlugin(t *testing.T, records ...any) *Plugin {
	self := uuid.New()
	cfg := storetest.Start(t, append(records, state.Peer{ID: self, Admission: uuid.New()})...).Config(self)
	p := New(Config{Self: self, Store: store.Open(cfg), Peers: alone{}, TTL: time.Hour, Log: cfg.Log})
	storetest.Run(t, p.cfg.Store)
	// Until a peer has led for a moment, it leaves events to its predecessor.
	p.step()
	return p
}

func call(handler rest.Handler, query, body string) (status int, answer string) {
	w := httptest.NewRecorder()
	r := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/"+query, strings.NewReader(body))
	if err := handler(w, r); err != nil {
		return rest.StatusOf(err), err.Error()
	}
	return w.Code, strings.TrimSpace(w.Body.String())
}

func TestTheListHasWhatChangedSinceTheStartAndWritesNothing(t *testing.T) {
	p := newPlugin(t, state.Volume{ID: uuid.New(), Name: "old"})
	list := func(query string) (volumes []string) {
		var events []api.Event
		_, answer := call(p.list, query, "")
		require.NoError(t, json.Unmarshal([]byte(answer), &events))
		for _, e := range events {
			if !strings.HasPrefix(e.Name, "quorum.") {
				volumes = append(volumes, e.Data[api.DataVolumeName])
			}
		}
		return volumes
	}
	var revision int64
	for _, name := range []string{"first", "second"} {
		snap, err := p.cfg.Store.Update(t.Context(), func(c *store.Change) error {
			c.Put(state.Volume{ID: uuid.New(), Name: name})
			return nil
		})
		require.NoError(t, err)
		require.Contains(t, list(""), name)
		revision = snap.Revision
	}
	require.Equal(t, []string{"first", "second"}, list(""))
	require.NotContains(t, list("?limit=1"), "first")
	require.Equal(t, revision, p.cfg.Store.Snapshot().Revision)
	status, _ := call(p.list, "?limit=few", "")
	require.Equal(t, http.StatusBadRequest, status)
	p.cfg.TTL = 0
	require.Empty(t, list(""))
}

func TestWebhooksAreCheckedAndListedWithoutTheirSecrets(t *testing.T) {
	p := newPlugin(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	expect := func(handler rest.Handler, body string, want int, words string) {
		t.Helper()
		status, answer := call(handler, "", strings.ReplaceAll(body, "HOST", server.Listener.Addr().String()))
		require.Equal(t, want, status, answer)
		require.Contains(t, answer, words)
		require.NotContains(t, answer, "hidden")
	}
	expect(p.listWebhooks, "", http.StatusOK, "[]")
	expect(p.addWebhook, `{}`, http.StatusBadRequest, "http://")
	expect(p.addWebhook, `{"url": "HOST/hidden"}`, http.StatusBadRequest, "http://")
	expect(p.addWebhook, `{"url": "http://me:hidden@HOST"}`, http.StatusBadRequest, "password")
	expect(p.addWebhook, `{"url": "http://HOST", "token": "hidden\n"}`, http.StatusBadRequest, "line break")
	expect(p.addWebhook, `{"url": "http://HOST", "secret": "`+strings.Repeat("s", maxField+1)+`"}`, http.StatusBadRequest, "limited")

	const hook = `{"url": "http://HOST", "token": "hidden", "secret": "hidden"}`
	expect(p.addWebhook, hook, http.StatusOK, "")
	expect(p.addWebhook, hook, http.StatusConflict, "already exists")
	expect(p.listWebhooks, "", http.StatusOK, `["`+server.URL+`"]`)
	expect(p.deleteWebhook, `{}`, http.StatusBadRequest, "url")
	expect(p.deleteWebhook, hook, http.StatusNoContent, "")
	expect(p.deleteWebhook, hook, http.StatusConflict, "does not exist")

	for n := range maxWebhooks {
		expect(p.addWebhook, fmt.Sprintf(`{"url": "http://HOST/%d"}`, n), http.StatusOK, "")
	}
	expect(p.addWebhook, hook, http.StatusBadRequest, "limit")
}
