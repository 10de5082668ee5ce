package state

import (
	"net"
	"time"

	"github.com/google/uuid"
)

// Peer is one machine of the pool.
type Peer struct {
	ID uuid.UUID `json:"id"`
	// Admission names this stay of the peer in the pool. Its certificates
	// carry it, and removing the peer revokes it.
	Admission uuid.UUID `json:"admission"`
	Presence
	// Zone is the failure domain that an operator gave, or empty.
	Zone     string            `json:"zone,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Joining is set from the invitation until the peer first reaches the
	// store. Such a peer is not yet shown or used.
	Joining bool `json:"joining,omitempty"`
	// Leaving is set once removal was asked for. The record goes when the
	// peer no longer has a seat.
	Leaving bool `json:"leaving,omitempty"`
	// Maintenance keeps new bricks off the peer, and repair from moving its own.
	Maintenance bool `json:"maintenance,omitempty"`
	// Draining has the peer's bricks and vote moved away, and keeps new ones off.
	Draining bool `json:"draining,omitempty"`
}

// Presence is the part of a peer's record that the peer itself keeps up to
// date. Addresses are host:port.
type Presence struct {
	Name              string `json:"name"`
	Version           string `json:"version"`
	PeerAddress       string `json:"peer-address"`
	ClientAddress     string `json:"client-address"`
	EtcdPeerAddress   string `json:"etcd-peer-address"`
	EtcdClientAddress string `json:"etcd-client-address"`
	// BrickRoot is the directory under which the peer mounts new bricks.
	BrickRoot string `json:"brick-root"`
}

// Host is where GlusterFS clients find the peer's bricks.
func (p Presence) Host() string {
	host, _, err := net.SplitHostPort(p.ClientAddress)
	if err != nil {
		return p.ClientAddress
	}
	return host
}

// FailureDomain is the peer's zone. A peer with no zone is its own.
func (p Peer) FailureDomain() string {
	if p.Zone == "" {
		return p.ID.String()
	}
	return p.Zone
}

// Lease exists while a peer keeps its etcd lease alive.
type Lease struct {
	PeerID uuid.UUID `json:"peer-id"`
	// Run is new at each start of the daemon.
	Run uuid.UUID `json:"run"`
	PID int       `json:"pid"`
	// Format is the highest that the daemon keeps, or 0 for FirstFormat. It is
	// here because no other daemon writes this record, and no later run inherits it.
	Format int `json:"format,omitempty"`
}

// Revocation makes every certificate of one admission worthless.
type Revocation struct {
	Admission uuid.UUID `json:"admission"`
	PeerID    uuid.UUID `json:"peer-id"`
	At        time.Time `json:"at"`
}
