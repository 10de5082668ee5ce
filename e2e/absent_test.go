package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// With too few good bricks in reach, GlusterFS's client takes the word of one that is
// behind that a name does not exist. No graph prevents that. A create of the name fails, but
// with O_TRUNC it still empties the good fragments of a dispersed file.
func TestAFileThatSeemsAbsentBesideTooFewGoodBricksIsNotMadeAnew(t *testing.T) {
	for name, shape := range map[string]struct {
		request api.VolumeCreateRequest
		lost    int
		options []string
	}{
		// Replicas do so only for as long as the directory is cached: a second or two.
		"replicated": {pool.Replica3("data"), 2, []string{"entry-timeout=600", "attribute-timeout=600"}},
		"dispersed":  {disperse3("data"), 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			p, a, _, c := threePeers(t)
			a.CreateStarted(shape.request)
			setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "off"})
			writer, reader := p.Client.Mount(a, "data"), p.Client.Mount(c, "data", shape.options...)
			writer.AwaitBricks(3)
			inDir(p.Client, writer.Dir, "mkdir dir")
			inDir(p.Client, reader.Dir, "stat . dir")
			stopBrick(c, writer)
			inDir(p.Client, writer.Dir, "for i in $(seq 50); do echo kept >dir/$i; done; sync dir dir/*")
			writer.Unmount()
			c.StartDaemon()
			p.AwaitVoters(3)
			reader.AwaitBricks(3)
			lost := p.Peers[:shape.lost]
			var bricks []int
			for _, peer := range lost {
				bricks = append(bricks, peer.AwaitBrickOnline("data").PID)
			}
			for i, peer := range lost {
				peer.KillDaemon()
				peer.Kill(bricks[i])
			}

			answers := inDir(p.Client, reader.Dir+"/dir", "for i in $(seq 50); do stat -c found $i 2>&1 || true; done")
			t.Logf("%d of 50 synced files seem absent", strings.Count(answers, "No such file"))
			require.Empty(t, inDir(p.Client, reader.Dir+"/dir", "for i in $(seq 50); do if (echo lost >>$i) 2>/dev/null; then echo $i; fi; done"))

			pool.StartDaemons(lost...)
			p.AwaitVoters(3)
			setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "on"})
			p.AwaitHealth("data", api.HealthHealthy)
			changeThrough(p, a, "data", 3, "for i in $(seq 50); do test $(cat dir/$i) = kept; done")
		})
	}
}
