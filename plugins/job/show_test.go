package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestAnEndComesBeforeAPauseAndAPauseBeforeABlock(t *testing.T) {
	blocked, end := job.Status{Blocked: true, Message: "b is offline"}, time.Unix(1e9, 0)
	for _, c := range []struct {
		job     state.Job
		status  job.Status
		state   api.JobState
		message string
	}{
		{state.Job{}, job.Status{Message: "copying"}, api.JobRunning, "copying"},
		{state.Job{}, blocked, api.JobBlocked, "b is offline"},
		{state.Job{Paused: true}, blocked, api.JobPaused, "until it is resumed"},
		{state.Job{Ended: end}, job.Status{}, api.JobDone, "nothing is left"},
		{state.Job{Ended: end, Outcome: job.Failure("it was cancelled")}, job.Status{}, api.JobFailed, "it was cancelled"},
	} {
		shown := present(c.job, "bricks", c.status)
		require.Equal(t, c.state, shown.State)
		require.Contains(t, shown.Message, c.message)
	}
}

func TestFinerProgressTakesThePlaceOfTheRecords(t *testing.T) {
	record := state.Job{Done: 1, Total: 2}
	shown := present(record, "bricks", job.Status{})
	require.Equal(t, []any{uint64(1), uint64(2), "bricks"}, []any{shown.Done, shown.Total, shown.Unit})
	shown = present(record, "bricks", job.Status{Measure: job.Measure{Done: 30, Total: 40, Unit: "bytes"}})
	require.Equal(t, []any{uint64(30), uint64(40), "bytes"}, []any{shown.Done, shown.Total, shown.Unit})
}
