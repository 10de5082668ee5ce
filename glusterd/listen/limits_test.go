package glusterd

import (
	"math"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
)

func TestCallersCanTakeAtMostHalfOfTheOpenFiles(t *testing.T) {
	for _, files := range []uint64{leastFiles - 1, 4096, 20000, filesWanted(), math.MaxUint64} {
		l := limitsFor(files)
		require.LessOrEqual(t, l.descriptors(), files/2)
		require.GreaterOrEqual(t, min(l.requests, l.peer.Strangers, l.etcd.Strangers, l.etcd.Proved), 7, files)
		require.Equal(t, files >= filesWanted(), l == fullLimits(), files)
	}
}

func TestARequestPastTheLimitIsRefusedUntilAnotherEnds(t *testing.T) {
	var handler http.Handler
	get := func(path string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		return w
	}
	var second *httptest.ResponseRecorder
	handler = guard{places: make(chan struct{}, 1)}.before(rest.Admin, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/first" {
			second = get("/second")
		}
	}))
	require.Equal(t, http.StatusOK, get("/first").Code)
	require.Equal(t, http.StatusServiceUnavailable, second.Code)
	require.Contains(t, second.Body.String(), "limit of 1 requests")
	require.Equal(t, http.StatusOK, get("/third").Code)
}
