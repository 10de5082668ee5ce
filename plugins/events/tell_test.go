package events

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestABricksEventGoesByTheWebhooksAsTheyAreWhenItIsQueued(t *testing.T) {
	p := newPlugin(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	defer p.sender.close()
	hook := state.Webhook{URL: server.URL}

	var telling sync.WaitGroup
	p.mu.Lock()
	telling.Go(func() { p.Tell(api.EventDaemonStopped, state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}}, nil) })
	_, err := p.cfg.Store.Update(t.Context(), func(c *store.Change) error {
		c.Put(hook)
		return nil
	})
	p.mu.Unlock()
	telling.Wait()
	require.NoError(t, err)
	require.Contains(t, p.sender.queues, hook)
}
