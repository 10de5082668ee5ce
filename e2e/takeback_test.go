package e2e

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// The old brick's daemon is frozen, which holds open the gap between the look at
// the survivors and that brick's stop. One survivor misses the writes made in it.
func TestAReplacedBrickThatFilesHaveComeToDependOnGetsItsSlotBackUntilTheyHeal(t *testing.T) {
	p := sparePool(t, 4, "0")
	p.SetMultiplex(false)
	trio, heir := p.Peers[:3], p.Peers[3]
	bricks := pool.Bricks(heir.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "arbitrated", Size: pool.VolumeSize, Replica: 2, Arbiter: 1}, trio...)))
	owner := func(i int) *pool.Peer {
		return trio[slices.IndexFunc(trio, func(peer *pool.Peer) bool { return peer.ID == bricks[i].PeerID })]
	}
	leaving, failing, third := owner(0), owner(1), owner(2)
	heir.CreateStarted(placedOn(disperse3("spread"), trio...))
	heir.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "pair", Size: pool.VolumeSize, Replica: 2}, leaving, failing))
	olds, mounts, files := map[string]api.Brick{}, map[string]*pool.Mount{}, map[string]pool.Files{}
	for _, name := range []string{"spread", "pair", "arbitrated"} {
		volume := p.AwaitHealth(name, api.HealthHealthy)
		olds[name], mounts[name] = leaving.BrickIn(volume), p.Client.Mount(leaving, name)
		mounts[name].AwaitBricks(len(pool.Bricks(volume)))
		files[name] = mounts[name].Write(1, 3)
		// The slot stays with the old brick until the test lets the heal begin.
		setOptions(t, failing, name, map[string]string{"cluster.self-heal-daemon": "off"})
	}

	p.AwaitVoters(3)
	leaving.Freeze()
	p.AwaitLiveness()
	// Each answer takes seconds, and the mounts turn to another peer in about 40.
	var requests errgroup.Group
	for name, old := range olds {
		request := replacementOf(old)
		request.LimitPeers = []string{heir.ID.String()}
		requests.Go(func() error {
			_, err := failing.API.ReplaceBrick(t.Context(), name, request)
			return err
		})
	}
	require.NoError(t, requests.Wait())
	fault := failing.Break("glusterfsd")
	for name, m := range mounts {
		failing.Kill(failing.AwaitBrickOnline(name).PID)
		files[name] = files[name].With(m.Write(2, 3))
	}
	leaving.Thaw()
	for name := range olds {
		awaitHeld(t, third, name, api.ReasonRepairHeld, "known to hold all its data")
	}
	fault.Mend()

	for name, old := range olds {
		back := awaitHeld(t, third, name, api.ReasonRepairHeld, "got its slot back")
		require.Equal(t, []uuid.UUID{old.ID}, back.Subvols[0].PostponedBricks)
		require.Empty(t, pool.ReplacedBricks(back))
		setOptions(t, failing, name, map[string]string{"cluster.self-heal-daemon": "on"})
	}
	for name, m := range mounts {
		require.Equal(t, olds[name].Claim, heir.BrickIn(p.AwaitHealth(name, api.HealthHealthy)).Claim)
		m.RequireFiles(files[name])
		m.Unmount()
		readBack(p, third, name, files[name])
	}
}

func TestAReplacedFragmentServesAgainIfASurvivorIsLostBeforeTheNewOneStarts(t *testing.T) {
	p := sparePool(t, 5, "0")
	peers := byVote(p)
	keeper, heir, leaving, lost := peers[0], peers[1], peers[3], peers[4]
	old := leaving.BrickIn(keeper.CreateStarted(placedOn(disperse3("data"), keeper, leaving, lost)))
	m := p.Client.Mount(leaving, "data")
	m.AwaitBricks(3)
	files := m.Write(1, 5)

	leaving.Freeze()
	p.AwaitLiveness()
	replaceBrick(t, keeper, old)
	lost.PowerOff()
	leaving.Thaw()
	awaitHeld(t, keeper, "data", api.ReasonRepairHeld, "got its slot back")
	leaving.AwaitBrickOnline("data")
	m.Unmount()
	readBack(p, heir, "data", files)

	replaceBrick(t, keeper, lost.BrickIn(keeper.Volume("data")))
	require.False(t, slices.ContainsFunc(pool.Bricks(p.AwaitHealth("data", api.HealthHealthy)), func(b api.Brick) bool { return b.ID == old.ID }))
	readBack(p, heir, "data", files)
	lost.PowerOn()
}
