package glustercli

import (
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
)

// serveCredentials adds the answers about credentials.
func (p *pool) serveCredentials() {
	p.on("POST /v1/cluster/join-tokens", created(api.JoinTokens{Tokens: []string{"one", "two"}}))
	p.on("DELETE /v1/cluster/join-tokens", reply{status: http.StatusNoContent})
	p.on("GET /v1/cluster/credential", ok(api.Credential{Token: "first"}))
	p.on("POST /v1/cluster/credential/revoke", ok(api.Credential{Token: "second"}))
}
