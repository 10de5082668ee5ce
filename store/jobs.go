package store

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

func jobsOf(kind state.JobKind, subject uuid.UUID) string {
	return under(jobs+string(kind)+"/", subject)
}

// Jobs lists all jobs, ended or not.
func (s *Snapshot) Jobs() []state.Job { return list[state.Job](s, jobs) }

// OpenJob finds the job of a kind and subject that has not ended.
func (s *Snapshot) OpenJob(kind state.JobKind, subject uuid.UUID) (state.Job, bool) {
	all := list[state.Job](s, jobsOf(kind, subject))
	if i := slices.IndexFunc(all, state.Job.Open); i >= 0 {
		return all[i], true
	}
	return state.Job{}, false
}

// Paused reports whether an operator has paused the work of a kind on a subject.
func (s *Snapshot) Paused(kind state.JobKind, subject uuid.UUID) bool {
	job, _ := s.OpenJob(kind, subject)
	return job.Paused
}

// KeepJobsOf makes the change depend on no job of a kind and subject being added or changed.
func (c *Change) KeepJobsOf(kind state.JobKind, subject uuid.UUID) {
	c.prefixes = append(c.prefixes, jobsOf(kind, subject))
}

// Paused is Snapshot.Paused, and makes the change depend on the answer.
func (c *Change) Paused(kind state.JobKind, subject uuid.UUID) bool {
	c.KeepJobsOf(kind, subject)
	return c.Snapshot.Paused(kind, subject)
}

// PauseChanged returns the event's job, if that was paused, resumed or both.
func (e Event) PauseChanged() (state.Job, bool) {
	old, _ := e.Old.(state.Job)
	now, _ := e.New.(state.Job)
	job, _ := e.Record().(state.Job)
	return job, old.Paused != now.Paused || (e.New != nil && old.Pauses != now.Pauses)
}
