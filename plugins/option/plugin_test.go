package option

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func TestMain(m *testing.M) { testns.Main(m) }

// daemon is a plugin on a real store, with volumes that have no bricks.
type daemon struct {
	t      *testing.T
	store  *store.Store
	router *mux.Router
}

func startStore(t *testing.T) *storetest.Etcd {
	t.Helper()
	testns.Require(t, "glusterfsd")
	return storetest.Start(t, state.Volume{Name: "data", Subvols: []state.Subvol{{Kind: state.Replicate, Slots: make([]state.Slot, 3)}}})
}

func newDaemon(t *testing.T, etcd *storetest.Etcd) daemon {
	log, _ := test.NewNullLogger()
	d := daemon{t: t, store: etcd.Store(uuid.New()), router: mux.NewRouter()}
	for _, route := range New(Config{Store: d.store, Volumes: d, Log: log}).Routes() {
		d.router.Methods(route.Method).Path(route.Path).HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := route.Handler(w, r); err != nil {
				require.NotZero(t, rest.StatusOf(err), err)
				rest.Fail(w, rest.StatusOf(err), err.Error())
			}
		})
	}
	return d
}

func (d daemon) Amend(r *http.Request, plan func(*store.Change, *state.Volume) error) (api.Volume, error) {
	_, err := d.store.Update(r.Context(), func(c *store.Change) error {
		v, _ := c.Volume("data")
		return plan(c, &v)
	})
	return api.Volume{}, err
}

func (d daemon) call(request, body string, status int) string {
	d.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	w := httptest.NewRecorder()
	d.router.ServeHTTP(w, httptest.NewRequestWithContext(d.t.Context(), method, "/v1"+path, strings.NewReader(body)))
	require.Equal(d.t, status, w.Code, w.Body.String())
	return w.Body.String()
}

func (d daemon) modified() map[string]string {
	var options []api.Option
	require.NoError(d.t, json.Unmarshal([]byte(d.call("GET /volumes/data/options", "", http.StatusOK)), &options))
	found := map[string]string{}
	for _, o := range options {
		if o.Modified {
			found[o.Name] = o.Value
		}
	}
	return found
}

func TestASetIsAllOrNothingAndAnyNameResetsIt(t *testing.T) {
	d := newDaemon(t, startStore(t))
	d.call("POST /volumes/data/options", `{"options":{"cluster.eager-lock":"off","nope":"1"},"allow-advanced-options":true}`,
		http.StatusBadRequest)
	require.Empty(t, d.modified())
	d.call("POST /volumes/data/options", `{"options":{"performance/io-cache":"yes"},"allow-advanced-options":true}`, http.StatusOK)
	require.Equal(t, map[string]string{"performance/io-cache.io-cache": "on"}, d.modified())
	require.Contains(t, d.call("GET /volumes/data/options/performance/io-cache", "", http.StatusOK),
		`{"name":"performance/io-cache","value":"on","modified":true,"default-value":"off","option-level":"Basic"`)
	require.Contains(t, d.call("POST /volumes/data/options", `{"options":{"nfs.disable":"on"}}`, http.StatusOK),
		`"option-notes":["true already, so not stored: nfs.disable on"]`)
	d.call("GET /volumes/data/options/nope", "", http.StatusNotFound)
	d.call("GET /volumes/nope/options", "", http.StatusNotFound)
	d.call("DELETE /volumes/data/options", `{}`, http.StatusBadRequest)
	d.call("DELETE /volumes/data/options", `{"options":["performance.io-cache"]}`, http.StatusOK)
	require.Empty(t, d.modified())
}

func TestACustomGroupIsKnownToEveryDaemonAndReplacesNothingBuiltIn(t *testing.T) {
	etcd := startStore(t)
	group := func(name string) string {
		return `{"name":"` + name + `","options":[{"name":"cluster.eager-lock","onvalue":"no"}],"allow-advanced-options":true}`
	}
	first := newDaemon(t, etcd)
	for _, name := range []string{"profile.virt", "tls", "profile.default.replicate", "cluster.eager-lock", "a/b", ""} {
		first.call("POST /volumes/options-group", group(name), http.StatusBadRequest)
	}
	first.call("POST /volumes/options-group", group("mine"), http.StatusOK)

	d := newDaemon(t, etcd)
	require.Contains(t, d.call("GET /volumes/options-group", "", http.StatusOK),
		`{"name":"mine","options":[{"name":"cluster/replicate.eager-lock","onvalue":"off"}]`)
	d.call("POST /volumes/data/options", `{"options":{"mine":"on"}}`, http.StatusOK)
	require.Equal(t, map[string]string{"cluster/replicate.eager-lock": "off"}, d.modified())
	d.call("DELETE /volumes/data/options", `{"options":["mine"]}`, http.StatusOK)
	require.Empty(t, d.modified())
	d.call("DELETE /volumes/options-group/profile.virt", "", http.StatusBadRequest)
	d.call("DELETE /volumes/options-group/mine", "", http.StatusNoContent)
	d.call("DELETE /volumes/options-group/mine", "", http.StatusBadRequest)
}

func TestClusterOptionsTurnOnOnlyWhatIsBuilt(t *testing.T) {
	d := newDaemon(t, startStore(t))
	for option, reason := range map[string]string{
		`"cluster.shared-storage":"on"`:         "not supported",
		`"cluster.max-bricks-per-process":"0"`:  "from 1 to 250",
		`"cluster.max-bricks-per-process":"on"`: "from 1 to 250",
		`"block-hosting-volume-size":"1G"`:      "block volumes",
		`"cluster.op-version":"1"`:              "only be 50000",
		`"cluster.alow-degraded":"off"`:         "did you mean",
		`"cluster.allow-degraded":"rarely"`:     "on or off",
	} {
		body := `{"options":{"cluster.provisioner-fallback":"on",` + option + `}}`
		require.Contains(t, d.call("POST /cluster/options", body, http.StatusBadRequest), reason)
	}
	require.NotContains(t, d.call("GET /cluster/options", "", http.StatusOK), `"modified":true`)
	d.call("POST /cluster/options",
		`{"options":{"cluster.allow-degraded":"No","cluster.brick-multiplex":"disable","cluster.max-bricks-per-process":"1"}}`, http.StatusOK)
	require.Equal(t, state.Policy{RefuseDegraded: true, NoMultiplex: true, MaxBricksPerProcess: 1}, d.store.Snapshot().Policy())
	require.Contains(t, d.call("GET /cluster/options", "", http.StatusOK),
		`{"key":"cluster.allow-degraded","value":"off","default":"on","modified":true`)
}
