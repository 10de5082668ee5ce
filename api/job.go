package api

import (
	"time"

	"github.com/google/uuid"
)

// JobState says how a job stands.
type JobState string

// The states of a job. Done and Failed are final.
const (
	JobRunning JobState = "Running"
	JobBlocked JobState = "Blocked"
	JobPaused  JobState = "Paused"
	JobDone    JobState = "Done"
	JobFailed  JobState = "Failed"
)

// Ended reports whether the state is final.
func (s JobState) Ended() bool { return s == JobDone || s == JobFailed }

// Job is work that takes longer than a request. GET /v1/jobs lists them, oldest first.
type Job struct {
	ID uuid.UUID `json:"id"`
	// Kind is layout-fix, rebuild, drain or rollout. Later releases add others.
	Kind string `json:"kind"`
	// Target is the name of the volume or peer. For a rollout it is the peer that
	// is being restarted, if any.
	Target string   `json:"target"`
	State  JobState `json:"state"`
	// Done and Total count what Unit names. Total is 0 if it is not known.
	Done  uint64 `json:"done"`
	Total uint64 `json:"total"`
	// Unit is bytes, walks, bricks or peers.
	Unit string `json:"unit"`
	// Message says what the job is doing, or why it is blocked or has failed.
	Message string `json:"message"`
	// Owner is the name of the peer that does the work now, or empty.
	Owner string `json:"owner"`
	// Started is the zero time if it is not known, and Ended until the job has ended.
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
}
