package pool

import (
	"debug/buildinfo"
	"runtime/debug"
	"slices"

	"github.com/stretchr/testify/require"
)

// BuildRelease builds a daemon that gives version as its own, and returns its
// path for Install. It has the race detector if the daemon under test has.
func (p *Pool) BuildRelease(version string) string {
	p.t.Helper()
	const variable = "github.com/bricklayer-storage/bricklayer/internal/version.release"
	top, err := sourceTree()
	require.NoError(p.t, err)
	current, err := buildinfo.ReadFile(p.rig.Daemon(p.t, false))
	require.NoError(p.t, err)
	build := []string{"go", "build", "-C", top}
	if slices.Contains(current.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build = slices.Concat([]string{"env", "CGO_ENABLED=1"}, build, []string{"-race"})
	}
	path := p.rig.bin.Dir + "/glusterd2-" + version
	build = append(build, "-ldflags", "-w -X "+variable+"="+version, "-o", path, "./cmd/glusterd2")
	require.NoError(p.t, runOutside(p.t.Context(), build[0], build[1:]...))
	return path
}
