package state

import (
	"time"

	"github.com/google/uuid"
)

// JobFormat is the pool's format from which jobs have records.
const JobFormat = 2

// JobKind is a kind of work that takes longer than a request.
type JobKind string

// The kinds of job, each with what its Subject is.
const (
	// JobLayoutFix is about a volume.
	JobLayoutFix JobKind = "layout-fix"
	// JobRebuild is about a volume, and covers all its subvolumes.
	JobRebuild JobKind = "rebuild"
	// JobDrain is about a peer or a device.
	JobDrain JobKind = "drain"
	// JobRollout is about the pool.
	JobRollout JobKind = "rollout"
)

// Job is one piece of work that takes longer than a request. Of the jobs with one
// Kind and Subject, at most one has not ended.
type Job struct {
	ID   uuid.UUID `json:"id"`
	Kind JobKind   `json:"kind"`
	// Subject is the id of the record that the work is about.
	Subject uuid.UUID `json:"subject"`
	// Target is the name of the volume or peer. It outlasts the subject.
	Target  string    `json:"target,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Paused has the job's owner take no further step.
	Paused bool `json:"paused,omitempty"`
	// Pauses counts the pauses, for a watch that is told of one and of its resume at once.
	Pauses int `json:"pauses,omitempty"`
	// Done and Total count the kind's own units.
	Done  int `json:"done,omitempty"`
	Total int `json:"total,omitempty"`
	// Ended is zero while there is work left.
	Ended   time.Time  `json:"ended,omitzero"`
	Outcome JobOutcome `json:"outcome,omitzero"`
}

// JobOutcome is how a job ended. It is zero for work that was done, with nothing to add.
type JobOutcome struct {
	// Failed is set if the work was left unfinished.
	Failed  bool   `json:"failed,omitempty"`
	Message string `json:"message,omitempty"`
}

// Open reports whether the job has yet to end.
func (j Job) Open() bool { return j.Ended.IsZero() }
