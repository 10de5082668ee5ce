package glustercli

import "github.com/bricklayer-storage/bricklayer/api"

// serveCredentials adds the answers about credentials.
func (p *pool) serveCredentials() {
	p.on("GET /v1/cluster/credential", ok(api.Credential{Token: "first"}))
	p.on("POST /v1/cluster/credential/revoke", ok(api.Credential{Token: "second"}))
}
