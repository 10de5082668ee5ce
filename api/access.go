package api

import "time"

// JoinTokensRequest asks for tokens with which new machines join the pool.
type JoinTokensRequest struct {
	// Count defaults to 1.
	Count int `json:"count,omitempty"`
	// TTL is how long they last, in seconds. It defaults to 15 minutes.
	TTL int `json:"ttl,omitempty"`
	// Zone is given to the peers that join with them.
	Zone string `json:"zone,omitempty"`
}

// JoinTokens holds tokens for "glusterd2 --join". Each admits one machine, and
// gives it the pool's secrets.
type JoinTokens struct {
	Tokens    []string  `json:"tokens"`
	ExpiresAt time.Time `json:"expires-at"`
}

// Credential is the pool's read-only credential. It is sent as it is, in the
// header "Authorization: Bearer TOKEN", and lasts until it is revoked.
type Credential struct {
	Token string `json:"token"`
}
