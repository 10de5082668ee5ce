package e2e

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestTheReadOnlyCredentialReadsOnEveryPeerUntilItIsRevoked(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a, b := p.Peers[0], p.Peers[1]
	status := func(peer *pool.Peer, credential, method, path string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+peer.Address(pool.ClientPort)+path, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+credential)
		response, err := (&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return p.Dial(ctx, peer.Node, pool.ClientPort)
		}}).RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}

	first := strings.TrimSpace(a.CLI("credential"))
	for _, path := range []string{"/version", "/v1/peers", "/v1/volumes", "/v1/devices", "/v1/cluster/status"} {
		assert.Equal(t, http.StatusOK, status(b, first, http.MethodGet, path), path)
	}
	for _, refused := range []string{"GET /v1/cluster/credential", "GET /v1/cluster/backups/any", "GET /statedump", "POST /v1/volumes", "DELETE /v1/peers/" + b.ID.String()} {
		method, path, _ := strings.Cut(refused, " ")
		assert.Equal(t, http.StatusForbidden, status(a, first, method, path), refused)
	}
	assert.Equal(t, http.StatusUnauthorized, status(a, first[:len(first)-1], http.MethodGet, "/v1/peers"))

	second := strings.TrimSpace(a.CLI("-y", "credential", "revoke"))
	assert.Equal(t, http.StatusUnauthorized, status(b, first, http.MethodGet, "/v1/peers"))
	assert.Equal(t, http.StatusOK, status(b, second, http.MethodGet, "/v1/peers"))

	// Of two peers, the first is the only voter.
	a.StopDaemon()
	assert.Equal(t, second, strings.TrimSpace(b.CLI("credential")))
	assert.Equal(t, http.StatusOK, status(b, second, http.MethodGet, "/v1/peers"))
	assert.Equal(t, http.StatusUnauthorized, status(b, first, http.MethodGet, "/v1/peers"))
	a.StartDaemon()
}
