// Package promtool lets tests run Prometheus's own checker.
package promtool

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Run requires promtool to succeed with the given input. Without the program,
// the test fails if CI=true, and is otherwise skipped.
func Run(t testing.TB, stdin string, args ...string) {
	t.Helper()
	program, ok := find()
	if !ok {
		lack := t.Skip
		if os.Getenv("CI") == "true" {
			lack = t.Fatal
		}
		lack("this test needs promtool; run make .cache/promtool")
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "promtool %s:\n%s", strings.Join(args, " "), out)
}

// find looks in the source tree's cache, from a test's directory upwards.
func find() (string, bool) {
	for dir, err := os.Getwd(); err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			program, err := exec.LookPath(filepath.Join(dir, ".cache", "promtool"))
			return program, err == nil
		}
	}
	return "", false
}
