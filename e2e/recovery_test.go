package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// checkWithoutQuorum checks that a peer refuses changes in time, and answers
// reads with the volume "data" and a warning.
func checkWithoutQuorum(t *testing.T, peer *pool.Peer) {
	var changes errgroup.Group
	for what, change := range map[string]func(context.Context) error{
		"edit a peer": func(ctx context.Context) error { return putNote(ctx, peer, "refused") },
		"create": func(ctx context.Context) error {
			_, err := peer.API.CreateVolume(ctx, pool.Replica3("refused"))
			return err
		},
		"stop":       func(ctx context.Context) error { _, err := peer.API.StopVolume(ctx, "data"); return err },
		"set voters": func(ctx context.Context) error { _, err := peer.API.SetVoters(ctx, 1); return err },
		"roll out":   func(ctx context.Context) error { _, err := peer.API.StartRollout(ctx); return err },
		"back up":    func(ctx context.Context) error { _, err := peer.API.CreateBackup(ctx); return err },
	} {
		changes.Go(func() error {
			began := time.Now()
			err := change(t.Context())
			assert.Less(t, time.Since(began), 5*time.Second, "%s through %s", what, peer.Name())
			assert.Equal(t, http.StatusServiceUnavailable, client.StatusOf(err), "%s through %s: %v", what, peer.Name(), err)
			assert.ErrorContains(t, err, "no quorum")
			return nil
		})
	}
	require.NoError(t, changes.Wait())

	stale := false
	volume, err := peer.API.Volume(client.OnStale(t.Context(), func() { stale = true }), "data")
	require.NoError(t, err)
	require.True(t, stale, peer.Name())
	require.Equal(t, api.VolumeStarted, volume.State)
	require.Equal(t, "QuorumLost", awaitStoreCondition(t, peer, api.ConditionReady, api.ConditionFalse).Reason)
}

func TestAPassingLossOfQuorumRefusesChangesKeepsIOAndMendsAlone(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, Client: true, Flags: []string{"--lease-ttl=2s"}})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	nonVoter := p.NewPeer()
	nonVoter.StartDaemon()
	a.Add(nonVoter)
	a.CreateStarted(pool.Replica3("data"))
	awaitNote(t, nonVoter, a, "")
	writer := p.Client.Mount(a, "data").StartWriter(1)
	brick := a.AwaitBrickOnline("data")

	b.KillDaemon()
	c.KillDaemon()
	checkWithoutQuorum(t, a)
	checkWithoutQuorum(t, nonVoter)
	writer.AwaitProgress()
	a.KillDaemon()
	a.StartDaemon()
	checkWithoutQuorum(t, a)
	require.Contains(t, followPlaybook(t, a, "A passing loss of quorum"), "QuorumLost")
	writer.AwaitProgress()

	pool.StartDaemons(b, c)
	p.AwaitLiveness()
	p.AwaitVoters(3)
	files := writer.Stop()
	require.Equal(t, brick.PID, a.AwaitBrickOnline("data").PID)
	requireThrough(p, nonVoter, "data", files)
	awaitNote(t, b, a, "")

	// Each peer's watch must bring it the new bricks.
	nonVoter.CreateStarted(pool.Replica3("later"))
	p.AwaitHealth("later", api.HealthHealthy)
	c.KillDaemon()
	p.AwaitLiveness()
}

func TestThePlaybookRecoversFromASurvivorAndTheOldVotersYield(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	files := writeThrough(p, a, "data", 1)

	a.StopDaemon()
	requireRecoverFails(t, a, []string{"--yes"}, "still has quorum")
	a.StartDaemon()
	p.AwaitVoters(3)

	// The survivor's log has this change, but no word that it was committed.
	require.NoError(t, putNote(t.Context(), a, "the last change"))
	a.KillDaemon()
	// The others go on for a while, and later bring back a state of their own.
	require.NoError(t, putNote(t.Context(), b, "lost"))
	b.Stop("data")
	b.PowerOff()
	requireRecoverFails(t, a, []string{"--yes"}, "still has quorum")
	c.PowerOff()

	requireRecoverFails(t, a, nil, "sole voter", "are lost", "No answer from", "nothing was changed")
	followPlaybook(t, a, "Recover from a survivor")
	p.AwaitVoters(1)
	awaitNote(t, a, a, "the last change")
	require.Len(t, setAside(t, a, "superseded"), 1)
	require.NoError(t, putNote(t.Context(), a, "recovered"))

	pool.PowerOn(b, c)
	p.AwaitVoters(3)
	p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		awaitNote(t, peer, a, "recovered")
		awaitNote(t, peer, b, "")
		requireThrough(p, peer, "data", files)
		require.Len(t, setAside(t, peer, "superseded"), 1, peer.Name())
	}
}

func TestThePlaybookRecoversFromABackupAndKeepsNewerBricks(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	a.Create(pool.Replica3("deleted-before"))
	a.Delete("deleted-before")
	a.CreateStarted(pool.Replica3("deleted-after"))
	files := writeThrough(p, a, "data", 1)
	require.Contains(t, followPlaybook(t, b, "Backups"), "backup-")
	saved, err := os.ReadFile(b.Outside(backupFile))
	require.NoError(t, err)

	files = files.With(writeThrough(p, a, "data", 2))
	a.Stop("deleted-after")
	a.Delete("deleted-after")
	newer := a.CreateStarted(pool.Replica3("newer"))
	newerFiles := writeThrough(p, a, "newer", 3)
	holders, latecomer := []*pool.Peer{a, b, c}, p.NewPeer()
	latecomer.StartDaemon()
	a.Add(latecomer)
	p.Audit()

	// The bricks of a and b run on. c boots afresh, and its daemon starts.
	a.KillDaemon()
	b.KillDaemon()
	c.PowerOff()
	require.NoError(t, c.Host.PowerOn())
	for _, peer := range holders {
		peer.Run("find", host.StateDir, "-mindepth", "1", "-delete")
		require.NoError(t, os.WriteFile(peer.Outside(backupFile), saved, 0o600))
	}
	c.StartDaemon()

	requireRecoverFails(t, a, []string{"--from-backup", backupFile}, "Every change since then is lost", "nothing was changed")
	followPlaybook(t, a, "Recover from a backup")
	followPlaybook(t, b, "Rejoin the other machines")
	followPlaybook(t, c, "Rejoin the other machines")
	p.AwaitVoters(3)
	p.AwaitHealth("data", api.HealthHealthy)
	pool.Eventually(t, "a peer that joined after the backup has registered again", func(ctx context.Context) error {
		_, err := a.API.Peer(ctx, latecomer.ID)
		return err
	})
	p.AwaitHealth("deleted-after", api.HealthUnavailable)
	requireThrough(p, c, "data", files)
	for _, name := range []string{"deleted-before", "newer"} {
		_, err := a.API.Volume(t.Context(), name)
		require.Equal(t, http.StatusNotFound, client.StatusOf(err), name)
	}
	_, err = p.Client.Try(t.Context(), "mount", "-t", "glusterfs", "a:/newer", "/mnt")
	require.Error(t, err)
	a.Stop("deleted-after")
	a.Delete("deleted-after")
	a.CreateStarted(pool.Replica3("newer"))

	for _, peer := range holders {
		brick := peer.BrickIn(newer)
		pool.Eventually(t, "the newer brick is counted and not served on "+peer.Name(), func(context.Context) error {
			device, served := a.DeviceOf(peer), peer.OpenBricks()
			if device.UnexplainedSize < pool.VolumeSize || device.UnexplainedSize > brick.Claim || len(served) != 2 || peer.Holds(brick) {
				return fmt.Errorf("the device is %+v and the bricks served are %v", device, served)
			}
			return nil
		})
		device := a.DeviceOf(peer)
		require.Equal(t, device.TotalSize-device.UsedSize-device.UnexplainedSize, device.FreeSize)

		rescued := path.Join(host.DiskDir, "rescued")
		variables := []string{"DEVICE=" + pool.DeviceDir, "BRICK=" + brick.ID.String(), "RESCUED=" + rescued}
		require.Contains(t, followPlaybook(t, peer, "Bricks newer than the records", variables...), "no record explains")
		require.Contains(t, peer.Console(), brick.ID.String())
		peer.RequireFiles(rescued, newerFiles)
		followPlaybook(t, peer, "Discard such a brick", variables...)
		p.AwaitVoters(3)
	}
}

func TestRecoverGoesAheadRightAfterEveryVoterHasDied(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	nonVoter := p.NewPeer()
	nonVoter.StartDaemon()
	a.Add(nonVoter)
	require.NoError(t, putNote(t.Context(), a, "kept"))
	awaitNote(t, nonVoter, a, "kept")

	// The peer that is left says for some seconds more that it has quorum.
	for _, voter := range []*pool.Peer{a, b, c} {
		voter.KillDaemon()
	}
	a.Run("glusterd2", "recover", "--yes")
	pool.StartDaemons(a, b, c)
	p.AwaitVoters(3)
	awaitNote(t, nonVoter, a, "kept")
}
