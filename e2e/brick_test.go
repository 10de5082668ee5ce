package e2e

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestAStrangerInABricksPIDFileIsNeitherAdoptedNorSignalled(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize})
	a := p.Peers[0]
	p.SetMultiplex(false)
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize})
	brick := a.AwaitBrickOnline("data")
	pidFile := a.Run("find", pool.RunDir, "-name", "*"+brick.Info.ID.String()+"*.pid")
	require.Equal(t, strconv.Itoa(brick.PID), a.Run("cat", pidFile))

	a.KillDaemon()
	a.Kill(brick.PID)
	stranger := a.Background("sleep", "3600")
	a.WriteFile(pidFile, fmt.Sprintln(stranger.PID()))
	a.StartDaemon()

	revived := a.AwaitBrickOnline("data")
	running := a.Processes("glusterfsd")
	require.Len(t, running, 1)
	require.Equal(t, running[0].PID, revived.PID)

	a.WriteFile(pidFile, fmt.Sprintln(stranger.PID()))
	a.Stop("data")
	p.Audit()
	require.Equal(t, []pool.Process{{PID: stranger.PID(), State: "S", Name: "sleep", Args: []string{"sleep", "3600"}}}, a.Processes("sleep"))
}

func TestADeadBrickIsRestartedWithBackOffAndSaysWhy(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	writer := m.StartWriter(1)

	first := c.AwaitBrickOnline("data")
	c.Kill(first.PID)
	second := c.AwaitBrick("data", "runs again", func(b api.BrickStatus) bool { return b.Online && b.PID != first.PID })
	require.Equal(t, first.Restarts+1, second.Restarts)
	require.NotEmpty(t, second.LastError)
	writer.AwaitProgress()

	fault := c.Break("glusterfsd")
	c.Kill(second.PID)
	var starts []time.Time
	pool.Eventually(t, "four starts have failed", func(ctx context.Context) (err error) {
		if starts, err = fault.Runs(ctx); err == nil && len(starts) < 4 {
			return fmt.Errorf("%d have", len(starts))
		}
		return err
	})
	// A busy machine only lengthens a pause, so the shorter of two is the truer.
	earlier := min(starts[1].Sub(starts[0]), starts[2].Sub(starts[1]))
	require.Greater(t, starts[3].Sub(starts[2]), earlier+500*time.Millisecond, "the pause grows: %v", starts)
	c.AwaitBrick("data", "shows its failures", func(b api.BrickStatus) bool {
		return !b.Online && b.Error != "" && b.Restarts > second.Restarts
	})
	p.AwaitHealth("data", api.HealthDegraded)
	writer.AwaitProgress()
	files := writer.Stop()

	fault.Mend()
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)
}

func TestADaemonRestartedAmidStartsOrWithoutSocketsKeepsOneProcessABrick(t *testing.T) {
	p, a, _, c := threePeers(t)
	p.SetMultiplex(false)
	names := []string{"v1", "v2", "v3", "v4"}
	for _, name := range names {
		a.Create(pool.Replica3(name))
	}
	requireOneEach := func() (pids []int) {
		for _, name := range names {
			// An adopted process shows as online while it is still starting, and
			// may yet end for want of the daemon that was killed.
			pids = append(pids, c.AwaitBrick(name, "listens", func(b api.BrickStatus) bool { return b.Online && listens(c, b) }).PID)
		}
		var running []int
		for _, process := range c.Processes("glusterfsd") {
			running = append(running, process.PID)
		}
		require.ElementsMatch(t, pids, running)
		awaitProblems(t, p, a)
		return pids
	}

	var starts errgroup.Group
	for _, name := range names {
		starts.Go(func() error {
			_, err := a.API.StartVolume(t.Context(), name, false)
			return err
		})
	}
	pool.Eventually(t, "c has begun to start bricks", func(context.Context) error {
		if len(c.Processes("glusterfsd")) == 0 {
			return fmt.Errorf("no brick runs on %s", c.Name())
		}
		return nil
	})
	c.KillDaemon()
	c.StartDaemon()
	require.NoError(t, starts.Wait())
	survivors := requireOneEach()

	c.KillDaemon()
	require.Len(t, strings.Fields(c.Run("find", pool.RunDir+"/bricks", "-maxdepth", "1", "-name", "*.socket", "-print", "-delete")), len(names))
	c.StartDaemon()
	require.Equal(t, survivors, requireOneEach())
	c.RequireFiles(c.BrickIn(a.Volume("v1")).Path, writeThrough(p, c, "v1", 1))
	a.Stop("v1")
	names = names[1:]
	require.Equal(t, survivors[1:], requireOneEach())
}
