package store

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Keys are relative to the pool's root. The first segment names the kind of
// record. Records that belong to a peer sort under its id, so that a peer
// finds its own without reading the others'.
const (
	epochKey    = "epoch"
	poolKey     = "pool"
	rolloutKey  = "rollout"
	policyKey   = "policy"
	groups      = "groups/"
	peers       = "peers/"
	seats       = "seats/"
	leases      = "leases/"
	revocations = "revocations/"
	joinTokens  = "join-tokens/"
	devices     = "devices/"
	volumes     = "volumes/"
	bricks      = "bricks/"
	removals    = "removals/"
	receipts    = "receipts/"
	webhooks    = "webhooks/"
	jobs        = "jobs/"
	tickets     = "turns/"
)

// Epoch names one store of one pool. A recovery starts a new epoch, and a
// Store refuses to read or write any other than its own.
type Epoch struct {
	Pool       uuid.UUID `json:"pool"`
	Generation uint64    `json:"generation"`
}

func (e Epoch) root() string { return "/bricklayer/" + e.Pool.String() + "/" }

// receipt holds the id of the last commit made through one of a peer's slots.
type receipt string

func under(kind string, peer uuid.UUID) string { return kind + peer.String() + "/" }

// keyOf panics on a value that is not a record: that is a programming error.
func keyOf(record any) string {
	switch r := record.(type) {
	case Epoch:
		return epochKey
	case state.Pool:
		return poolKey
	case state.Rollout:
		return rolloutKey
	case state.Policy:
		return policyKey
	case state.OptionGroup:
		return groups + r.Name
	case state.Webhook:
		return webhooks + r.URL
	case state.Job:
		return jobsOf(r.Kind, r.Subject) + r.ID.String()
	case state.Peer:
		return peers + r.ID.String()
	case state.Seat:
		return seats + r.PeerID.String()
	case state.Lease:
		return leases + r.PeerID.String()
	case state.Revocation:
		return revocations + r.Admission.String()
	case state.JoinToken:
		return joinTokens + r.ID
	case state.Device:
		return under(devices, r.PeerID) + r.ID.String()
	case state.Volume:
		return volumes + r.Name
	case state.Brick:
		return under(bricks, r.PeerID) + r.ID.String()
	case state.Removal:
		return under(removals, r.Brick.PeerID) + r.Brick.ID.String()
	}
	panic(fmt.Sprintf("store: %T is not a record", record))
}

// decode returns nil for a kind of record that this version does not know.
func decode(key string, raw []byte) (any, error) {
	kind := key
	if i := strings.IndexByte(key, '/'); i >= 0 {
		kind = key[:i+1]
	}
	switch kind {
	case epochKey:
		return decodeAs[Epoch](raw)
	case poolKey:
		return decodeAs[state.Pool](raw)
	case rolloutKey:
		return decodeAs[state.Rollout](raw)
	case policyKey:
		return decodeAs[state.Policy](raw)
	case groups:
		return decodeAs[state.OptionGroup](raw)
	case webhooks:
		return decodeAs[state.Webhook](raw)
	case jobs:
		return decodeAs[state.Job](raw)
	case peers:
		return decodeAs[state.Peer](raw)
	case seats:
		return decodeAs[state.Seat](raw)
	case leases:
		return decodeAs[state.Lease](raw)
	case revocations:
		return decodeAs[state.Revocation](raw)
	case joinTokens:
		return decodeAs[state.JoinToken](raw)
	case devices:
		return decodeAs[state.Device](raw)
	case volumes:
		return decodeAs[state.Volume](raw)
	case bricks:
		return decodeAs[state.Brick](raw)
	case removals:
		return decodeAs[state.Removal](raw)
	case receipts:
		return decodeAs[receipt](raw)
	case tickets:
		return decodeAs[ticket](raw)
	}
	return nil, nil
}

func decodeAs[T any](raw []byte) (any, error) {
	var record T
	if err := json.Unmarshal(raw, &record); err != nil {
		return nil, err
	}
	return record, nil
}

// encode cannot fail, because records are plain data.
func encode(record any) string {
	raw, err := json.Marshal(record)
	if err != nil {
		panic(fmt.Sprintf("store: encode %T: %v", record, err))
	}
	return string(raw)
}
