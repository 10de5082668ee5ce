package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func withPingTimeout(request api.VolumeCreateRequest, seconds string) api.VolumeCreateRequest {
	request.Options, request.AllowAdvancedOptions = map[string]string{"network.ping-timeout": seconds}, true
	return request
}

func plainOn(name string, peer *pool.Peer) api.VolumeCreateRequest {
	return placedOn(api.VolumeCreateRequest{Name: name, Size: pool.VolumeSize}, peer)
}

func TestMountsRideOutAPauseOfTwentySeconds(t *testing.T) {
	p, a, _, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	a.CreateStarted(plainOn("single", c))
	a.CreateStarted(withPingTimeout(pool.Replica3("hasty"), "4"))
	// The first two lose their own links. The third loses the only brick that it has.
	var writers []*pool.Writer
	m := p.Client.Mount(a, "data")
	for i, m := range []*pool.Mount{m, c.Mount(c, "data"), a.Mount(a, "single")} {
		writers = append(writers, m.StartWriter(uint64(i+1)))
	}
	holder := holdLocks(t, p.Client, m)
	hasty := p.Client.Mount(a, "hasty").StartWriter(1)

	require.NoError(t, p.Client.Host.CutLink())
	c.CutLink()
	time.Sleep(20 * time.Second)
	require.NoError(t, p.Client.Host.RestoreLink())
	c.RestoreLink()
	_, failed := hasty.Finish()
	require.NotEmpty(t, failed, "a lower ping timeout did not shorten the wait")

	for _, writer := range writers {
		writer.AwaitProgress()
		writer.Stop()
	}
	require.Empty(t, tryLocks(a.Node, a.Mount(a, "data")), "another client got the locks")
	require.Equal(t, bothWrites, holder.writeAndEnd())
	p.AwaitHealth("data", api.HealthHealthy)
}

func TestAHigherPingTimeoutLengthensTheWaitOfRunningMountsAndSharedBricks(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	a.CreateStarted(pool.Replica3("other"))
	m := p.Client.Mount(a, "data")
	holder := holdLocks(t, p.Client, m)
	writer := m.StartWriter(1)
	setOptions(t, a, "data", map[string]string{"network.ping-timeout": "120"})
	awaitOutput(t, p.Client, "ping_timeout = 120\n", printPrivate, m.Dir, "data-client-0")
	writer.AwaitProgress()

	// By default the mount gives up after 42 s, and the bricks after 47 s.
	require.NoError(t, p.Client.Host.CutLink())
	time.Sleep(50 * time.Second)
	require.Empty(t, tryLocks(a.Node, a.Mount(a, "data")), "another client got the locks")
	require.NoError(t, p.Client.Host.RestoreLink())
	writer.AwaitProgress()
	writer.Stop()
	require.Equal(t, bothWrites, holder.writeAndEnd())
}

func TestMountsAreSparedTheWaitForADeadPeer(t *testing.T) {
	p, a, b, c := threePeers(t)
	// No scenario is patient enough for the first.
	a.CreateStarted(withPingTimeout(pool.Replica3("patient"), "1000"))
	a.CreateStarted(withPingTimeout(pool.Replica3("data"), "9"))
	writer := a.Mount(c, "patient").StartWriter(1)
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	const printTimeouts = `echo "<$(cat "$1"/.meta/graphs/active/data-client-*/private | sed -n 's/^ping_timeout = //p' | sort | xargs)>"`

	// A peer that has only lost its daemon still serves.
	c.KillDaemon()
	p.AwaitLiveness()
	writer.AwaitProgress()
	awaitOutput(t, p.Client, "<9 9 9>", printTimeouts, m.Dir)
	c.StartDaemon()
	p.AwaitHealth("patient", api.HealthHealthy)

	c.PowerOff()
	writer.AwaitProgress()
	files := writer.Stop()
	b.Mount(b, "patient").RequireFiles(files)
	awaitOutput(t, p.Client, "<3 9 9>", printTimeouts, m.Dir)

	c.PowerOn()
	awaitOutput(t, p.Client, "<9 9 9>", printTimeouts, m.Dir)
	p.AwaitHealth("patient", api.HealthHealthy)
}

func TestAMountKeepsItsGraphWhileANewOneCouldNotFindItsBricks(t *testing.T) {
	p, a, b, _ := threePeers(t)
	a.CreateStarted(plainOn("single", a))
	a.CreateStarted(pool.Replica3("copies"))
	// One mount of each is served by the daemon that goes, and must ask another.
	singles := []*pool.Mount{p.Client.Mount(a, "single"), p.Client.Mount(b, "single")}
	writers := []*pool.Writer{singles[0].StartWriter(1), singles[1].StartWriter(2)}
	copies := []*pool.Mount{p.Client.Mount(a, "copies"), p.Client.Mount(b, "copies")}

	reopen := p.Client.ShutPort(pool.ClientPort)
	for _, name := range []string{"single", "copies"} {
		setOptions(t, b, name, map[string]string{"performance.io-cache": "on"})
	}
	a.KillDaemon()
	reopen()
	// The volume that can do without the peer does not wait for it.
	for i, m := range copies {
		awaitOutput(t, p.Client, "io-cache", printCaches, m.Dir)
		writers[i].AwaitProgress()
	}
	a.StartDaemon()
	for i, m := range singles {
		awaitOutput(t, p.Client, "io-cache", printCaches, m.Dir)
		writers[i].AwaitProgress()
		_, failed := writers[i].Results()
		require.Empty(t, failed)
	}

	// A rollout stops each daemon at a moment of its own.
	p.AwaitLiveness()
	b.CLI("cluster", "rollout")
	turn := 0
	pool.Eventually(t, "the rollout ends under changes of graph", func(ctx context.Context) error {
		turn++
		flip := api.OptionSetRequest{Options: map[string]string{"performance.io-cache": []string{"on", "off"}[turn%2]}}
		flip.AllowAdvanced = true
		// The daemon that is asked may be the one that restarts.
		_, _ = b.API.SetVolumeOptions(ctx, "single", flip)
		r, err := b.API.Rollout(ctx)
		if err == nil && r.State != api.RolloutDone {
			return errors.New(r.Message)
		}
		return err
	})
	for _, writer := range writers {
		writer.AwaitProgress()
		writer.Stop()
	}
}
