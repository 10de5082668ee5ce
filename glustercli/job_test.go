package glustercli

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
)

// someJobs has a job in each state, oldest first.
func someJobs() []api.Job {
	job := func(id, kind, target string, state api.JobState, done, total uint64, unit, message string) api.Job {
		return api.Job{
			ID: uuid.MustParse(id + "-0000-4000-8000-000000000000"), Kind: kind, Target: target, State: state,
			Done: done, Total: total, Unit: unit, Message: message,
		}
	}
	return []api.Job{
		job("1a2b3c4d", "rollout", "", api.JobDone, 3, 3, "peers", "nothing is left to do"),
		job("1a99e0f1", "drain", "beta", api.JobFailed, 1, 4, "bricks", "it was cancelled"),
		job("5e6f7a8b", "rebuild", "data", api.JobRunning, 1<<29, 2<<30, "bytes", "healing the brick on gamma"),
		job("7c8d9e0f", "layout-fix", "data", api.JobPaused, 2, 0, "walks", "it takes no further step until it is resumed"),
		job("9f0a1b2c", "drain", "alpha", api.JobBlocked, 0, 2, "bricks", "there is no place\x1b[2J\nfor a brick"),
	}
}

func inState(j api.Job, state api.JobState, done uint64, message string) api.Job {
	j.State, j.Done, j.Message = state, done, message
	return j
}

func jobList(jobs ...api.Job) reply { return ok(append([]api.Job{}, jobs...)) }

// serveJobs adds the answers about jobs for a script. Each request for the list takes the next.
func (p *pool) serveJobs(script string) {
	jobs := someJobs()
	failed, rebuild, layout, drain := jobs[1], jobs[2], jobs[3], jobs[4]
	rebuilt := inState(rebuild, api.JobDone, rebuild.Total, "nothing is left to do")
	switch script {
	case "job.txt":
		p.on("GET /v1/jobs", jobList(), jobList(), jobList(), jobList(jobs...))
		p.on("POST /v1/jobs/"+rebuild.ID.String()+"/pause", ok(inState(rebuild, api.JobPaused, rebuild.Done, "")))
		p.on("POST /v1/jobs/"+layout.ID.String()+"/resume", ok(inState(layout, api.JobRunning, 2, "walking on beta")))
		p.on("POST /v1/jobs/"+failed.ID.String()+"/pause", refusal(http.StatusConflict, "the job has ended"))
	case "job_wait.txt":
		further := inState(rebuild, api.JobRunning, 1<<30, rebuild.Message)
		p.on("GET /v1/jobs",
			jobList(failed, rebuild, layout), jobList(failed, further, layout),
			stale([]api.Job{rebuilt}), refusal(http.StatusServiceUnavailable, "starting"),
			jobList(failed, further, inState(layout, api.JobRunning, 2, "walking on beta")),
			jobList(failed, rebuilt, inState(layout, api.JobDone, 3, "nothing is left to do")),
			jobList(rebuild, drain),
			jobList(rebuild, inState(drain, api.JobFailed, 0, "it was cancelled")),
			jobList(rebuilt, inState(drain, api.JobFailed, 0, "it was cancelled")))
	}
}

func TestJobWaitOutlastsARestartAndLooksUpNoNameInAStaleAnswer(t *testing.T) {
	p := newPool(t)
	rebuild := someJobs()[2]
	p.on("GET /v1/jobs", hangUp(), stale([]api.Job{}), jobList(rebuild), hangUp(), jobList(inState(rebuild, api.JobDone, 0, "")))
	var jobs []api.Job
	require.NoError(t, json.Unmarshal([]byte(p.run(t, "job wait data --json", "").succeeded(t).stdout), &jobs))
	require.Len(t, jobs, 1)
	assert.Equal(t, api.JobDone, jobs[0].State)
}

func TestJobWaitGivesUpInTime(t *testing.T) {
	p := newPool(t)
	p.on("GET /v1/jobs", jobList(someJobs()...))
	for _, limit := range []string{"--timeout 0.02", "--timeout 20ms", "--within 20ms"} {
		r := p.run(t, "job wait "+limit, "")
		r.failedWith(t, "gave up after 20ms; last seen:")
		assert.Empty(t, r.stdout)
	}
}

func TestJobWaitOnATerminalSaysWhyAJobIsBlockedAndErasesItsBars(t *testing.T) {
	p := newPool(t)
	p.terminal = console.Terminal{Width: 40, Height: 24}
	drain := someJobs()[4]
	p.on("GET /v1/jobs", jobList(drain), jobList(inState(drain, api.JobDone, 2, "")))
	r := p.run(t, "job wait", "").succeeded(t)
	assert.Contains(t, r.stderr, `Blocked, 0 of 2 bricks: there is no place\u001b[2J\nfor a brick`)
	assert.True(t, strings.HasSuffix(r.stderr, "A\x1b[J"), "%q", r.stderr)
	assert.Contains(t, r.stdout, "100%")
}
