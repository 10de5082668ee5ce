// Package quickstart runs the README's quick start as it is written.
package quickstart

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mostCommands is what the quick start may ask a new user to type.
const mostCommands = 10

// MountPoint is where host a has the volume "data" once Follow returns.
const MountPoint = "/mnt"

// Follow runs each command of the README's console block through run, on the
// host that its prompt names. As a reader would, it puts the lines that the
// first command printed in the place of TOKEN1 and TOKEN2.
func Follow(t *testing.T, readme string, run func(host, command string) (stdout string)) {
	t.Helper()
	page, err := os.ReadFile(readme)
	require.NoError(t, err)
	_, block, found := strings.Cut(string(page), "```console\n")
	require.True(t, found, "%s has no console block", readme)
	block, _, _ = strings.Cut(block, "\n```")
	lines := strings.Split(block, "\n")
	require.LessOrEqual(t, len(lines), mostCommands)

	// One line is one command: no list, pipe, loop or substitution hides more.
	typed := regexp.MustCompile("^([abc])# ([^;&|$`]+)$")
	paste := strings.NewReplacer()
	for i, line := range lines {
		parts := typed.FindStringSubmatch(line)
		require.NotNil(t, parts, "%q is not one command at a host's prompt", line)
		printed := strings.Fields(run(parts[1], paste.Replace(parts[2])))
		if i == 0 {
			require.Len(t, printed, 2, "the output of %q", line)
			paste = strings.NewReplacer("TOKEN1", printed[0], "TOKEN2", printed[1])
		}
	}
}
