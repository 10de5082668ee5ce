package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// awaitJob waits for the newest job of a kind and target to have a state and a message.
func awaitJob(t *testing.T, via *pool.Peer, kind, target string, state api.JobState, message string) (job api.Job) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("the %s of %q is %s", kind, target, state), func(ctx context.Context) error {
		jobs, err := via.API.Jobs(ctx)
		if err != nil {
			return err
		}
		for _, job = range slices.Backward(jobs) {
			if job.Kind != kind || job.Target != target {
				continue
			}
			if job.State == state && strings.Contains(job.Message, message) {
				return nil
			}
			break
		}
		return fmt.Errorf("the jobs are %+v", jobs)
	})
	return job
}

// requireHeldWhileTheOtherEnds takes two blocked jobs of a kind, on the volumes "held" and
// "free". Once the second is done, the first has had as long, and would be done too.
func requireHeldWhileTheOtherEnds(t *testing.T, p *pool.Pool, kind, why string, unblock func()) {
	t.Helper()
	a, b := p.Peers[0], p.Peers[1]
	blocked := awaitJob(t, a, kind, "held", api.JobBlocked, why)
	awaitJob(t, a, kind, "free", api.JobBlocked, why)
	b.CLI("job", "pause", "held")
	unblock()
	a.CLI("job", "wait", "free")
	require.Equal(t, blocked.ID, awaitJob(t, b, kind, "held", api.JobPaused, "until it is resumed").ID)

	a.CLI("job", "resume", blocked.ID.String())
	b.CLI("job", "wait")
	done := awaitJob(t, a, kind, "held", api.JobDone, "")
	require.Equal(t, blocked.ID, done.ID)
	require.NotZero(t, done.Total)
	require.Equal(t, done.Total, done.Done)
	_, err := a.API.PauseJob(t.Context(), done.ID)
	requireRefusal(t, err, "has ended")
}

func TestLayoutFixesAndRebuildsAreJobsThatCanBePausedAndAwaited(t *testing.T) {
	p, a, _, c := threePeers(t)
	names, files := []string{"held", "free"}, map[string]pool.Files{}
	each := func(do func(name string)) {
		for _, name := range names {
			do(name)
		}
	}
	start := func() { each(func(name string) { a.Start(name) }) }
	each(func(name string) {
		a.CreateStarted(pool.Replica3(name))
		files[name] = fill(p, a, name, 1)
		_, err := a.API.ReplaceBrick(t.Context(), name, replacementOf(c.BrickIn(a.Stop(name))))
		require.NoError(t, err)
	})
	requireHeldWhileTheOtherEnds(t, p, "rebuild", "once the volume is started", start)
	each(func(name string) {
		c.RequireFiles(c.BrickIn(p.AwaitHealth(name, api.HealthHealthy)).Path, files[name])
		a.Stop(name)
		expand(t, a, name, api.VolumeExpandRequest{Distribute: 2})
	})
	requireHeldWhileTheOtherEnds(t, p, "layout-fix", "once the volume is started", start)
	awaitNoReason(t, a, "held", api.ReasonLayoutPending)
	readBack(p, a, "held", files["held"])
}

func TestDrainsAndRolloutsAreJobsAndACancelledOneHasFailed(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.Create(placedOn(api.VolumeCreateRequest{Name: "plain", Size: pool.VolumeSize}, c))
	a.Start("plain")
	a.CLI("peer", "drain", c.Name())
	drain := awaitJob(t, b, "drain", c.Name(), api.JobBlocked, "no second copy")
	require.EqualValues(t, 1, drain.Total)
	a.CLI("peer", "drain", c.Name(), "--cancel")
	require.Equal(t, drain.ID, awaitJob(t, b, "drain", c.Name(), api.JobFailed, "cancelled").ID)
	result, _ := a.TryCLI(t.Context(), "job", "wait", drain.ID.String())
	require.Contains(t, result.Stdout+result.Stderr, "cancelled")

	// With a voter down the rollout restarts nobody, so the pause comes in time.
	c.StopDaemon()
	p.AwaitLiveness()
	beginRollout(t, a)
	rollout := awaitJob(t, a, "rollout", "", api.JobBlocked, "no fault tolerance")
	a.CLI("job", "pause", rollout.ID.String())
	c.StartDaemon()
	p.AwaitVoters(3)
	require.Zero(t, awaitJob(t, c, "rollout", "", api.JobPaused, "").Done)
	require.Equal(t, 1, daemonStarts(b))
	b.CLI("job", "resume", rollout.ID.String())
	a.CLI("job", "wait")
	require.EqualValues(t, 3, awaitJob(t, a, "rollout", "", api.JobDone, "").Done)
	require.Equal(t, 2, daemonStarts(b))
}
