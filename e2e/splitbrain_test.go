package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// changeInTurn changes a mount of the volume "data" while only the brick of a
// runs, and then while only that of b does.
func changeInTurn(p *pool.Pool, a, b, via *pool.Peer, onA, onB func(dir string)) {
	alone := func(change func(string)) {
		mount := p.Client.Mount(via, "data")
		change(mount.Dir)
		mount.Unmount()
	}
	down := func(peer *pool.Peer) *pool.Fault {
		pid := peer.AwaitBrickOnline("data").PID
		fault := peer.Break("glusterfsd")
		peer.Kill(pid)
		return fault
	}
	fault := down(b)
	alone(onA)
	other := down(a)
	fault.Mend()
	b.AwaitBrickOnline("data")
	alone(onB)
	other.Mend()
	a.AwaitBrickOnline("data")
}

func TestSplitBrainDegradesAVolumeUntilEachPolicyResolvesIt(t *testing.T) {
	p, a, b, c := threePeers(t)
	ctx := t.Context()
	volume := a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2, LimitPeers: []string{a.ID.String(), b.ID.String()}})
	mount := p.Client.Mount(c, "data")
	mount.AwaitBricks(2)
	disputed := []string{"/bigger file", "/latest", "/chosen", "/rest"}
	for _, name := range disputed {
		p.Client.WriteFile(mount.Dir+name, "agreed")
	}
	p.Client.Run("mkdir", mount.Dir+"/dir", mount.Dir+"/merged")
	mount.Unmount()

	const older, newer = "the longer and older text of a", "newer of b"
	write := func(on *pool.Peer, content string) func(string) {
		return func(dir string) {
			for _, name := range append(disputed, "/dir/twin", "/merged/"+on.Name()) {
				p.Client.WriteFile(dir+name, content)
			}
		}
	}
	changeInTurn(p, a, b, c, write(a, older), write(b, newer))

	split := func(s api.VolumeStatus) bool { return hasReason(s.Info, api.ReasonSplitBrain) }
	awaitVolumeStatus(t, c, "data", "is in split-brain", split)
	p.AwaitHealth("data", api.HealthDegraded)
	awaitCLI(t, c, "volume info data", 0, "glustercli volume heal split-brain data")
	require.Subset(t, namesIn(healOf(t, c, a, "data", api.HealViewSplitBrain)), disputed)
	require.GreaterOrEqual(t, *healOf(t, c, b, "data", api.HealViewSummary).InSplitBrain, len(disputed))

	source := a.BrickIn(volume).Path
	requireRefusal(t, c.API.ResolveSplitBrain(ctx, "data", api.PolicySourceBrick, api.SplitBrainRequest{Host: "c", Brick: source}), "has no brick")
	err := c.API.ResolveSplitBrain(ctx, "data", api.PolicyBiggerFile, api.SplitBrainRequest{File: "/absent"})
	require.ErrorContains(t, err, "not resolved")

	c.CLI("volume", "heal", "split-brain", "data", "--bigger-file", "--file", "/bigger file")
	c.CLI("volume", "heal", "split-brain", "data", "--latest-mtime", "--file", "/latest")
	c.CLI("volume", "heal", "split-brain", "data", "--source-brick", "b:"+b.BrickIn(volume).Path, "--file", "/chosen")
	err = c.API.ResolveSplitBrain(ctx, "data", api.PolicySourceBrick, api.SplitBrainRequest{Host: "a", Brick: source})
	require.ErrorContains(t, err, "/dir", "one name for two files is resolved only by that name")
	awaitVolumeStatus(t, c, "data", "is in split-brain for that name alone", split)
	c.CLI("volume", "heal", "split-brain", "data", "--latest-mtime", "--file", "/dir/twin")

	p.AwaitHealth("data", api.HealthHealthy)
	for name, want := range map[string]string{
		"/bigger file": older, "/latest": newer, "/chosen": newer, "/rest": older, "/dir/twin": newer, "/merged/a": older, "/merged/b": newer,
	} {
		for _, peer := range []*pool.Peer{a, b} {
			require.Equal(t, want, peer.Run("cat", peer.BrickIn(volume).Path+name), "%s on %s", name, peer.Name())
		}
	}
}

func TestResolvingAFileSucceedsThoughItsAttributesAreOnlyBehind(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2, LimitPeers: []string{a.ID.String(), b.ID.String()}})
	// A self-heal daemon would heal the attributes before the request.
	a.CLI("volume", "set", "data", "--advanced", "cluster/replicate.self-heal-daemon", "off")
	mount := p.Client.Mount(c, "data")
	mount.AwaitBricks(2)
	disputed := []string{"/named", "/rest"}
	for _, name := range append(disputed, "/calm") {
		p.Client.WriteFile(mount.Dir+name, "agreed")
	}
	mount.Unmount()
	changeInTurn(p, a, b, c, func(dir string) {
		for _, name := range disputed {
			p.Client.WriteFile(dir+name, "of a")
		}
	}, func(dir string) {
		for _, name := range disputed {
			p.Client.WriteFile(dir+name, "of b")
			p.Client.Run("chmod", "600", dir+name)
		}
	})

	resolve := func(file string) error {
		return c.API.ResolveSplitBrain(t.Context(), "data", api.PolicySourceBrick, api.SplitBrainRequest{Host: "b", Brick: b.BrickIn(volume).Path, File: file})
	}
	require.ErrorContains(t, resolve("/calm"), "not in split-brain")
	require.NoError(t, resolve("/named"))
	require.NoError(t, resolve(""))
	for _, name := range disputed {
		require.Equal(t, "of b", a.Run("cat", a.BrickIn(volume).Path+name))
	}
}
