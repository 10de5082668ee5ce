package job

import (
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
)

func jobOf(id, target string, state api.JobState) api.Job {
	return api.Job{ID: uuid.MustParse(id + "000000-0000-4000-8000-000000000000"), Kind: "rebuild", Target: target, State: state}
}

func TestAJobIsNamedByItsIDOrItsTarget(t *testing.T) {
	jobs := []api.Job{
		jobOf("a1", "data", api.JobFailed), jobOf("a2", "data", api.JobPaused),
		jobOf("b1", "old", api.JobDone), jobOf("b2", "old", api.JobFailed),
		jobOf("c1", "db", api.JobRunning), jobOf("db", "DB", api.JobRunning),
		jobOf("e1", "", api.JobRunning),
		jobOf("f1", "both", api.JobRunning), jobOf("f2", "both", api.JobBlocked),
	}
	jobs[2].Ended, jobs[3].Ended = time.Unix(2, 0), time.Unix(1, 0)
	for ref, want := range map[string]int{
		jobs[0].ID.String(): 0, "a1": 0, "A10": 0, "e": 6, "data": 1, "Data": 1, "old": 2, "db": 4, "DB": 5, "db0": 5,
	} {
		got, err := find(jobs, ref)
		require.NoError(t, err, ref)
		assert.Equal(t, jobs[want], got, ref)
	}
	for ref, want := range map[string]string{"a": "several", "both": "several", "": "no job", "dat": "no job"} {
		_, err := find(jobs, ref)
		assert.ErrorContains(t, err, want, ref)
	}
	_, err := find(slices.Repeat(jobs, 3), "none")
	assert.ErrorContains(t, err, "7 older jobs")
}

func TestProgressIsWholeOnlyWhenAJobIsDone(t *testing.T) {
	for _, c := range []struct {
		job         api.Job
		bar, amount string
	}{
		{api.Job{Unit: "walks"}, "", ""},
		{api.Job{Done: 1, Unit: "walks"}, "", "1 walk"},
		{api.Job{Done: 1 << 20, Unit: "bytes"}, "", "1.0 MiB"},
		{api.Job{Total: 1, Unit: "peers"}, "[----------]   0%", "0 of 1 peer"},
		{api.Job{Done: 1 << 62, Total: 1 << 63}, "[====>-----]  50%", "4611686018427387904 of 9223372036854775808"},
		{api.Job{Done: 3 << 30, Total: 2 << 30, Unit: "bytes"}, "[=========>]  99%", "3.0 GiB of 2.0 GiB"},
		{api.Job{State: api.JobDone}, "[==========] 100%", ""},
	} {
		assert.Equal(t, c.bar, bar(c.job))
		assert.Equal(t, c.amount, amount(c.job))
	}
}

func TestAWaitKeepsToTheJobThatANameFirstMeant(t *testing.T) {
	s := selection{refs: []string{"data", "a1"}}
	require.NoError(t, s.update([]api.Job{jobOf("a1", "data", api.JobRunning)}))
	done := jobOf("a1", "data", api.JobDone)
	require.NoError(t, s.update([]api.Job{done, jobOf("a2", "data", api.JobRunning)}))
	assert.Equal(t, []api.Job{done}, s.listed())
	require.NoError(t, s.update(nil))
	assert.NoError(t, s.outcome(), "it left the list after it was done")
}

func TestAWaitForATargetTakesAllItsJobsThatHaveNotEnded(t *testing.T) {
	on := func(state api.JobState) api.Job { return api.Job{ID: uuid.New(), Target: "data", State: state} }
	all := []api.Job{on(api.JobFailed), on(api.JobRunning), on(api.JobBlocked)}
	s := selection{refs: []string{"data"}}
	require.NoError(t, s.update(all))
	require.Equal(t, all[1:], s.listed())
}

func TestAWaitForAllTakesInLaterJobsAndNoEarlierFailure(t *testing.T) {
	var s selection
	earlier, later := jobOf("a1", "old", api.JobFailed), jobOf("a3", "new", api.JobFailed)
	running := jobOf("a2", "data", api.JobRunning)
	require.NoError(t, s.update([]api.Job{earlier, running}))
	require.NoError(t, s.update([]api.Job{earlier, running}))
	assert.Equal(t, []api.Job{running}, s.listed())
	require.NoError(t, s.update([]api.Job{earlier, later}))
	assert.Equal(t, []api.Job{later}, s.listed())
	assert.EqualError(t, s.outcome(), "job a2000000 (rebuild of data) is no longer listed, so how it ended is not known\n"+
		"job a3000000 (rebuild of new) has failed: it gave no reason")
}

// screen hands over each frame that is drawn.
type screen chan string

func (s screen) Write(frame []byte) (int, error) {
	s <- string(frame)
	return len(frame), nil
}

func TestBarsFitTheScreenShowOnlyTextAndAreErased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blocked := jobOf("a1", "da\x1bta", api.JobBlocked)
		blocked.Done, blocked.Total, blocked.Unit = 1, 2, "bricks"
		blocked.Message = "there\nis no place for the brick, however long one looks"
		running := jobOf("a2", "b", api.JobRunning)
		frames := make(screen, 100)
		b := newBars(frames, console.Terminal{Width: 80, Height: 4}, time.Second)

		b.jobs([]api.Job{blocked, running, jobOf("a3", "c", api.JobRunning)})
		assert.Equal(t, `a1000000 rebuild of da\u001bta: Blocked, 1 of 2 bricks: there\nis no place for the brick, however long one looks
a1000000 rebuild of da\u001bta Blocked [====>-----]  50% 1 of 2 bricks there\ni…
a2000000 rebuild of b          Running total unknown
Waiting for 3 jobs, 1 not shown. Ctrl-C ends only the wait.
`, regexp.MustCompile(` +\n`).ReplaceAllString(<-frames, "\n"))

		b.unanswered("no quorum")
		frame := <-frames
		assert.Contains(t, frame, "\x1b[3A\x1b[JWaiting: no quorum\n")
		assert.Contains(t, frame, "may be out of date")

		running.State = api.JobDone
		b.jobs([]api.Job{running})
		b.erase()
		close(frames)
		var rest string
		for frame := range frames {
			rest += frame
		}
		assert.Contains(t, rest, "a2000000 rebuild of b: Done\n")
		assert.Regexp(t, `\x1b\[\d+A\x1b\[J$`, rest)
	})
}
