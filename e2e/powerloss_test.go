package e2e

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestAFileThatABrickAcknowledgedAndThenLostIsHealed(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	mount := p.Client.Mount(a, "data")
	mount.AwaitBricks(3)
	files := mount.Write(1, 1)
	brick := c.AwaitBrickOnline("data")

	// This is what a power cut between a create and its sync leaves: the file
	// blames the brick, and its directory does not.
	c.KillDaemon()
	c.Kill(brick.PID)
	c.Run("find", brick.Info.Path, "-samefile", path.Join(brick.Info.Path, "seed-1/file-0001"), "-delete")
	mount.AwaitBricks(2)
	require.Equal(t, files, mount.Write(1, 1))
	// A mount that looked the name up could mend it.
	mount.Unmount()

	c.StartDaemon()
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)
}

func TestAVoterWithAFullDiskKeepsItsSeatAndReturnsOnceThereIsRoom(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, StateDisks: true})
	a, c := p.Peers[0], p.Peers[2]
	a.Create(pool.Replica3("data"))

	// A learner that is slow to start may have been dropped while the pool formed.
	formed, logged := time.Now(), map[*pool.Peer]int{}
	for _, peer := range p.Peers {
		logged[peer] = len(peer.Console())
	}
	c.FillStateDisk()
	edits := 0
	pool.Eventually(t, "the member on c has stopped and says why", func(ctx context.Context) error {
		if strings.Contains(c.Console(), "is full; free some space") {
			return nil
		}
		edits++
		_, err := a.API.EditVolume(ctx, "data", api.VolumeEditRequest{Metadata: map[string]string{"k": fmt.Sprintf("%2000d", edits)}})
		return errors.Join(errors.New("it has not"), err)
	})
	a.Start("data")

	c.FreeStateDisk()
	p.AwaitVoters(3)
	require.Empty(t, stepsSince(p, formed))
	for _, peer := range p.Peers {
		require.NotContains(t, peer.Console()[logged[peer]:], "damaged")
	}
}
