package api

import (
	"time"

	"github.com/google/uuid"
)

// ClusterStatus is the answer to GET /v1/cluster/status and PUT /v1/cluster/voters.
type ClusterStatus struct {
	// Voters is how many members of the store vote now; DesiredVoters is how
	// many the pool is working toward.
	Voters        int `json:"voters"`
	DesiredVoters int `json:"desired-voters"`
	// FaultTolerance is how many more voters the store can lose.
	FaultTolerance int `json:"fault-tolerance"`
	// Stale reports that the peer answered without quorum.
	Stale bool `json:"stale"`
	// Generation rises with each recovery from a loss of quorum.
	Generation uint64 `json:"generation"`
	// Format says what the pool may store. It rises by itself once every peer
	// keeps a higher one, and older daemons then cannot run in the pool.
	Format int `json:"format"`
	// FormatHeld names the peers that keep Format below the highest of the
	// answering daemon, and what to do. It is empty if Format is that high.
	FormatHeld string      `json:"format-held"`
	Conditions []Condition `json:"conditions"`
	// Members lists the store's members only; Peers lists every peer.
	Members []Member      `json:"members"`
	Peers   []ClusterPeer `json:"peers"`
}

// ConditionType names a statement about the store.
type ConditionType string

// Condition types.
const (
	ConditionReady           ConditionType = "Ready"
	ConditionAllMembersReady ConditionType = "AllMembersReady"
	ConditionBackupReady     ConditionType = "BackupReady"
)

// ConditionStatus says whether a condition holds.
type ConditionStatus string

// Condition statuses.
const (
	ConditionTrue    ConditionStatus = "True"
	ConditionFalse   ConditionStatus = "False"
	ConditionUnknown ConditionStatus = "Unknown"
)

// Condition is a statement about the store, and why it does or does not hold.
type Condition struct {
	Type    ConditionType   `json:"type"`
	Status  ConditionStatus `json:"status"`
	Reason  string          `json:"reason"`
	Message string          `json:"message"`
}

// MemberRole is a member's part in the store.
type MemberRole string

// Member roles.
const (
	RoleLeader  MemberRole = "Leader"
	RoleMember  MemberRole = "Member"
	RoleLearner MemberRole = "Learner"
)

// MemberStatus says whether a member works.
type MemberStatus string

// Member statuses.
const (
	MemberReady    MemberStatus = "Ready"
	MemberUnknown  MemberStatus = "Unknown"
	MemberNotReady MemberStatus = "NotReady"
)

// Member is a peer that holds a copy of the store.
type Member struct {
	PeerID  uuid.UUID    `json:"peer-id"`
	Name    string       `json:"name"`
	Role    MemberRole   `json:"role"`
	Status  MemberStatus `json:"status"`
	Reason  string       `json:"reason"`
	Version string       `json:"version"`
}

// ClusterPeer is a peer as the cluster's status lists it.
type ClusterPeer struct {
	PeerID  uuid.UUID `json:"peer-id"`
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Online  bool      `json:"online"`
	// MaxFormat is the highest format that the peer's daemon keeps, or 0 while
	// it holds no lease in the store.
	MaxFormat int `json:"max-format"`
	// GlusterFS is the release that the peer's daemon found as it started, or
	// empty if it has not said.
	GlusterFS string `json:"glusterfs"`
	// GlusterFSCaution is why that daemon cannot rely on that release, or empty.
	GlusterFSCaution string `json:"glusterfs-caution"`
}

// VotersRequest is the body of PUT /v1/cluster/voters.
type VotersRequest struct {
	// Count is 1, 3 or 5.
	Count int `json:"count"`
}

// RolloutState is how far a rolling restart has come.
type RolloutState string

// Rollout states.
const (
	RolloutIdle    RolloutState = "Idle"
	RolloutRunning RolloutState = "Running"
	// RolloutBlocked goes on by itself once its cause is gone.
	RolloutBlocked RolloutState = "Blocked"
	RolloutDone    RolloutState = "Done"
)

// RolloutRequest is the optional body of POST /v1/cluster/rollout. It also
// replaces the settings of a rollout that is under way.
type RolloutRequest struct {
	// Bricks restarts the GlusterFS processes too, peer by peer, each when
	// every volume has healed enough to do without them.
	Bricks bool `json:"bricks"`
	// AllowDowntime accepts a short outage of the volumes that never can.
	AllowDowntime bool `json:"allow-downtime"`
}

// Rollout is the answer to POST and GET /v1/cluster/rollout.
type Rollout struct {
	State   RolloutState `json:"state"`
	Message string       `json:"message"`
}

// Backup is a snapshot of the store, kept on the peer that made it.
type Backup struct {
	Name      string    `json:"name"`
	Size      uint64    `json:"size"`
	CreatedAt time.Time `json:"created-at"`
	// Revision is the store's revision at the snapshot.
	Revision int64     `json:"revision"`
	PeerID   uuid.UUID `json:"peer-id"`
}
