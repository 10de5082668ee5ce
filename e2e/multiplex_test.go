package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestBricksJoinAndLeaveASharedProcessWhereverTheDaemonDies(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true, Crashable: true})
	a := p.Peers[0]
	p.SetMultiplex(true)
	a.CreateStarted(api.VolumeCreateRequest{Name: "neighbour", Size: pool.VolumeSize})
	neighbour := a.AwaitBrickOnline("neighbour")
	// Its one brick could not be away for a moment without failing a write.
	writer := p.Client.Mount(a, "neighbour").StartWriter(1)

	var guest api.Volume
	count := 0
	trial := func(what string, want api.VolumeState, request func(context.Context) (api.Volume, error)) pool.Trial {
		started := want == api.VolumeStarted
		return pool.Trial{
			What: what, Victim: a,
			Request: func(ctx context.Context) error {
				_, err := request(ctx)
				return err
			},
			DoneBefore: func(error) bool { return a.Volume(guest.Name).State == want },
			Finished: func(ctx context.Context) error {
				bricks, err := a.API.VolumeBricks(ctx, guest.Name)
				if err == nil && (bricks[0].Online != started || a.Holds(a.BrickIn(guest)) != started) {
					return fmt.Errorf("the brick is %+v", bricks[0])
				}
				return err
			},
			Check: func() {
				require.Equal(t, neighbour.PID, a.AwaitBrickOnline("neighbour").PID)
				if !started {
					a.Delete(guest.Name)
				}
			},
		}
	}
	steps := p.CrashAtEachStep(func() pool.Trial {
		count++
		guest = a.Create(api.VolumeCreateRequest{Name: fmt.Sprint("guest", count), Size: pool.VolumeSize})
		return trial("start", api.VolumeStarted, func(ctx context.Context) (api.Volume, error) { return a.API.StartVolume(ctx, guest.Name, false) })
	}, func() pool.Trial {
		// A brick that was started twice has left the neighbour's process, so a new one is stopped.
		a.Stop(guest.Name)
		a.Delete(guest.Name)
		guest = a.CreateStarted(api.VolumeCreateRequest{Name: guest.Name, Size: pool.VolumeSize})
		require.Equal(t, neighbour.PID, a.AwaitBrickOnline(guest.Name).PID)
		return trial("stop", api.VolumeStopped, func(ctx context.Context) (api.Volume, error) { return a.API.StopVolume(ctx, guest.Name) })
	})
	// Two steps of each commit, two of an attach and one of a detach. A commit's
	// last step races with the others, so their order varies.
	require.GreaterOrEqual(t, len(strings.Split(steps, "\n")), 7, steps)

	_, err := a.TryCLI(t.Context(), "volume", "set", "neighbour", "--advanced", "server.root-squash", "on")
	require.ErrorContains(t, err, "acts on a whole process")

	p.SetMultiplex(false)
	a.CreateStarted(api.VolumeCreateRequest{Name: "apart", Size: pool.VolumeSize})
	require.NotEqual(t, neighbour.PID, a.AwaitBrickOnline("apart").PID)
	require.Equal(t, neighbour.PID, a.AwaitBrickOnline("neighbour").PID)
	awaitProblems(t, p, a)
	writer.AwaitProgress()
	a.RequireFiles(neighbour.Info.Path, writer.Stop())
}

// GlusterFS 11.1 frees memory twice if the brick that leaves a process is the
// one whose options changed last, as they do to hang up on its clients.
func TestVolumesComeAndGoBesideOneInUseAndItsProcessLivesOn(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true})
	a := p.Peers[0]
	a.CreateStarted(api.VolumeCreateRequest{Name: "neighbour", Size: pool.VolumeSize})
	neighbour := a.AwaitBrickOnline("neighbour")
	writer := p.Client.Mount(a, "neighbour").StartSlowWriter(1)

	for i := range 10 {
		name := fmt.Sprint("guest", i)
		a.CreateStarted(api.VolumeCreateRequest{Name: name, Size: pool.VolumeSize})
		require.Equal(t, neighbour.PID, a.AwaitBrickOnline(name).PID, name)
		// The last change is the hang-up, an operator's, or one that an earlier daemon made.
		if i%3 == 0 {
			m := p.Client.Mount(a, name)
			a.Stop(name)
			m.Unmount()
		} else {
			a.CLI("volume", "set", name, "--advanced", "auth.reject", "192.0.2.1")
			if i == 4 {
				a.KillDaemon()
				a.StartDaemon()
			}
			a.Stop(name)
		}
		a.Delete(name)
	}

	a.CLI("volume", "set", "neighbour", "--advanced", "auth.reject", "192.0.2.1")
	writer.AwaitProgress()
	require.Equal(t, neighbour.PID, a.AwaitBrickOnline("neighbour").PID)
	a.RequireFiles(neighbour.Info.Path, writer.Stop())
}
