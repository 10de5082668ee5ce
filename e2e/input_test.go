package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestABadCreateIsRefusedWithItsFieldBeforeAnyClaim(t *testing.T) {
	a := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize}).Peers[0]
	// Each body but for its one fault would make a volume.
	for body, field := range map[string]string{
		`{"name":"v","size":500000000,"distribute":50}`:                           "size",
		`{"name":"v","size":0}`:                                                   "size",
		`{"name":"v","size":-1}`:                                                  "size",
		`{"name":"v","size":9223372036854775808}`:                                 "size",
		`{"name":"v","size":18446744073709551615}`:                                "size",
		`{"name":"v","size":"64M"}`:                                               "size",
		`{"name":"v","size":67108864,"replica":-3}`:                               "replica",
		`{"name":"v","size":67108864,"distribute":-1}`:                            "distribute",
		`{"name":"v","size":67108864,"arbiter":1}`:                                "arbiter",
		`{"name":"v","size":67108864,"replica":2,"arbiter":2}`:                    "arbiter",
		`{"name":"v","size":67108864,"disperse":3,"disperse-data":3}`:             "disperse",
		`{"name":"v","size":67108864,"replicas":3}`:                               "replicas",
		`{"name":"v","size":67108864,"provisioner":"zfs"}`:                        "provisioner",
		`{"name":"v","size":67108864,"limit-peers":["nobody"]}`:                   "limit-peers",
		`{"name":"","size":67108864}`:                                             "name",
		`{"name":"../v","size":67108864}`:                                         "name",
		`{"name":"a b","size":67108864}`:                                          "name",
		`{"name":"v\nend-volume","size":67108864}`:                                "name",
		`{"name":"größe","size":67108864}`:                                        "name",
		`{"name":"` + strings.Repeat("v", 5000) + `","size":67108864}`:            "name",
		`{"name":"v","size":67108864,"metadata":{"_brick-provision-type":"own"}}`: "metadata",
	} {
		what := body[:min(len(body), 100)]
		status, answer, err := a.Do(t.Context(), http.MethodPost, "/v1/volumes", body)
		require.NoError(t, err, what)
		assert.Equal(t, 4, status/100, "%s: %d %s", what, status, answer)
		var refusal api.ErrorResponse
		require.NoError(t, json.Unmarshal(answer, &refusal), what)
		if assert.Len(t, refusal.Errors, 1, what) {
			assert.Contains(t, refusal.Errors[0].Message, field, what)
		}
		requireEmpty(t, a)
	}

	status, answer, err := a.Do(t.Context(), http.MethodPost, "/v1/volumes", `{"name":"v","size":67108864}`)
	require.NoError(t, err)
	require.Equal(t, http.StatusCreated, status, string(answer))
}

func TestRoutesOfGlusterD2ThatAreNotServedAnswer501InTheErrorShape(t *testing.T) {
	a := newPool(t, pool.Spec{Peers: 1}).Peers[0]
	for _, route := range []string{
		"GET /v1/snapshots", "POST /v1/snapshots/s/restore", "POST /v1/volumes/v/rebalance/start", "GET /v1/volumes/v/rebalance",
		"POST /v1/geo-replication/m/r", "GET /v1/geo-replication", "POST /v1/quota/v/limit", "POST /v1/volumes/v/bitrot/enable",
		"GET /v1/blockvolumes/provider",
	} {
		method, target, _ := strings.Cut(route, " ")
		status, body, err := a.Do(t.Context(), method, target, "")
		require.NoError(t, err)
		assert.Equal(t, http.StatusNotImplemented, status, route)
		assert.Regexp(t, `^\{"errors":\[\{"code":1,"message":"Bricklayer does not serve .+"\}\]\}\n$`, string(body), route)
	}
	status, _, err := a.Do(t.Context(), http.MethodGet, "/v1/snapshotsandmore", "")
	require.NoError(t, err)
	require.Equal(t, http.StatusNotFound, status)
}
