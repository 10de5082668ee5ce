package process_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process/processtest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestMain(m *testing.M) { testns.Main(m) }

func runFile(p *processtest.Peer, b state.Brick, suffix string) string {
	return filepath.Join(p.Config.RunDir, "bricks", b.ID.String()+suffix)
}

func TestBrickIsAdoptedWithoutItsFilesAndSignsInAgain(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 22000, strings.Repeat("long", 30))
	b := p.Define("data", state.Distribute, 1, 1).Bricks[0]
	original := p.Start(b)[0]
	mount := p.Mount("data")

	original.Release()
	p.StopServing()
	require.NoError(t, os.Remove(runFile(p, b, ".pid")))
	require.NoError(t, os.Remove(runFile(p, b, ".socket")))
	require.NoError(t, os.WriteFile(filepath.Join(mount, "file"), processtest.Payload(), 0o644))

	p.Refusal = rpc.ErrAskAnotherPeer
	p.Serve()
	found, err := p.Runner.Adopt()
	require.NoError(t, err)
	require.Len(t, found, 1)
	adopted := found[b.ID]
	assert.Equal(t, []any{original.PID(), original.Port, b.Path}, []any{adopted.PID(), adopted.Port, adopted.Path})
	assert.WithinDuration(t, original.Started(), adopted.Started(), 2*time.Second)
	p.AwaitSignIn(adopted)
	require.NoError(t, os.WriteFile(filepath.Join(mount, "file"), processtest.Payload(), 0o644))

	other := p.Config
	other.PeerID = uuid.New()
	stranger, err := process.NewRunner(other)
	require.NoError(t, err)
	found, err = stranger.Adopt()
	require.NoError(t, err)
	assert.Empty(t, found, "another peer's bricks")

	require.NoError(t, adopted.Stop(t.Context()))
	assert.NotContains(t, adopted.Err().Error(), "SIGKILL")
	assert.NoDirExists(t, fmt.Sprint("/proc/", adopted.PID()), "a zombie is left")
}

func TestABrickStartsWhenTheRunDirectoryPutsASocketAtTheLimitOfAnAddress(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 22900, "run")
	b := p.Define("data", state.Distribute, 1, 1).Bricks[0]
	runDir, links := p.Config.RunDir, filepath.Join("/run", uuid.NewString()[:8])
	for _, socket := range []string{runFile(p, b, ".socket"), p.Config.VolfileSocket} {
		for length := 105; length <= 108; length++ {
			config, below := p.Config, strings.TrimPrefix(socket, runDir)
			config.RunDir = links + strings.Repeat("x", length-len(links)-len(below))
			config.VolfileSocket = filepath.Join(config.RunDir, filepath.Base(config.VolfileSocket))
			require.NoError(t, os.Symlink(runDir, config.RunDir))
			var err error
			p.Runner, err = process.NewRunner(config)
			require.NoError(t, err)
			require.NoError(t, p.Start(b)[0].Stop(t.Context()))
		}
	}
}

func TestStrangerInThePIDFileIsLeftAlone(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 22100, "run")
	b := p.Define("data", state.Distribute, 1, 1).Bricks[0]
	stranger := exec.Command("sleep", "600")
	require.NoError(t, stranger.Start())
	require.NoError(t, os.WriteFile(runFile(p, b, ".pid"), fmt.Appendln(nil, stranger.Process.Pid), 0o600))

	found, err := p.Runner.Adopt()
	require.NoError(t, err)
	require.Empty(t, found)
	require.NoError(t, p.Start(b)[0].Stop(t.Context()))

	require.NoError(t, stranger.Process.Signal(unix.SIGUSR1))
	assert.EqualError(t, stranger.Wait(), "signal: user defined signal 1")
}

func TestKilledBrickStartsAgainAndFrozenBrickStops(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 22200, "run")
	b := p.Define("data", state.Distribute, 1, 1).Bricks[0]
	first := p.Start(b)[0]
	session, err := unix.Getsid(first.PID())
	require.NoError(t, err)
	assert.Equal(t, first.PID(), session)
	require.NoError(t, unix.Kill(first.PID(), unix.SIGKILL))
	<-first.Done()
	require.ErrorContains(t, first.Err(), "SIGKILL")

	second := p.Start(b)[0]
	processtest.Hang(t, second.PID())
	require.NoError(t, second.Stop(t.Context()))
	require.NoError(t, second.Stop(t.Context()))
}

func TestFailedStartTellsItsCause(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 22300, "run")
	b := p.Define("data", state.Distribute, 1, 1).Bricks[0]
	fails := func(cause string) {
		running := p.Launch(b)
		processtest.Eventually(t, func(c *assert.CollectT) { assert.Error(c, running.Err()) })
		assert.ErrorContains(t, running.Err(), cause)
	}
	fails("No such file or directory")
	require.NoError(t, brickroot.Prepare(b.Path, uuid.New()))
	fails("mismatching volume-id")
	b.ID = uuid.New()
	fails("volume file")
}

func TestBrickIsAttachedToAndDetachedFromAProcess(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 22400, "run")
	first, l := p.Define("first", state.Distribute, 1, 1).Bricks[0], p.Define("second", state.Distribute, 1, 1)
	running, second := p.Start(first)[0], l.Bricks[0]
	require.NoError(t, brickroot.Prepare(second.Path, second.VolumeID))
	text, err := volfile.Brick(l.Volume, second, false)
	require.NoError(t, err)
	file := filepath.Join(p.Dir, volfile.BrickID(second.ID).String()+".vol")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))

	control := rpc.Control{Socket: runFile(p, first, ".socket")}
	require.NoError(t, control.AttachBrick(t.Context(), file))
	require.NoError(t, p.SignIn(t.Context(), second.Path, running.Port))
	require.NoError(t, os.WriteFile(filepath.Join(p.Mount("second"), "file"), nil, 0o644))
	assert.FileExists(t, filepath.Join(second.Path, "file"))

	require.NoError(t, control.DetachBrick(t.Context(), second.Path))
	processtest.Eventually(t, func(c *assert.CollectT) {
		_, err := p.BrickPort(t.Context(), second.Path)
		assert.ErrorIs(c, err, rpc.ErrNotFound)
	})
	assert.NoError(t, running.Err())
}

func TestAScanLeavesAWatchedProcessToSayHowItEnded(t *testing.T) {
	p := processtest.NewPeer(t, "127.0.0.1", 23000, "run")
	ctx, cancel := context.WithCancel(t.Context())
	var scans sync.WaitGroup
	defer scans.Wait()
	defer cancel()
	for range 4 {
		scans.Go(func() {
			for ctx.Err() == nil {
				_, err := p.Runner.Adopt()
				assert.NoError(t, err)
			}
		})
	}
	for range 100 {
		daemon, err := p.Runner.StartSelfHeal(filepath.Join(p.Dir, "absent.vol"))
		require.NoError(t, err)
		<-daemon.Done()
		require.ErrorContains(t, daemon.Err(), "exited with status")
	}
}
