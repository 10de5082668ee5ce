package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// awaitProblems waits until the check finds exactly these, each as "PEER CODE".
func awaitProblems(t *testing.T, p *pool.Pool, via *pool.Peer, want ...string) {
	t.Helper()
	slices.Sort(want)
	pool.Eventually(t, fmt.Sprintf("the check finds %q", want), func(ctx context.Context) error {
		check, err := via.API.Check(ctx)
		var got []string
		for _, problem := range check.Problems {
			name := "pool"
			if i := slices.IndexFunc(p.Peers, func(peer *pool.Peer) bool { return peer.ID == problem.PeerID }); i >= 0 {
				name = p.Peers[i].Name()
			}
			got = append(got, name+" "+string(problem.Code))
		}
		if slices.Sort(got); err == nil && (!slices.Equal(got, want) || check.OK != (len(want) == 0) || len(check.InProgress) > 0) {
			return fmt.Errorf("it finds %+v", check)
		}
		return err
	})
}

func TestTheCheckFindsPlantedFaultsChangesNothingAndIgnoresWorkInFlight(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	idle := a.Create(pool.Replica3("idle"))

	churned := make(chan struct{})
	var checks errgroup.Group
	checks.Go(func() error {
		for {
			check, err := b.API.Check(t.Context())
			if err != nil || !check.OK {
				return fmt.Errorf("a check during work found %+v: %w", check, err)
			}
			select {
			case <-churned:
				return nil
			default:
			}
		}
	})
	for range 5 {
		a.CreateStarted(pool.Replica3("passing"))
		a.Stop("passing")
		a.Delete("passing")
	}
	close(churned)
	require.NoError(t, checks.Wait())
	require.Contains(t, a.CLI("cluster", "check"), "agree")
	// A delete may answer before its removals have ended.
	awaitProblems(t, p, a)

	// A peer mends some of these at its next sweep, two minutes from its start.
	stray := uuid.New()
	strayImage, strayMount := fmt.Sprintf("%s/%s.img", pool.DeviceDir, stray), pool.RunDir+"/bricks/other"
	a.Run("truncate", "--size", "20M", strayImage)
	a.Run("mount", "--mkdir", "-t", "tmpfs", "other", strayMount)
	a.Run("umount", path.Dir(a.BrickIn(idle).Path))
	b.Run("truncate", "--size", "+1M", pool.Image(b.BrickIn(volume)))
	b.Run("mv", pool.Image(b.BrickIn(idle)), host.DiskDir+"/aside")
	c.Run("truncate", "--size", "0", path.Dir(c.BrickIn(volume).Path)+"/bricklayer-brick.json")
	c.Run("mount", "--mkdir", "--move", path.Dir(c.BrickIn(idle).Path), "/mnt/elsewhere")
	state := func() (all []any) {
		for _, peer := range p.Peers {
			all = append(all, peer.Run("cat", "/proc/self/mounts"), peer.Processes("glusterfsd")[0].PID,
				peer.Run("find", pool.DeviceDir, pool.RunDir+"/bricks", "-maxdepth", "2", "-printf", `%p %s\n`))
		}
		return append(all, devices(t, a))
	}
	before := state()
	awaitProblems(t, p, c, "a UnexplainedStorage", "a StrayMount", "a NotMounted", "b ClaimsDisagree", "b StorageMissing",
		"c DescriptionStale", "c NotMounted", "c StrayLoopDevice")
	result, err := a.TryCLI(t.Context(), "cluster", "check")
	require.Equal(t, 1, result.ExitCode, err)
	require.Contains(t, result.Stdout, strayMount)
	require.Equal(t, before, state())

	requireRefusal(t, b.API.Discard(t.Context(), a.ID, a.BrickIn(idle).ID), "recorded as part of volume idle")
	require.Equal(t, http.StatusNotFound, client.StatusOf(b.API.Discard(t.Context(), b.ID, stray)))
	result, err = b.TryCLI(t.Context(), "cluster", "unexplained", "discard", "a", stray.String())
	require.ErrorContains(t, err, "nothing was changed", result.Stdout)
	require.Contains(t, a.Images(), strayImage)
	b.CLI("cluster", "unexplained", "discard", "a", stray.String(), "-y")

	a.Run("umount", strayMount)
	b.Run("truncate", "--size", "-1M", pool.Image(b.BrickIn(volume)))
	b.Run("mv", host.DiskDir+"/aside", pool.Image(b.BrickIn(idle)))
	c.Run("umount", "/mnt/elsewhere")
	a.Start("idle")
	c.StopDaemon()
	awaitProblems(t, p, a, "c PeerUnchecked")
	c.StartDaemon()
	awaitProblems(t, p, a)
	require.NotContains(t, a.Images(), strayImage)
}
