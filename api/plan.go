package api

import "github.com/google/uuid"

// VolumePlan is the answer to POST /v1/volumes?dry-run=true: the volume as a
// create would leave it.
type VolumePlan struct {
	Volume
	// Placement has every peer of the pool. It is empty if the request names
	// the bricks.
	Placement []PeerChoice `json:"placement"`
}

// PeerChoice says why a plan uses a peer, or passes it over.
type PeerChoice struct {
	PeerID uuid.UUID `json:"peer-id"`
	// Bricks counts those that the plan puts on the peer.
	Bricks int `json:"bricks"`
	// Reason continues a sentence that begins with the peer's name.
	Reason string `json:"reason"`
}
