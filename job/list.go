package job

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// The refusals of SetPaused.
var (
	ErrNotFound = errors.New("job not found; jobs are listed for a day after they end")
	ErrEnded    = errors.New("the job has ended, so there is nothing to pause or resume")
)

// Kind finds a kind by its name.
func (t Tracker) Kind(name state.JobKind) (Kind, bool) {
	i := slices.IndexFunc(t, func(kind Kind) bool { return kind.Name() == name })
	if i < 0 {
		return nil, false
	}
	return t[i], true
}

// SubjectOf is what a job is about.
func SubjectOf(job state.Job) Subject { return Subject{ID: job.Subject, Target: job.Target} }

// List returns the jobs as they stand by the records of their subjects, oldest first.
func (t Tracker) List(snap *store.Snapshot, now time.Time) []state.Job {
	var jobs []state.Job
	open := map[uuid.UUID]bool{}
	for _, kind := range t {
		for _, subject := range kind.Subjects(snap) {
			work := kind.Work(snap, subject)
			if work.Phase != UnderWay {
				continue
			}
			job, recorded := snap.OpenJob(kind.Name(), subject.ID)
			if !recorded {
				job = unrecorded(kind, subject, work)
			}
			jobs, open[job.ID] = append(jobs, advance(job, work)), true
		}
	}
	for _, job := range snap.Jobs() {
		switch _, known := t.Kind(job.Kind); {
		case !known, open[job.ID]:
		case job.Open():
			jobs = append(jobs, finish(job, state.JobOutcome{}, now))
		case now.Sub(job.Ended) <= keepFor:
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, func(a, b state.Job) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Target, b.Target), slices.Compare(a.ID[:], b.ID[:]))
	})
	return jobs
}

// Find is List for one job.
func (t Tracker) Find(snap *store.Snapshot, id uuid.UUID, now time.Time) (state.Job, error) {
	for _, job := range t.List(snap, now) {
		if job.ID == id {
			return job, nil
		}
	}
	return state.Job{}, ErrNotFound
}

// SetPaused pauses or resumes a job. It is safe to repeat.
func (t Tracker) SetPaused(c *store.Change, id uuid.UUID, paused bool, now time.Time) error {
	job, err := t.Find(c.Snapshot, id, now)
	switch {
	case err != nil:
		return err
	case !job.Open():
		return ErrEnded
	case job.Paused == paused:
		return nil
	}
	if err := c.RequireFormat(state.JobFormat, "pausing a job"); err != nil {
		return err
	}
	job.Paused = paused
	if paused {
		job.Pauses++
	}
	put(c, job)
	return nil
}
