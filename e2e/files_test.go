package e2e

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestEachGeneratedFileMayBeTruncatedWhileTheDaemonIsStopped(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, Client: true})
	a, c := p.Peers[0], p.Peers[2]
	volume := a.CreateStarted(pool.Replica3("data"))
	files := writeThrough(p, a, "data", 1)
	awaitProblems(t, p, a)
	// Names in the store's directory change as it is rebuilt, so each round
	// looks anew. A brick's own directory holds data, and nothing generated.
	generated := func() []string {
		return strings.Split(c.Run("find", host.StateDir, pool.RunDir,
			"(", "-name", "brick", "-o", "-name", "etcd.*", ")", "-type", "d", "-prune", "-o", "-type", "f", "-print"), "\n")
	}
	kind := func(file string) string {
		if strings.HasPrefix(file, storeDir+"/") || strings.HasSuffix(file, ".graph") || strings.HasPrefix(file, backupDir) {
			return path.Dir(file) + "/*" + path.Ext(file)
		}
		return file
	}
	var done, refused []string
	for {
		c.StopDaemon()
		all := generated()
		i := slices.IndexFunc(all, func(file string) bool { return !slices.Contains(done, kind(file)) })
		if i < 0 {
			c.StartDaemon()
			break
		}
		file := all[i]
		t.Log(file)
		done = append(done, kind(file))
		c.Run("cp", "-p", file, "/tmp/saved")
		c.Run("truncate", "--size", "0", file)
		if file == pool.SecretPath || strings.Contains(path.Base(file), "identity") {
			// These say who the peer is, so they are never made anew.
			result, err := c.Try(t.Context(), "glusterd2", "--rundir", pool.RunDir)
			require.Equal(t, 1, result.ExitCode, err)
			require.Contains(t, result.Stderr, file)
			require.Equal(t, "0", c.Run("stat", "-c", "%s", file))
			c.Run("cp", "-p", "/tmp/saved", file)
			refused = append(refused, file)
		}
		c.StartDaemon()
		p.AwaitVoters(3)
		c.AwaitBrickOnline("data")
		awaitProblems(t, p, c)
	}
	require.Len(t, refused, 2)
	require.GreaterOrEqual(t, len(done), 10, "%q", done)
	p.AwaitVoters(3)
	files = files.With(writeThrough(p, c, "data", 2))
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
