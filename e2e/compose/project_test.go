//go:build docker

package compose

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/host/drivers"
)

const (
	top      = "../.."
	patience = 3 * time.Minute
	tick     = 500 * time.Millisecond

	projectLabel = "com.docker.compose.project"
)

// step is a heading of the manual with the commands under it.
type step struct{ heading, script string }

// readSteps returns the shell blocks of one section of a Markdown page.
func readSteps(t *testing.T, page, section string) []step {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	_, body, found := strings.Cut(string(text), "\n## "+section+"\n")
	require.True(t, found, "%s has no section %q", page, section)
	body, _, _ = strings.Cut(body, "\n## ")
	var steps []step
	for part := range strings.SplitSeq(body, "\n### ") {
		heading, _, _ := strings.Cut(part, "\n")
		for _, block := range strings.Split(part, "```sh\n")[1:] {
			script, _, _ := strings.Cut(block, "```")
			steps = append(steps, step{heading, script})
		}
	}
	return steps
}

// project is a copy of the Compose file, under a name that no one else has.
type project struct {
	t         *testing.T
	name, dir string
	// steps holds those of the manual that have yet to run.
	steps []step
}

func newProject(t *testing.T) *project {
	t.Helper()
	p := &project{
		t: t, name: "bricklayer" + strings.ToLower(rand.Text()[:12]), dir: t.TempDir(),
		steps: readSteps(t, top+"/docs/containers.md", "A pool with Compose"),
	}
	require.NoError(t, os.Mkdir(filepath.Join(p.dir, "scripts"), 0o755))
	for _, name := range []string{"compose.yaml", "scripts/playground"} {
		file, err := os.ReadFile(filepath.Join(top, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(p.dir, name), file, 0o755))
	}

	sweeper, err := host.NewSweeper(`set -e
		docker ps -aq --filter "label=$1" | xargs -rn1 docker rm -f
		docker network ls -q --filter "label=$1" | xargs -r docker network rm
		docker volume ls -q --filter "label=$1" | xargs -r docker volume rm`, p.label())
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := p.try(context.Background(), "docker-compose logs --no-color --tail 60; docker-compose exec -T client tail -n 40 /var/log/glusterfs/mnt.log")
			t.Log(logs)
		}
		assert.NoError(t, sweeper.Sweep())
	})
	return p
}

func (p *project) label() string { return projectLabel + "=" + p.name }

func (p *project) try(ctx context.Context, script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.WaitDelay = p.dir, time.Second
	cmd.Env = append(os.Environ(), "COMPOSE_PROJECT_NAME="+p.name, "COMPOSE_FILE=compose.yaml", "BRICKLAYER_IMAGE="+drivers.Image())
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// sh runs a script on the machine.
func (p *project) sh(script string, args ...string) string {
	p.t.Helper()
	out, err := p.try(p.t.Context(), script, args...)
	require.NoError(p.t, err, "%s %q\n%s", script, args, out)
	return out
}

// follow runs the manual's next step, which must have the given heading.
func (p *project) follow(heading string) string {
	p.t.Helper()
	require.NotEmpty(p.t, p.steps)
	next := p.steps[0]
	require.Equal(p.t, heading, next.heading)
	p.steps = p.steps[1:]
	p.t.Log(heading)
	return p.sh(next.script)
}

func (p *project) container(service string) string {
	p.t.Helper()
	return p.sh(`docker ps -q --filter "label=$1" --filter "label=com.docker.compose.service=$2"`, p.label(), service)
}

func (p *project) inspect(service, format string) string {
	p.t.Helper()
	return p.sh(`docker inspect --format "$2" "$1"`, p.container(service), format)
}

// in runs a script in a service's container.
func (p *project) in(service, script string) string {
	p.t.Helper()
	return p.sh(`docker exec "$1" sh -ec "$2"`, p.container(service), script)
}

// until runs a script in a service's container until it succeeds.
func (p *project) until(service, script string) {
	p.t.Helper()
	id := p.container(service)
	require.EventuallyWithT(p.t, func(c *assert.CollectT) {
		out, err := p.try(p.t.Context(), `docker exec "$1" sh -ec "$2"`, id, script)
		assert.NoError(c, err, "%s: %s\n%s", service, script, out)
	}, patience, tick)
}
