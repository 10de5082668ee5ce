package shd_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process/processtest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestMain(m *testing.M) { testns.Main(m) }

func TestOneSelfHealDaemonLastsThroughEveryChange(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 21000, strings.Repeat("long", 30))
	a, b, c := p.Define("a", state.Replicate, 1, 2), p.Define("b", state.Replicate, 1, 2), p.Define("c", state.Disperse, 1, 3)
	p.Start(slices.Concat(a.Bricks, b.Bricks, c.Bricks)...)

	s := p.SelfHeal()
	require.NoError(t, s.Sync(t.Context(), []volfile.Layout{p.Define("plain", state.Distribute, 1, 1)}))
	require.Nil(t, s.Daemon(), "nothing to heal")
	require.NoError(t, s.Sync(t.Context(), []volfile.Layout{a}))
	pid := s.Daemon().PID()
	sync := func(volumes ...volfile.Layout) {
		t.Helper()
		require.NoError(t, s.Sync(t.Context(), volumes))
		for _, l := range volumes {
			processtest.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, s.Heal(t.Context(), l.Volume.ID, false), l.Volume.Name) })
		}
		require.Equal(t, pid, s.Daemon().PID())
	}
	control := rpc.Control{Socket: filepath.Join(p.Config.RunDir, "glustershd/glustershd.socket")}
	lacks := func(l volfile.Layout) {
		t.Helper()
		assert.ErrorIs(t, control.Heal(t.Context(), l.Volume.Name, []string{l.Volume.Subvols[0].Name}, false), rpc.ErrRefused)
	}

	sync(a, b)
	require.False(t, s.Dropping(), "it has dropped no volume yet")
	sync(a, b, c)
	sync(a, c) // without the middle one
	lacks(b)
	sync(c) // without the first
	lacks(a)
	sync(a) // through having none
	sync(a, b, c)
	sync(a, b)

	require.NoError(t, s.Amend(t.Context(), map[string]bool{"a": true, "c": true}, []volfile.Layout{c}))
	lacks(a)
	for _, l := range []volfile.Layout{b, c} {
		processtest.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, s.Heal(t.Context(), l.Volume.ID, false), l.Volume.Name) })
	}
	sync(a, b)

	s.Release()
	s = p.SelfHeal()
	sync(b, c)
	lacks(a)

	// A brick is replaced by an empty one, which only a new graph can reach.
	require.NoError(t, os.WriteFile(filepath.Join(p.Mount("b"), "file"), processtest.Payload(), 0o644))
	b.Bricks = slices.Clone(b.Bricks)
	moved := p.Define("b", state.Replicate, 1, 2).Bricks[1]
	moved.VolumeID = b.Volume.ID
	b.Bricks[1], b.Volume.Subvols[0].Slots[1].BrickRef = moved, moved.BrickRef
	p.Record(b)
	require.NoError(t, unix.Setxattr(b.Bricks[0].Path, "trusted.afr.b-client-1", []byte{0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1}, 0))
	p.Start(moved)
	sync(b, c)
	processtest.Eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, s.Heal(t.Context(), b.Volume.ID, true))
		got, _ := os.ReadFile(filepath.Join(moved.Path, "file"))
		assert.Equal(c, len(processtest.Payload()), len(got))
	})

	// A new volume takes the name of an old one.
	again := p.Define("b", state.Replicate, 1, 2)
	p.Start(again.Bricks...)
	sync(again, c)

	daemon := s.Daemon()
	require.NoError(t, s.Sync(t.Context(), nil))
	assert.Error(t, daemon.Err(), "the daemon ends with its last volume")
	assert.False(t, s.Dropping())
}

func TestSelfHealDaemonIsReplacedWhenDeadOrUnreachable(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 21100, "run")
	volumes := []volfile.Layout{p.Define("a", state.Replicate, 1, 2)}
	s := p.SelfHeal()
	replaced := func(old *process.Process) *process.Process {
		require.NoError(t, s.Sync(t.Context(), volumes))
		require.Error(t, old.Err())
		require.NoError(t, s.Daemon().Err())
		return s.Daemon()
	}
	require.NoError(t, s.Sync(t.Context(), volumes))
	first := s.Daemon()
	require.NoError(t, unix.Kill(first.PID(), unix.SIGKILL))
	<-s.Done()
	second := replaced(first)

	require.NoError(t, os.Remove(filepath.Join(p.Config.RunDir, "glustershd/glustershd.socket")))
	volumes = append(volumes, p.Define("b", state.Replicate, 1, 2))
	replaced(second)
}

func TestAHungSelfHealDaemonsSuccessorGetsNoVolumesFromBeforeTheHang(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 22800, "run")
	volumes := []volfile.Layout{p.Define("a", state.Replicate, 1, 2), p.Define("b", state.Replicate, 1, 2)}
	s := p.SelfHeal()
	require.NoError(t, s.Sync(t.Context(), volumes[:1]))
	hung := s.Daemon()
	processtest.Hang(t, hung.PID())

	require.ErrorContains(t, s.Sync(t.Context(), volumes), "hung")
	require.Error(t, hung.Err())
	require.Nil(t, s.Daemon())
	require.NoError(t, s.Sync(t.Context(), volumes))
	require.NoError(t, s.Daemon().Err())
}

func TestSelfHealDaemonIsReplacedRatherThanDropAGraphThatHealsDirectories(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 21200, "run")
	busy, idle := p.Define("busy", state.Replicate, 1, 2), p.Define("idle", state.Replicate, 1, 2)
	kept := p.Define("kept", state.Replicate, 1, 2)
	s := p.SelfHeal()
	s.HealsDirectories = func(_ context.Context, volume uuid.UUID) bool { return volume == busy.Volume.ID }
	require.NoError(t, s.Sync(t.Context(), []volfile.Layout{busy, idle, kept}))
	first := s.Daemon()
	require.NoError(t, s.Sync(t.Context(), []volfile.Layout{busy, kept}))
	require.Same(t, first, s.Daemon())
	require.NoError(t, s.Sync(t.Context(), []volfile.Layout{kept}))
	require.Error(t, first.Err())
	require.NoError(t, s.Daemon().Err())
}
