package e2e

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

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
