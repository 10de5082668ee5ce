package api

// Version is the version of the API, as GET /version reports it.
const Version = 1

// Response headers.
const (
	// HeaderRequestID names the request in the daemon's log.
	HeaderRequestID = "X-Request-Id"
	// HeaderPeerID names the peer that answered.
	HeaderPeerID = "X-Gluster-Peer-Id"
	// HeaderClusterID names the pool of the peer that answered.
	HeaderClusterID = "X-Gluster-Cluster-Id"
	// HeaderStale is "true" on an answer that a peer without quorum gave from
	// its last known state.
	HeaderStale = "X-Gluster-Stale"
)

// VersionInfo is the answer to GET /version.
type VersionInfo struct {
	GlusterdVersion string `json:"glusterd-version"`
	APIVersion      int    `json:"api-version"`
}

// Endpoint describes one route in the answer to GET /endpoints.
type Endpoint struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Method is a single verb, in spite of its key.
	Method string `json:"methods"`
	// Path lacks the /v1 prefix.
	Path         string `json:"path"`
	RequestType  string `json:"request-type"`
	ResponseType string `json:"response-type"`
}
