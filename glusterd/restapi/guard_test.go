package restapi

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

func TestTheCheckOfACredentialCountsAgainstTheTimeOfItsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := Guard{secret: []byte("secret"), places: make(chan struct{}, 1), checkCredential: func(context.Context, string) error {
			<-time.After(1400 * time.Millisecond)
			return nil
		}}
		request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
		request.Header.Set("Authorization", "Bearer "+token.Credential([]byte("key"), ""))
		began := time.Now()
		var deadline time.Time
		g.before(rest.Viewer, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			ctx, cancel := rest.ForReports(r.Context())
			defer cancel()
			deadline, _ = ctx.Deadline()
		})).ServeHTTP(httptest.NewRecorder(), request)
		require.WithinRange(t, deadline, began, began.Add(2*time.Second))
	})
}

func TestARequestPastTheLimitIsRefusedUntilAnotherEnds(t *testing.T) {
	var handler http.Handler
	get := func(path string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		return w
	}
	var second *httptest.ResponseRecorder
	handler = Guard{places: make(chan struct{}, 1)}.before(rest.Admin, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/first" {
			second = get("/second")
		}
	}))
	require.Equal(t, http.StatusOK, get("/first").Code)
	require.Equal(t, http.StatusServiceUnavailable, second.Code)
	require.Contains(t, second.Body.String(), "limit of 1 requests")
	require.Equal(t, http.StatusOK, get("/third").Code)
}
