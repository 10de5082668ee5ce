package state

import (
	"time"

	"github.com/google/uuid"
)

// JoinToken lets one daemon join the pool. The record holds no secret: the
// token's key is derived from its ID and the pool's authority.
type JoinToken struct {
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
	// Zone is given to the peer that joins.
	Zone string `json:"zone,omitempty"`
	// UsedBy is the peer that spent the token, or uuid.Nil. That peer alone
	// may offer it again, to finish a join that was cut short.
	UsedBy uuid.UUID `json:"used-by"`
}
