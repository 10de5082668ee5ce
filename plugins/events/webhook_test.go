package events

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

func newTestSender(t *testing.T, handler http.HandlerFunc) (c *webhookSender, url string, logged *test.Hook) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	log, logged := test.NewNullLogger()
	c = newWebhookSender(log)
	c.pauses, c.client.Timeout = []time.Duration{0, 0}, 0
	t.Cleanup(c.close)
	return c, server.URL, logged
}

func (c *webhookSender) count(t *testing.T, outcome string) int {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c.deliveries.WithLabelValues(outcome))
	families, err := registry.Gather()
	require.NoError(t, err)
	return int(families[0].GetMetric()[0].GetCounter().GetValue())
}

func (c *webhookSender) await(t *testing.T, outcome string, want int) {
	require.Eventually(t, func() bool { return c.count(t, outcome) == want }, time.Minute, time.Millisecond)
}

func TestAWebhookGoesThroughTheEnvironmentsProxy(t *testing.T) {
	asked := make(chan string, 1)
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked <- r.RequestURI }))
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(name, value)
	}
	c, _, _ := newTestSender(t, nil)
	require.NoError(t, c.post(t.Context(), state.Webhook{URL: "http://hooks.invalid/in"}, api.Event{Name: api.EventVolumeCreated}))
	require.Equal(t, "http://hooks.invalid/in", <-asked)
}

func TestEventsAreSignedAsGlusterD2SignsThem(t *testing.T) {
	headers := make(chan string, 1)
	c, url, _ := newTestSender(t, func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header.Get("Authorization") })
	header := func(hook state.Webhook) string {
		require.NoError(t, c.post(t.Context(), hook, api.Event{Name: api.EventVolumeCreated}))
		return <-headers
	}
	require.Empty(t, header(state.Webhook{URL: url}))
	require.Equal(t, "bearer t", header(state.Webhook{URL: url, Token: "t"}))

	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(strings.TrimPrefix(header(state.Webhook{URL: url, Token: "t", Secret: "s"}), "bearer "), &claims,
		func(*jwt.Token) (any, error) { return []byte("s"), nil }, jwt.WithValidMethods([]string{"HS256"}), jwt.WithoutClaimsValidation())
	require.NoError(t, err)
	require.Equal(t, api.EventVolumeCreated, claims.Subject)
	require.Equal(t, 10*time.Second, claims.ExpiresAt.Sub(claims.IssuedAt.Time))
}

func TestARedirectIsNotFollowed(t *testing.T) {
	var posts atomic.Int32
	c, url, _ := newTestSender(t, func(w http.ResponseWriter, r *http.Request) {
		posts.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	require.ErrorContains(t, c.post(t.Context(), state.Webhook{URL: url}, api.Event{}), "redirects are not followed")
	require.EqualValues(t, 1, posts.Load())
}

func TestAHungWebhookLosesEventsAndHoldsUpNoOther(t *testing.T) {
	arrived, release := make(chan struct{}, 1), make(chan struct{})
	defer close(release)
	c, url, _ := newTestSender(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hung" {
			select {
			case arrived <- struct{}{}:
			default:
			}
			<-release
		}
	})
	hung, well := state.Webhook{URL: url + "/hung"}, state.Webhook{URL: url}
	c.send([]state.Webhook{hung}, api.Event{})
	<-arrived
	c.send([]state.Webhook{hung}, make([]api.Event, queueSize+5)...)
	require.Equal(t, 5, c.count(t, dropped))

	c.send([]state.Webhook{hung, well}, api.Event{})
	c.await(t, delivered, 1)
	c.send([]state.Webhook{well})
	require.Len(t, c.queues, 1, "a deleted webhook's queue goes")
}

func TestAFailingWebhookIsRetriedALittleAndLoggedWithoutItsSecrets(t *testing.T) {
	var posts atomic.Int32
	c, url, logged := newTestSender(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		if posts.Add(1) <= 4 {
			panic(http.ErrAbortHandler)
		}
	})
	c.send([]state.Webhook{{URL: url + "/hidden?key=hidden", Token: "hidden"}}, make([]api.Event, 3)...)
	c.await(t, delivered, 1)
	require.Equal(t, 2, c.count(t, failed), "three attempts at the first, and one at the second")
	require.Len(t, logged.AllEntries(), 2)
	for _, entry := range logged.AllEntries() {
		line, err := entry.String()
		require.NoError(t, err)
		require.NotContains(t, line, "hidden")
	}
}
