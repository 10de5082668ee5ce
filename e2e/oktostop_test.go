package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestOKToStopCountsVotersAndHealedBricks(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	await := func(peer *pool.Peer, words ...string) {
		t.Helper()
		pool.Eventually(t, fmt.Sprintf("the reasons against stopping %s are %q", peer.Name(), words), func(ctx context.Context) error {
			answer, err := b.API.OKToStop(ctx, peer.ID)
			if err == nil && !slices.EqualFunc(answer.Reasons, words, strings.Contains) {
				return fmt.Errorf("the answer is %+v", answer)
			}
			require.Equal(t, err == nil && len(words) == 0, answer.OK)
			return err
		})
		awaitCLI(t, b, "peer ok-to-stop "+peer.Name(), min(len(words), 1), words...)
	}
	await(a)

	c.StopDaemon()
	await(a, "the store would lose quorum", "volume data would lose quorum")
	await(c)
	// No outgoing connection can take a port this low.
	const port = 29000
	c.Flags = append(c.Flags, fmt.Sprintf("--brick-ports=%d-%[1]d", port))
	c.StartDaemon()
	await(a)

	// The brick runs and misses writes, since no other host can connect to it.
	m.Unmount()
	reopen := c.ShutPort(port)
	c.Kill(c.AwaitBrickOnline("data").PID)
	c.AwaitBrick("data", "runs behind the shut port", func(brick api.BrickStatus) bool { return brick.Online && brick.Port == port })
	p.Client.Mount(a, "data").Write(1, 3)
	p.AwaitHealth("data", api.HealthHealing)
	await(a, "1 of its 3 bricks would be online and healed")
	await(c)
	reopen()
	p.AwaitHealth("data", api.HealthHealthy)
	await(a)
}
