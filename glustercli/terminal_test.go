package glustercli

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
)

func TestProgressOnATerminalIsOneLineThatFitsAndIsErased(t *testing.T) {
	p := newPool(t)
	p.terminal = console.Terminal{Width: 30}
	r := p.run(t, "peer drain alpha --wait", "").succeeded(t)
	assert.Equal(t, "Drain of alpha: Done; no brick is left.\n", r.stdout)
	drawn := regexp.MustCompile(`\r\x1b\[K`).Split(r.stderr, -1)
	assert.Len(t, drawn, 5, "%q", r.stderr)
	for _, line := range drawn[1:4] {
		assert.Regexp(t, `^\[\w+\] (Running|Blocked) `, line)
		assert.Len(t, line, 29)
	}
	assert.Empty(t, drawn[4])
}

func TestAPersonIsAskedWhereGlusterD2AsksNobody(t *testing.T) {
	for _, line := range []string{
		"volume stop data",
		"peer remove beta",
		"volume heal split-brain data --latest-mtime --file /f",
		"cluster rollout --bricks --allow-downtime",
	} {
		p := newPool(t)
		assert.Len(t, p.run(t, line, "").succeeded(t).changes, 1, "a script is not asked: %s", line)
		p.terminal.Input = true
		declined := p.run(t, line, "n\n")
		declined.failedWith(t, "[y/N]", "nothing was changed")
		assert.Empty(t, declined.changes, line)
		assert.Len(t, p.run(t, line, "Yes\r\n").succeeded(t).changes, 1, line)
		assert.Empty(t, p.run(t, line+" -y", "").succeeded(t).stderr, line)
	}
}
