package glustercli

import (
	"net/http"
	"time"

	"github.com/bricklayer-storage/bricklayer/api"
)

// serveEvents adds the answers about events and webhooks.
func (p *pool) serveEvents() {
	event := func(second int64, name, message string) api.Event {
		return api.Event{Name: name, Data: map[string]string{api.DataMessage: message}, Timestamp: time.Unix(1798172876+second, 0).UTC()}
	}
	events := []api.Event{event(0, api.EventPeerOffline, "gamma is offline"), event(9, api.EventBrickCrashed, "a cause of\ntwo lines")}
	p.on("GET /v1/events", ok(events))
	p.on("GET /v1/events?limit=1", stale(events[1:]))
	p.on("GET /v1/events?limit=2", ok([]api.Event{}))
	p.on("GET /v1/events/webhook", ok([]string{"https://ops.example/hook"}))
	p.on("POST /v1/events/webhook", ok([]byte{}))
	p.on("POST /v1/events/webhook/test", ok([]byte{}))
	p.on("DELETE /v1/events/webhook", reply{status: http.StatusNoContent})
}
