package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// Mount is a volume that is mounted on a host.
type Mount struct {
	Dir string

	node   *Node
	volume string
}

// Mount mounts a volume on a new directory, with server as its only source of
// volfiles to begin with.
func (n *Node) Mount(server *Peer, volume string, options ...string) *Mount {
	n.t.Helper()
	n.nextMount++
	m := &Mount{Dir: fmt.Sprintf("/mnt/%s-%d", volume, n.nextMount), node: n, volume: volume}
	n.Run("mkdir", m.Dir)
	command := []string{"mount", "-t", "glusterfs", server.Name() + ":/" + volume, m.Dir}
	if len(options) > 0 {
		command = append(command, "-o", strings.Join(options, ","))
	}
	if _, err := n.Try(n.t.Context(), command...); err != nil {
		require.NoError(n.t, err, "the client's log:\n%s", m.Log())
	}
	n.mounts = append(n.mounts, m)
	return m
}

// Log is what the client has logged, less the copy of its volfile.
func (m *Mount) Log() string {
	file := host.GlusterLogDir + "/" + strings.ReplaceAll(m.Dir[1:], "/", "-") + ".log"
	result, _ := m.node.Try(m.node.t.Context(), "grep", "-vE", "^ *[0-9]+:", file)
	return result.Stdout + result.Stderr
}

// Unmount unmounts the volume.
func (m *Mount) Unmount() {
	m.node.t.Helper()
	m.node.Run("umount", m.Dir)
	m.node.mounts = slices.DeleteFunc(m.node.mounts, func(other *Mount) bool { return other == m })
}

// Write writes and syncs count files of up to 256 KiB. Each seed has a
// directory and contents of its own.
func (m *Mount) Write(seed uint64, count int) Files {
	m.node.t.Helper()
	files, source := Files{}, newSource(seed)
	for range count {
		name, sum, err := source.writeNext(m.node.t.Context(), m.node, m.Dir, 256<<10)
		require.NoError(m.node.t, err)
		files[name] = sum
	}
	return files
}

// RequireFiles fails the scenario unless the files read back. Only a mount that
// did not write them is sure to read from the bricks and not from its cache.
func (m *Mount) RequireFiles(want Files) {
	m.node.t.Helper()
	m.node.RequireFiles(m.Dir, want)
}

// AwaitBricks waits until the mount itself reports connections to count bricks.
func (m *Mount) AwaitBricks(count int) {
	m.node.t.Helper()
	const script = `cat "$1"/.meta/graphs/active/"$2"-client-*/private`
	Eventually(m.node.t, fmt.Sprintf("%s reaches %d bricks", m.Dir, count), func(ctx context.Context) error {
		result, err := m.node.Try(ctx, "sh", "-c", script, "sh", m.Dir, m.volume)
		// With no brick, the mount's root answers only while the kernel caches it.
		if count == 0 && strings.Contains(result.Stderr, "not connected") {
			return nil
		}
		if got := strings.Count(result.Stdout, "\nconnected = 1\n"); err == nil && got != count {
			return fmt.Errorf("it reaches %d", got)
		}
		return err
	})
}
