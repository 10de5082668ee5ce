//go:build docker

package install

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/bricklayer-storage/bricklayer"

// It installs what is committed. The module's URL leads to a local clone, and
// git may fetch from nowhere else.
func TestGoInstallFromAGitURLOrACloneRunsTheMainJob(t *testing.T) {
	dir := t.TempDir()
	checkout, err := filepath.Abs(top)
	require.NoError(t, err)
	clone, fromURL, fromClone := dir+"/clone", dir+"/url", dir+"/local"
	outside(t, nil, "git", "-c", "safe.directory=*", "clone", "--quiet", "--no-tags", "file://"+checkout, clone)
	commit := outside(t, nil, "git", "-C", clone, "rev-parse", "HEAD")

	outside(t, []string{
		"GOBIN=" + fromURL, "GOPRIVATE=" + module, "GONOPROXY=" + module, "GONOSUMDB=" + module, "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_CONFIG_KEY_1=protocol.https.allow", "GIT_CONFIG_VALUE_1=never",
	}, "go", "install", "-C", dir, module+"/cmd/...@"+commit)
	// Go records the commit by default, which a machine's GOFLAGS may have turned off.
	outside(t, []string{"GOBIN=" + fromClone}, "go", "install", "-C", clone, "-buildvcs=true", "./cmd/...")
	for _, bin := range []string{fromURL, fromClone} {
		for _, program := range []string{"glusterd2", "glustercli"} {
			require.Regexp(t, `^`+program+` (version )?v0\.0\.0-\d{14}-`+commit[:12]+`$`, outside(t, nil, bin+"/"+program, "--version"))
		}
	}

	h := newHosts(t)
	h.copyIn(fromURL+"/.", "/usr/local/bin")
	for _, name := range names() {
		h.on(name, "systemd-run --service-type=notify glusterd2")
	}
	h.runMainJob()
}
