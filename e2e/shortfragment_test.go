package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// A power cut just after a heal leaves a fragment with its record and no bytes.
func TestAFragmentThatLostItsBytesHoldsUpAReplacementAndIsHealedAfterARestart(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	volume := a.CreateStarted(placedOn(disperse3("spread"), a, b, c))
	c.PowerOff()
	p.AwaitLiveness()
	m, text := p.Client.Mount(a, "spread"), strings.Repeat("x", 3000)
	p.Client.WriteFile(m.Dir+"/file", text)
	m.Unmount()

	fragment := b.BrickIn(volume).Path + "/file"
	b.Run("sh", "-c", `cp "$1" /tmp/bytes && truncate -s 0 "$1"`, "sh", fragment)
	require.Contains(t, refusedReplacement(t, a, c.BrickIn(volume), false), "do not hold all its data")
	b.Run("cp", "/tmp/bytes", fragment)
	replaceBrick(t, a, c.BrickIn(volume))
	p.AwaitHealth("spread", api.HealthHealthy)

	// Now nothing marks the file.
	b.Run("truncate", "-s", "0", fragment)
	b.Kill(b.AwaitBrickOnline("spread").PID)
	pool.Eventually(t, "the fragment is whole again", func(ctx context.Context) error {
		_, err := b.Try(ctx, "cmp", "/tmp/bytes", fragment)
		return err
	})
	p.AwaitHealth("spread", api.HealthHealthy)
	c.PowerOn()
	p.AwaitLiveness()
	loseAndReadBack(p, a, d, "spread", pool.Files{"file": fmt.Sprintf("%x", sha256.Sum256([]byte(text)))})
}
