package pool

import (
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// The suites of Debian that have GlusterFS 10 and 11.
const (
	Debian12 = "bookworm"
	Debian13 = "trixie"
)

// DebianRoot returns a root directory with the programs of a suite, for a host's SetSystem.
func (r *Rig) DebianRoot(t T, suite string) string {
	t.Helper()
	var complaints strings.Builder
	script := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(r.logDir), "scripts", "debian-root"), suite)
	script.Stderr = &complaints
	root, err := script.Output()
	require.NoError(t, err, "%s: %s", script, complaints.String())
	return strings.TrimSpace(string(root))
}

func runsSuite(t T, h host.Host, suite string) bool {
	_, err := host.Run(t.Context(), h, host.Command{Args: []string{"grep", "-qx", "VERSION_CODENAME=" + suite, "/usr/lib/os-release"}})
	return err == nil
}
