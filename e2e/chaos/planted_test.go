package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// visibleRunDir lets the test reach the socket of a peer's etcd.
const visibleRunDir = host.DiskDir + "/run"

// rewriteDevice changes a peer's device record behind the daemons' backs, and
// returns what puts it back.
func rewriteDevice(t *testing.T, peer *pool.Peer, change func(record map[string]any)) (restore func()) {
	t.Helper()
	// The socket's own path may be too long to connect to.
	dir, err := os.Open(peer.Outside(visibleRunDir + "/etcd"))
	require.NoError(t, err)
	t.Cleanup(func() { dir.Close() })
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{fmt.Sprintf("unix:///proc/self/fd/%d/client.sock", dir.Fd())}, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { etcd.Close() })
	put := func(key, value []byte) {
		_, err := etcd.Put(t.Context(), string(key), string(value))
		require.NoError(t, err)
	}

	all, err := etcd.Get(t.Context(), "/bricklayer/", clientv3.WithPrefix())
	require.NoError(t, err)
	for _, kv := range all.Kvs {
		if strings.Contains(string(kv.Key), "/devices/"+peer.ID.String()) {
			var record map[string]any
			require.NoError(t, json.Unmarshal(kv.Value, &record))
			change(record)
			changed, err := json.Marshal(record)
			require.NoError(t, err)
			put(kv.Key, changed)
			return func() { put(kv.Key, kv.Value) }
		}
	}
	require.FailNow(t, "the store has no device of "+peer.Name())
	return nil
}

// Each check passes on the sound pool, and then fails for the bug's own reason.
func TestEachCheckCatchesABugPlantedForIt(t *testing.T) {
	p := newRig(t).New(t, pool.Spec{Peers: 3, DeviceSize: pool.GiB, Client: true, Flags: []string{"--rundir=" + visibleRunDir}})
	ctx, a, b, c := t.Context(), p.Peers[0], p.Peers[1], p.Peers[2]
	w, name := newWorker(0, 1, p, newHistory()), "kept"
	require.NoError(t, w.create(ctx, w.doors[0], name, replicated, smallSize))
	require.NoError(t, w.send(ctx, w.doors[1], start, name))
	mount := p.Client.Mount(a, name)
	files := mount.Write(1, 3)
	const file = "seed-1/file-0002"
	volume := awaitHealth(t, p, settled)[0]

	t.Log("a dropped claim")
	p.Audit()
	restore := rewriteDevice(t, b, func(record map[string]any) { record["claimed"] = 0 })
	require.ErrorContains(t, p.TryAudit(ctx), fmt.Sprintf("uses 0 bytes, but its bricks claim %d", smallSize))
	require.ErrorContains(t, checkOwnVerdict(ctx, p), "ClaimsDisagree")
	restore()

	t.Log("a leaked image, with a loop device and a mount")
	p.Audit()
	image, dir := path.Join(pool.DeviceDir, uuid.NewString()+".img"), pool.RunDir+"/leaked"
	c.Run("mkfs.ext4", "-q", image, "8M")
	c.Run("mount", "--mkdir", "-o", "loop", image, dir)
	err := p.TryAudit(ctx)
	require.ErrorContains(t, err, "c: image "+image+" has no owner")
	require.ErrorContains(t, err, " on "+image+" has no owner")
	require.ErrorContains(t, err, "c: mount "+dir+" has no owner")
	c.Run("umount", dir)
	c.Run("rm", image)

	t.Log("a leaked process")
	c.Run("ln", "-s", "/usr/bin/sleep", "/run/glusterfsd")
	stray := c.Background("/run/glusterfsd", "3600")
	require.ErrorContains(t, p.TryAudit(ctx), fmt.Sprintf("c: process %d has no owner", stray.PID()))
	c.Kill(stray.PID())

	t.Log("a lost acknowledged create")
	require.NoError(t, w.create(ctx, w.doors[2], racedNames()[0], replicated, smallSize))
	require.NoError(t, w.list(ctx, w.doors[0]))
	require.NoError(t, checkHistory(w.history.all(), t.TempDir()))
	a.Delete(racedNames()[0])
	require.NoError(t, w.list(ctx, w.doors[0]))
	require.ErrorContains(t, checkHistory(w.history.all(), t.TempDir()), "the history of "+racedNames()[0]+" is not linearizable")

	t.Log("a lost file")
	require.NoError(t, checkFiles(ctx, p, name, files))
	p.Client.Run("rm", path.Join(mount.Dir, "seed-1/file-0001"))
	require.ErrorContains(t, checkFiles(ctx, p, name, files), "seed-1/file-0001 is missing")

	t.Log("a replica that differs")
	require.NoError(t, checkReplicas(ctx, p, volume))
	c.WriteFile(path.Join(c.BrickIn(volume).Path, file), "rot")
	err = checkReplicas(ctx, p, volume)
	require.ErrorContains(t, err, "differs from the first")
	require.ErrorContains(t, err, file)
	require.NoError(t, keepBricks(ctx, p))
	evidence, err := os.ReadFile(path.Join(p.LogDir(), name+"-0-c.brick"))
	require.NoError(t, err)
	require.Regexp(t, `(?m)^\d+ f 3 \S+ \./`+file+`$`, string(evidence))
	require.Contains(t, string(evidence), "trusted.gfid=0x")

	t.Log("a volume that stays degraded")
	fault := b.Break("glusterfsd")
	b.Kill(b.AwaitBrickOnline(name).PID)
	pool.Eventually(t, "the check sees it", func(ctx context.Context) error {
		if _, err := checkHealth(ctx, p, recovered); err == nil || !strings.Contains(err.Error(), "Degraded") {
			return fmt.Errorf("it says: %w", err)
		}
		return nil
	})
	fault.Mend()
}
