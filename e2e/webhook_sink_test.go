package e2e

import (
	"encoding/json"
	"net/http"
	"sync"

	"github.com/bricklayer-storage/bricklayer/api"
)

// A host runs the test binary under this name to receive webhooks on this port.
const (
	sinkName = "webhook-sink"
	sinkPort = 8080
)

// posting is what one POST to the sink carried.
type posting struct {
	api.Event
	Authorization string
}

// serveSink keeps what is posted to /keep and lists it at /kept. It never
// answers a POST to /hang.
func serveSink(address string) error {
	var mu sync.Mutex
	var kept []posting
	routes := http.NewServeMux()
	routes.HandleFunc("POST /keep", func(w http.ResponseWriter, r *http.Request) {
		p := posting{Authorization: r.Header.Get("Authorization")}
		if err := json.NewDecoder(r.Body).Decode(&p.Event); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		kept = append(kept, p)
	})
	routes.HandleFunc("GET /kept", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(w).Encode(kept)
	})
	routes.HandleFunc("POST /hang", func(http.ResponseWriter, *http.Request) { select {} })
	return http.ListenAndServe(address, routes)
}
