package state

import (
	"time"

	"github.com/google/uuid"
)

// Pool is the one record that describes the pool as a whole.
type Pool struct {
	// Format says what the pool may store. It rises once every peer keeps a higher one.
	Format int       `json:"format"`
	ID     uuid.UUID `json:"id"`
	// Generation rises with each recovery from quorum loss. Of two stores
	// of one pool, the one with the higher generation is the real one.
	Generation uint64 `json:"generation"`
	// Voters is the wanted number of etcd voters: 1, 3 or 5.
	Voters int `json:"voters"`
	// VotersChosen is set once an operator has chosen Voters. Until then
	// the third peer raises it from 1 to 3.
	VotersChosen bool `json:"voters-chosen,omitempty"`
	// CredentialSerial changes whenever the read-only credential is revoked.
	CredentialSerial string `json:"credential-serial,omitempty"`
}

// Seat ties a peer to its member of the embedded etcd. A peer runs a server
// only while it has a seat.
type Seat struct {
	PeerID   uuid.UUID `json:"peer-id"`
	MemberID uint64    `json:"member-id"`
	Learner  bool      `json:"learner,omitempty"`
}

// Rollout is the progress of the latest rolling restart.
type Rollout struct {
	ID      uuid.UUID `json:"id"`
	Started time.Time `json:"started"`
	// Waiting lists the peers that have yet to be restarted.
	Waiting []uuid.UUID `json:"waiting,omitempty"`
	// Current is the peer that is being restarted, or uuid.Nil.
	Current uuid.UUID `json:"current"`
	// Run names the run of Current's daemon that must end. Its restart is over
	// when it is back with another.
	Run uuid.UUID `json:"run"`
	// Since is when Current was named, and then when its restart began.
	Since time.Time `json:"turn"`
	// Restarted is set once Current has restarted its GlusterFS processes
	// too, and Held says why it has yet to.
	Restarted bool   `json:"restarted,omitempty"`
	Held      string `json:"held,omitempty"`
	RolloutScope
	// Done counts the peers that have been restarted.
	Done int `json:"done"`
	// Skipped names the peers that were offline to the end.
	Skipped []string `json:"skipped,omitempty"`
}

// RolloutScope is what a rollout restarts besides the daemons.
type RolloutScope struct {
	// Bricks has each peer restart its GlusterFS processes after its daemon.
	Bricks bool `json:"bricks,omitempty"`
	// AllowDowntime lets it do so under a subvolume that can never spare them.
	AllowDowntime bool `json:"allow-downtime,omitempty"`
}

// Left counts the peers whose restart is under way or to come.
func (r Rollout) Left() int {
	if r.Current == uuid.Nil {
		return len(r.Waiting)
	}
	return len(r.Waiting) + 1
}

// Finished reports whether every peer has been restarted or skipped.
func (r Rollout) Finished() bool { return r.Left() == 0 }
