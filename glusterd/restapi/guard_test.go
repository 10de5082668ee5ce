package glusterd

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
		g := guard{secret: []byte("secret"), places: make(chan struct{}, 1), checkCredential: func(context.Context, string) error {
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
