package mesh

import (
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Heartbeat is what a daemon says of itself in each probe and its answer.
type Heartbeat struct {
	PeerID uuid.UUID `json:"peer-id"`
	// Run is new at each start of the daemon.
	Run        uuid.UUID `json:"run"`
	Generation uint64    `json:"generation"`
	state.Presence
	// Quorate is set if its latest read through the store's leader worked,
	// and CutOff if that failed. Neither is set until it knows.
	Quorate bool   `json:"quorate,omitempty"`
	CutOff  bool   `json:"cut-off,omitempty"`
	Member  Member `json:"member,omitzero"`

	// Backup is when its newest backup was made, and BackupFailure why its
	// latest attempt failed.
	Backup        time.Time       `json:"backup,omitzero"`
	BackupFailure string          `json:"backup-failure,omitempty"`
	GlusterFS     state.GlusterFS `json:"glusterfs,omitzero"`
	// RestartProblem is why it does not restart although a rollout has named it.
	RestartProblem string `json:"restart-problem,omitempty"`
	// DuplicateAt is set only in an answer: the address at which another run of the
	// caller was last reached, if that has not been given up.
	DuplicateAt string `json:"twin,omitempty"`
}

// Phase says what a peer's etcd member is doing.
type Phase string

// The phases. The zero Phase means that the peer runs no member.
const (
	Starting Phase = "starting"
	Running  Phase = "running"
	// Lost means that the member cannot start from the data that it has.
	Lost Phase = "lost"
)

// Member describes a peer's etcd member.
type Member struct {
	ID    uint64 `json:"id"`
	Phase Phase  `json:"phase"`
	// Serving is set once it takes clients, which needs a leader first.
	Serving bool `json:"serving,omitempty"`
	Learner bool `json:"learner,omitempty"`
	// Leader is the member that it follows, or 0.
	Leader uint64 `json:"leader,omitempty"`
	// Index is how far it has applied the log.
	Index uint64 `json:"index,omitempty"`
	// Size is that of its database file, of which InUse is not free pages.
	Size  int64 `json:"size,omitempty"`
	InUse int64 `json:"in-use,omitempty"`
	// Healthy is set only in the answer to an examination: a read through
	// this member has just worked.
	Healthy bool `json:"healthy,omitempty"`
}

// PeerStatus is what the probes of one peer have found.
type PeerStatus struct {
	// Heartbeat is the latest answer, and Heard when it came. Both are zero
	// if none has.
	Heartbeat
	Heard time.Time
	// Reachable turns false at a refusal, or after some silence.
	Reachable bool
	// Refused is set while the peer's host answers and its daemon does not:
	// nothing listens there, or someone else does.
	Refused bool
	// Prompt is set if the latest probe was answered and none is overdue. It
	// turns false well before Reachable does.
	Prompt bool
}
