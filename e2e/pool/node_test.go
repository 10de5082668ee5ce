package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host/namespace"
)

func newNode(t *testing.T) *Node {
	t.Helper()
	return newNodeLoggingTo(t, t.TempDir())
}

func newNodeLoggingTo(t *testing.T, logDir string) *Node {
	t.Helper()
	if err := namespace.Check(); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), err)
		t.Skip(err)
	}
	network, err := namespace.New(logDir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, network.Close()) })
	h, err := network.AddHost("a")
	require.NoError(t, err)
	return &Node{Host: h, t: t}
}

func TestChecksumsShowALostOrChangedFile(t *testing.T) {
	n := newNode(t)
	m := &Mount{Dir: "/mnt", node: n}
	files := m.Write(1, 3)
	require.Equal(t, files, m.Write(1, 3), "a seed always gives the same files")
	m.RequireFiles(files.With(m.StartWriter(2).Stop()))

	n.Run("rm", "/mnt/seed-1/file-0001")
	n.Run("truncate", "-s", "-1", "/mnt/seed-1/file-0003")
	found, err := n.checksums(t.Context(), m.Dir)
	require.NoError(t, err)
	require.EqualError(t, files.missingFrom(found), "2 of 3 files are wrong: seed-1/file-0001 is missing, seed-1/file-0003 differs")
	require.Error(t, Files{}.missingFrom(found))
}

func TestAWriterDoesNotCountAFailedWrite(t *testing.T) {
	n := newNode(t)
	m := &Mount{Dir: "/mnt", node: n}
	w := m.StartWriter(1)
	fault := n.Break("dd")
	Eventually(t, "a write fails", func(context.Context) error {
		if _, failed := w.Results(); len(failed) == 0 {
			return errors.New("none has")
		}
		return nil
	})
	fault.Mend()
	w.AwaitProgress()
	acked, failed := w.Results()
	require.ErrorContains(t, failed[0], FaultMessage)
	m.RequireFiles(acked)
	runs, err := fault.Runs(t.Context())
	require.NoError(t, err)
	require.Len(t, runs, len(failed))
}

func TestTheInventoryShowsWhatIsOnTheHost(t *testing.T) {
	n := newNode(t)
	n.Run("sh", "-ec", `cd /srv/bricks; truncate -s 20M x.img; mkfs.ext4 -q x.img; mkdir -p "$1"; mount -o loop x.img "$1"
		printf 'volume p\ntype storage/posix\noption directory %s\nend-volume\n' "$1" >/tmp/vol; glusterfs -f /tmp/vol /mnt`,
		"sh", RunDir+"/bricks/x")
	inv, err := n.inventory(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[string]uint64{"/srv/bricks/x.img": 20 * MiB}, inv.images)
	require.Equal(t, []string{RunDir + "/bricks/x", "/mnt"}, inv.mounts)
	require.Len(t, inv.loops, 1)
	require.Len(t, inv.processes, 1)
	require.Equal(t, []string{"glusterfs", "-f", "/tmp/vol", "/mnt"}, inv.processes[0].Args)

	n.Kill(inv.processes[0].PID)
	require.Empty(t, n.Processes("glusterfs"))
}

func TestAWaitThatRunsOutSaysWhatItLastSaw(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	err := poll(ctx, time.Minute, func(ctx context.Context) error {
		if calls++; calls == 3 {
			cancel()
			return ctx.Err()
		}
		return fmt.Errorf("observation %d", calls)
	})
	require.ErrorContains(t, err, "last seen: observation 2")
}
