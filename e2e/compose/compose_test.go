//go:build docker

// Package compose tests the image and the Compose file as the manual uses them.
package compose

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host/drivers"
)

func peers() []string { return []string{"a", "b", "c"} }

func TestTheComposeStepsWorkAsWritten(t *testing.T) {
	p := newProject(t)
	require.Contains(t, p.follow("Start"), "kill c")
	for _, peer := range peers() {
		require.Equal(t, "healthy", p.inspect(peer, "{{.State.Health.Status}}"))
		require.Empty(t, p.in(peer, "find /dev -name 'loop[0-9]*'"), "the daemon must have to make the nodes")
	}

	p.follow("Make a volume")
	p.sh("scripts/playground up")
	p.awaitVoters()
	ids, addresses, images := p.peerIDs(), p.addresses(), p.images()
	client := p.container("client")
	require.Len(t, ids, 3)
	require.Len(t, attached(t, images), 3)

	p.follow("Destroy the peers")
	requireDetached(t, images)
	// Other containers take the addresses that the peers had.
	var squatters []string
	for range addresses {
		squatters = append(squatters, p.sh(`docker run -d --pull never --label "$1" --network "$2_default" "$3" sleep infinity`,
			p.label(), p.name, drivers.Image()))
	}

	require.Contains(t, p.follow("Make them again"), "hello")
	for _, address := range p.addresses() {
		require.NotContains(t, addresses, address)
	}
	require.Equal(t, ids, p.peerIDs())
	require.Equal(t, client, p.container("client"))
	p.awaitVoters()
	p.requireWritesReachEveryBrick("moved")
	p.in("client", "test -e /mnt/.meta/graphs/active/data-write-behind; glustercli volume set data --advanced performance.write-behind off")
	p.until("client", "test ! -e /mnt/.meta/graphs/active/data-write-behind; test -e /mnt/.meta/graphs/active/data-client-0")

	p.checkProcessOne()
	p.requireWritesReachEveryBrick("restarted")

	p.sh(`for id; do docker rm -f "$id"; done`, squatters...)
	p.follow("Remove everything")
	require.Empty(t, p.steps, "the manual has steps that were not tried")
	requireDetached(t, images)
	require.Empty(t, p.sh(`for kind in "ps -a" "network ls" "volume ls"; do docker $kind -q --filter "label=$1"; done`, p.label()))
}

// checkProcessOne shows that glusterd2 is all the init that a container needs.
func (p *project) checkProcessOne() {
	const daemon, bricks = "cat /run/glusterd2/glusterd2.pid", "pgrep -x glusterfsd"
	require.Equal(p.t, "glusterd2", p.in("a", "cat /proc/1/comm"))
	pid, brick := p.in("a", daemon), p.in("a", bricks)

	p.in("client", "glustercli cluster rollout")
	p.until("a", "glustercli cluster status")
	require.EventuallyWithT(p.t, func(c *assert.CollectT) {
		logs, err := p.try(p.t.Context(), "docker-compose logs a b c")
		assert.NoError(c, err)
		assert.Equal(c, 6, strings.Count(logs, "glusterd2 is starting"))
	}, patience, tick)
	p.until("a", `test "$(`+daemon+`)" = `+pid)

	p.in("a", "kill -KILL "+pid)
	p.until("a", "glustercli cluster status; test $("+daemon+") != "+pid)
	require.Equal(p.t, brick, p.in("a", bricks), "the brick outlives the daemon")

	// The brick is an orphan by now, like the sleep.
	orphan := p.in("a", "sleep 600 >/dev/null 2>&1 & echo $!")
	p.in("a", "kill -KILL "+orphan+" "+brick)
	p.until("a", "test ! -e /proc/"+orphan+"; test ! -e /proc/"+brick+"; "+bricks)
	for _, service := range append(peers(), "client") {
		p.until(service, "! ps -eo state,pid,comm | grep ^Z")
	}

	id := p.container("a")
	require.Equal(p.t, "0", p.sh(`docker stop "$1" >/dev/null; docker inspect --format '{{.State.ExitCode}}' "$1"`, id))
	p.sh(`docker start "$1"`, id)
	p.until("a", "glustercli volume wait data --within 10s")
}

func TestAContainerWhoseDaemonCannotStartEndsWithOneLine(t *testing.T) {
	p := newProject(t)
	out, err := p.try(t.Context(), `docker run --rm --pull never --network none --label "$1" "$2" glusterd2 --localstatedir /proc/state`,
		p.label(), drivers.Image())
	require.EqualError(t, err, "exit status 1")
	require.Regexp(t, `^glusterd2: cannot write to the directory /proc/state .*$`, out)
}

func (p *project) awaitVoters() {
	p.t.Helper()
	id := p.container("client")
	require.EventuallyWithT(p.t, func(c *assert.CollectT) {
		out, err := p.try(p.t.Context(), `docker exec "$1" glustercli cluster status --json`, id)
		require.NoError(c, err, out)
		var status api.ClusterStatus
		require.NoError(c, json.Unmarshal([]byte(out), &status))
		assert.EqualValues(c, 1, status.FaultTolerance, out)
	}, patience, tick)
}

// requireWritesReachEveryBrick uses the mount that the client has had all along.
func (p *project) requireWritesReachEveryBrick(name string) {
	p.t.Helper()
	p.until("client", `test "$(cat /mnt/.meta/graphs/active/data-client-*/private | grep -cx 'connected = 1')" = 3`)
	p.in("client", "echo "+name+" | dd of=/mnt/"+name+" conv=fsync status=none")
	for _, peer := range peers() {
		p.until(peer, "find /run/glusterd2/bricks -name "+name+" -exec cat {} + | grep -x "+name)
	}
}

func (p *project) peerIDs() map[string]string {
	p.t.Helper()
	var list []api.Peer
	require.NoError(p.t, json.Unmarshal([]byte(p.in("client", "glustercli peer list --json")), &list))
	ids := map[string]string{}
	for _, peer := range list {
		ids[peer.ID.String()] = peer.Name
	}
	return ids
}

func (p *project) addresses() (all []string) {
	for _, peer := range peers() {
		all = append(all, p.inspect(peer, "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"))
	}
	return all
}

// images lists the base names of the brick images, each of which is unique.
func (p *project) images() (all []string) {
	for _, peer := range peers() {
		all = append(all, p.in(peer, "find /srv/bricks -type f -size +10M -printf %f"))
	}
	return all
}

// attached lists the machine's loop devices that serve one of the images.
func attached(t require.TestingT, images []string) (devices []string) {
	files, err := filepath.Glob("/sys/block/loop*/loop/backing_file")
	require.NoError(t, err)
	for _, file := range files {
		// A device may detach meanwhile.
		backing, _ := os.ReadFile(file)
		for _, image := range images {
			if strings.Contains(string(backing), image) {
				devices = append(devices, file)
			}
		}
	}
	return devices
}

func requireDetached(t *testing.T, images []string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Empty(c, attached(c, images)) }, patience, tick)
}
