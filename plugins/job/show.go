package job

import (
	"cmp"
	"context"
	"sync"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// show has all kinds describe their open jobs at once, so that a peer that hangs is waited for once.
func show(ctx context.Context, kinds job.Tracker, snap *store.Snapshot, stale bool, jobs []state.Job) []api.Job {
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	shown := make([]api.Job, len(jobs))
	var group sync.WaitGroup
	for _, kind := range kinds {
		var open []int
		var subjects []job.Subject
		for i, j := range jobs {
			switch {
			case j.Kind != kind.Name():
			case j.Open():
				open, subjects = append(open, i), append(subjects, job.SubjectOf(j))
			default:
				shown[i] = present(j, kind.Unit(), job.Status{})
			}
		}
		if len(open) == 0 {
			continue
		}
		group.Go(func() {
			for n, status := range kind.Describe(ctx, snap, stale, subjects) {
				shown[open[n]] = present(jobs[open[n]], kind.Unit(), status)
			}
		})
	}
	group.Wait()
	return shown
}

func present(j state.Job, unit string, status job.Status) api.Job {
	measure := status.Measure
	if measure.Total == 0 {
		measure = job.Measure{Done: uint64(j.Done), Total: uint64(j.Total), Unit: unit}
	}
	shown := api.Job{
		ID: j.ID, Kind: string(j.Kind), Target: cmp.Or(status.Target, j.Target), State: api.JobRunning,
		Done: measure.Done, Total: measure.Total, Unit: measure.Unit,
		Message: status.Message, Owner: status.Owner, Started: j.Started, Ended: j.Ended,
	}
	switch {
	case j.Outcome.Failed:
		shown.State, shown.Message = api.JobFailed, j.Outcome.Message
	case !j.Open():
		shown.State, shown.Message = api.JobDone, cmp.Or(j.Outcome.Message, "nothing is left to do")
	case j.Paused:
		shown.State, shown.Message = api.JobPaused, "it takes no further step until it is resumed"
	case status.Blocked:
		shown.State = api.JobBlocked
	}
	return shown
}
