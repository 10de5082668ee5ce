package pool

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

// SetMultiplex decides whether the bricks that start from now on share processes.
func (p *Pool) SetMultiplex(on bool) {
	p.t.Helper()
	_, err := p.Live()[0].API.SetClusterOptions(p.t.Context(), map[string]string{api.ClusterBrickMultiplex: fmt.Sprint(on)})
	require.NoError(p.t, err)
}

// OpenBricks lists the roots of the bricks that the host's processes have open.
func (n *Node) OpenBricks() (roots []string) {
	n.t.Helper()
	for _, p := range n.Processes("glusterfsd") {
		roots = append(roots, n.rootsOpenIn(n.t.Context(), p.PID)...)
	}
	return roots
}

// Holds reports whether any process of the host has a brick open.
func (n *Node) Holds(brick api.Brick) bool {
	n.t.Helper()
	return slices.Contains(n.OpenBricks(), rootOf(brick))
}

// rootOf is a brick's path as the kernel shows it.
func rootOf(brick api.Brick) string { return strings.Replace(brick.Path, "/var/run/", "/run/", 1) }

// rootsOpenIn lists the bricks that a process has, by the directory that each
// keeps open. A process's id alone does not tell, since bricks may share one.
func (n *Node) rootsOpenIn(ctx context.Context, pid int) []string {
	// It fails over any descriptor that closes meanwhile, and lists the rest.
	result, _ := n.Try(ctx, "find", fmt.Sprintf("/proc/%d/fd", pid), "-lname", "*/.glusterfs", "-printf", `%l\n`)
	var roots []string
	for line := range strings.Lines(result.Stdout) {
		roots = append(roots, path.Dir(line))
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}
