package glustercli

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

func TestEveryNumberIsDecimalWhateverZerosLeadIt(t *testing.T) {
	flags := 0
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if kind := f.Value.Type(); strings.Contains(kind, "int") || kind == "SIZE" {
				flags++
				for _, typed := range []string{"010", "09"} {
					require.NoError(t, f.Value.Set(typed), f.Name)
					assert.Equal(t, typed[1:], strings.TrimSuffix(f.Value.String(), " B"), f.Name)
				}
				assert.Error(t, f.Value.Set("0x10"), f.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(Command())
	assert.Greater(t, flags, 10)

	r := newPool(t).run(t, "volume create data replica 010 --size 010M", "")
	require.NotEmpty(t, r.changes, r.stderr)
	assert.Contains(t, r.changes[0], `"replica":10`)
	assert.Contains(t, r.changes[0], `"size":10485760`)
}

func TestCharactersThatWouldDriveATerminalAreShownAsText(t *testing.T) {
	const raw, shown = "a\u202eb\x1b[2Jc\u009bd\u2066\re\nf", `a\u202eb\u001b[2Jc\u009bd\u2066\re\nf`
	p := newPool(t)
	v := stoppedVolume()
	v.Metadata = map[string]string{"note": raw}
	v.Health.Reasons = []api.HealthReason{{Code: "Odd", Message: raw}}
	p.on("GET /v1/volumes/odd", ok(v))
	assert.Equal(t, 2, strings.Count(p.run(t, "volume info odd", "").succeeded(t).stdout, shown))

	asJSON := p.run(t, "volume info odd --json", "").succeeded(t).stdout
	assert.Contains(t, asJSON, shown)
	var back api.Volume
	require.NoError(t, json.Unmarshal([]byte(asJSON), &back))
	assert.Equal(t, raw, back.Metadata["note"], "a program still gets the text itself")

	var stderr strings.Builder
	args := []string{"volume", "list", "--" + raw + "\x9b"}
	Run(t.Context(), Process{Args: args, Stderr: &stderr, Getenv: func(string) string { return "" }})
	assert.Contains(t, stderr.String(), shown+`\x9b`)
	assert.Contains(t, p.run(t, "volume info x\u202e\x1b", "").stderr, `x\u202e\u001b`)
}

func TestShellCompletionKeepsTheTabBeforeADescription(t *testing.T) {
	var stdout strings.Builder
	args := []string{"__complete", "volume", "repl"}
	Run(t.Context(), Process{Args: args, Stdout: &stdout, Stderr: io.Discard, Getenv: func(string) string { return "" }})
	assert.Contains(t, stdout.String(), "replace-brick\tGive")
}
