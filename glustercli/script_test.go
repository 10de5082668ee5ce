package glustercli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/version"
)

// A script in testdata is a series of command lines, each after "$ " and
// followed by the changes it sends (">"), its output, its standard error ("!")
// and a status other than 0. A command's input follows " <<< ". UPDATE_SCRIPTS=1
// rewrites the scripts from what the commands do.
func forEachScript(t *testing.T, check func(t *testing.T, file, script string, lines []string)) {
	t.Helper()
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			script, err := os.ReadFile(file)
			require.NoError(t, err)
			var lines []string
			for line := range strings.SplitSeq(string(script), "\n") {
				if command, found := strings.CutPrefix(line, "$ "); found {
					lines = append(lines, command)
				}
			}
			require.NotEmpty(t, lines)
			check(t, file, string(script), lines)
		})
	}
}

func poolFor(t *testing.T, script string) *pool {
	t.Helper()
	p := newPool(t)
	p.serveJobs(filepath.Base(script))
	if f, found := factsFor(filepath.Base(script)); found {
		p.serveFacts(f)
	}
	return p
}

func (p *pool) runScriptLine(t *testing.T, line string) result {
	t.Helper()
	command, input, found := strings.Cut(line, " <<< ")
	if found {
		input += "\n"
	}
	return p.run(t, command, input)
}

func TestCommandsSendAndPrintWhatTheirScriptsSay(t *testing.T) {
	forEachScript(t, func(t *testing.T, file, script string, lines []string) {
		p := poolFor(t, file)
		var transcripts []string
		for _, line := range lines {
			transcripts = append(transcripts, transcript(line, p.runScriptLine(t, line)))
		}
		got := strings.Join(transcripts, "\n")
		if os.Getenv("UPDATE_SCRIPTS") != "" {
			require.NoError(t, os.WriteFile(file, []byte(got), 0o644))
			t.Skip("rewritten")
		}
		assert.Equal(t, script, got)
	})
}

func transcript(line string, r result) string {
	var b strings.Builder
	fmt.Fprintf(&b, "$ %s\n", line)
	for _, change := range r.changes {
		fmt.Fprintf(&b, "> %s\n", change)
	}
	b.WriteString(strings.ReplaceAll(r.stdout, "glustercli "+version.String(), "glustercli VERSION"))
	for text := range strings.Lines(r.stderr) {
		fmt.Fprintf(&b, "! %s\n", strings.TrimSpace(text))
	}
	if r.status != 0 {
		fmt.Fprintf(&b, "exit %d\n", r.status)
	}
	return b.String()
}

func TestEveryCommandHasAScriptAndJSONChangesNothingButItsOutput(t *testing.T) {
	root := Command()
	shown := map[*cobra.Command]bool{}
	forEachScript(t, func(t *testing.T, file, _ string, lines []string) {
		p, jsonPool := poolFor(t, file), poolFor(t, file)
		for _, line := range lines {
			plain, asJSON := p.runScriptLine(t, line), jsonPool.runScriptLine(t, "--json "+line)
			assert.Equal(t, plain.status, asJSON.status, line)
			assert.Equal(t, plain.changes, asJSON.changes, line)
			assert.Equal(t, plain.stdout != "", json.Valid([]byte(asJSON.stdout)), "%s printed %s", line, asJSON.stdout)
			if cmd, _, err := root.Find(strings.Fields(line)); err == nil && plain.stdout != "" {
				shown[cmd] = true
			}
		}
	})
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() && !cmd.Hidden {
			assert.True(t, shown[cmd], "no script in testdata shows a result of '%s'", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(root)
}
