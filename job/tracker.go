package job

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// A job that has ended is listed for keepFor, unless keepMost have ended since.
const (
	keepFor  = 24 * time.Hour
	keepMost = 200
)

// expireMost bounds the jobs that one commit deletes, so that it stays small.
const expireMost = 32

// Tracker keeps the records of the jobs of some kinds.
type Tracker []Kind

// Track adds to a change what it means for jobs. It writes nothing in a pool whose
// format has no jobs.
func (t Tracker) Track(c *store.Change, now time.Time) {
	if c.Format() < state.JobFormat {
		return
	}
	records, ended := c.Records(), false
	for _, kind := range t {
		seen := map[uuid.UUID]bool{}
		for _, record := range records {
			for _, subject := range kind.Changed(c.Before(), c.Snapshot, record) {
				if !seen[subject.ID] {
					seen[subject.ID] = true
					ended = track(c, kind, subject, now) || ended
				}
			}
		}
	}
	if ended {
		for _, job := range expired(c.Jobs(), now) {
			c.Delete(job)
		}
	}
}

// track reports whether it ended the subject's job.
func track(c *store.Change, kind Kind, subject Subject, now time.Time) (ended bool) {
	before, after := kind.Work(c.Before(), subject), kind.Work(c.Snapshot, subject)
	stored, recorded := c.OpenJob(kind.Name(), subject.ID)
	if recorded && before.Phase != UnderWay {
		// No commit of ours finished it: a lease ran out, or two commits did half each.
		c.Put(finish(stored, state.JobOutcome{}, now))
		recorded, ended = false, true
	}
	job := stored
	switch {
	case recorded:
	case before.Phase == UnderWay:
		job = unrecorded(kind, subject, before)
	case after.Phase == UnderWay, after.Phase == Finished && before.Phase == Absent:
		job = state.Job{ID: uuid.New(), Kind: kind.Name(), Subject: subject.ID, Target: subject.Target, Started: now}
	default:
		return ended
	}
	if after.Phase == UnderWay {
		job = advance(job, after)
	} else {
		job, ended = finish(job, kind.Outcome(c.Before(), c.Snapshot, subject), now), true
	}
	if !recorded || job != stored {
		put(c, job)
	}
	return ended
}

// put fails the commit if another has opened a job for the same work meanwhile.
func put(c *store.Change, job state.Job) {
	c.KeepJobsOf(job.Kind, job.Subject)
	c.Put(job)
}

// unrecorded is the job of work that began with no record, as it does before the
// pool's format allows one. Every peer gives it the same id, and so does its record.
func unrecorded(kind Kind, subject Subject, work Work) state.Job {
	id := uuid.NewSHA1(subject.ID, []byte(kind.Name()))
	return state.Job{ID: id, Kind: kind.Name(), Subject: subject.ID, Target: subject.Target, Total: work.Left}
}

// advance never takes progress back: work that is added raises the total.
func advance(job state.Job, work Work) state.Job {
	job.Total = max(job.Total, job.Done+work.Left)
	job.Done = job.Total - work.Left
	return job
}

func finish(job state.Job, outcome state.JobOutcome, now time.Time) state.Job {
	if !outcome.Failed {
		job.Done = job.Total
	}
	job.Paused, job.Outcome, job.Ended = false, outcome, now
	return job
}

// expired lists jobs that are no longer shown.
func expired(jobs []state.Job, now time.Time) []state.Job {
	ended := slices.DeleteFunc(slices.Clone(jobs), state.Job.Open)
	slices.SortFunc(ended, func(a, b state.Job) int { return b.Ended.Compare(a.Ended) })
	kept := min(len(ended), keepMost)
	for kept > 0 && now.Sub(ended[kept-1].Ended) > keepFor {
		kept--
	}
	return ended[kept:min(len(ended), kept+expireMost)]
}
