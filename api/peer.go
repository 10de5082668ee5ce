package api

import "github.com/google/uuid"

// MetadataZone is the key of a peer's metadata that holds its zone. A peer that
// was given no zone has its own id there.
const MetadataZone = "_zone"

// Peer is a host of the pool.
type Peer struct {
	ID uuid.UUID `json:"id"`
	// Name is the peer's host name.
	Name string `json:"name"`
	// PeerAddresses and ClientAddresses are in the form host:port.
	PeerAddresses   []string          `json:"peer-addresses"`
	ClientAddresses []string          `json:"client-addresses"`
	Online          bool              `json:"online"`
	PID             int               `json:"pid,omitempty"`
	Metadata        map[string]string `json:"metadata"`
	// Version is that of the peer's daemon.
	Version string `json:"version"`
	// Maintenance is set while no brick is placed on the peer or repaired away from it.
	Maintenance bool `json:"maintenance"`
	// Draining is set from the start of a drain until it is cancelled.
	Draining bool `json:"draining"`
}

// PeerAddRequest is the body of POST /v1/peers.
type PeerAddRequest struct {
	// Addresses are peer addresses, host or host:port. The first is dialled.
	Addresses []string          `json:"addresses"`
	Zone      string            `json:"zone,omitempty"`
	Metadata  map[string]string `json:"metadata,omitempty"`
}

// PeerEditRequest is the body of POST /v1/peers/{id}.
type PeerEditRequest struct {
	// Zone replaces the peer's zone unless it is empty.
	Zone string `json:"zone"`
	// Metadata is merged into the peer's.
	Metadata map[string]string `json:"metadata"`
}

// OKToStop is the answer to GET /v1/peers/{id}/ok-to-stop.
type OKToStop struct {
	// OK reports whether the store and every volume keep quorum without the peer.
	OK      bool     `json:"ok"`
	Reasons []string `json:"reasons"`
}
