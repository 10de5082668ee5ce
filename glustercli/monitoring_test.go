package glustercli

import (
	"net/http"
	"time"

	"github.com/bricklayer-storage/bricklayer/api"
)

// serveMonitoring adds the answers about events, webhooks and the credential.
func (p *pool) serveMonitoring() {
	offline := api.Event{Name: api.EventPeerOffline, Timestamp: time.Unix(1798172876, 0), Data: map[string]string{api.DataMessage: "gamma is offline"}}
	p.on("GET /v1/events", ok([]api.Event{}))
	p.on("GET /v1/events?limit=1", ok([]api.Event{offline}))
	p.on("GET /v1/events/webhook", ok([]string{}), ok([]string{"https://hooks.test/a"}))
	p.on("POST /v1/events/webhook", ok([]byte{}))
	p.on("POST /v1/events/webhook/test", ok([]byte{}))
	p.on("DELETE /v1/events/webhook", reply{status: http.StatusNoContent})
	p.on("GET /v1/cluster/credential", ok(api.Credential{Token: "first"}))
	p.on("POST /v1/cluster/credential/revoke", ok(api.Credential{Token: "second"}))
}
