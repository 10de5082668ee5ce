package ui

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gorilla/mux"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

func TestMain(m *testing.M) { testns.Main(m) }

func pageRouter() *mux.Router {
	router := mux.NewRouter().SkipClean(true)
	for _, route := range Routes() {
		router.HandleFunc(route.Path, func(w http.ResponseWriter, r *http.Request) {
			if err := route.Handler(w, r); err != nil {
				rest.Fail(w, rest.StatusOf(err), err.Error())
			}
		}).Methods(route.Method)
	}
	return router
}

func get(path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("If-None-Match", etag)
	pageRouter().ServeHTTP(w, r)
	return w
}

func TestAFileIsSentWithItsPolicyAndOnlyOnce(t *testing.T) {
	first := get("/ui/", "")
	require.Equal(t, http.StatusOK, first.Code)
	require.Equal(t, "text/html; charset=utf-8", first.Header().Get("Content-Type"))
	require.Contains(t, first.Header().Get("Content-Security-Policy"), "default-src 'none'")
	require.NotContains(t, first.Header().Get("Content-Security-Policy"), "unsafe")

	etag := first.Header().Get("ETag")
	require.Equal(t, http.StatusNotModified, get("/ui/", etag).Code)
	require.Equal(t, http.StatusOK, get("/ui/main.js", etag).Code)
}

func TestWhatIsNoFileOfThePageIsNotFound(t *testing.T) {
	for _, path := range []string{"/ui/absent.js", "/ui/..", "/ui/.", "/ui/../ui.go"} {
		require.Equal(t, http.StatusNotFound, get(path, "").Code, path)
	}
}
