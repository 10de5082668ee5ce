package process_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process/processtest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/state"
)

func all(volfile.ID) bool { return true }

func TestLateBrickIsHealed(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 20000, "run")
	volumes := []volfile.Layout{
		p.Define("replica", state.Replicate, 1, 3),
		p.Define("arbiter", "arbiter", 1, 3),
		p.Define("disperse", state.Disperse, 1, 3),
	}
	var firsts []func() error
	for _, l := range volumes {
		first := p.Start(l.Bricks[0], l.Bricks[2])[0]
		firsts = append(firsts, func() error { return first.Stop(t.Context()) })
	}
	healer := p.SelfHeal()
	require.NoError(t, healer.Sync(t.Context(), volumes))
	for _, l := range volumes {
		mount := p.Mount(l.Volume.Name)
		require.NoError(t, os.Mkdir(filepath.Join(mount, "dir"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(mount, "dir/file"), processtest.Payload(), 0o644))
		require.NoError(t, os.Symlink("dir/file", filepath.Join(mount, "link")))
		// A child that another test has forked holds the file until it executes.
		processtest.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, unix.Unmount(mount, 0)) })

		waiting := backlog(t, l, 0)
		assert.Positive(t, waiting.Entries, l.Volume.Name)
		if l.Volume.Subvols[0].Kind == state.Replicate {
			assert.Equal(t, []string{l.Volume.Name + "-client-1"}, waiting.Blames)
		}
	}
	for _, l := range volumes {
		p.Start(l.Bricks[1])
	}
	for i, l := range volumes {
		// The first pass comes unasked.
		processtest.Eventually(t, func(c *assert.CollectT) { assert.DirExists(c, filepath.Join(l.Bricks[1].Path, "dir")) })
		processtest.Eventually(t, func(c *assert.CollectT) {
			assert.NoError(c, healer.Heal(t.Context(), l.Volume.ID, false))
			for brick := range l.Bricks {
				assert.Zero(c, backlog(c, l, brick), "%s, brick %d", l.Volume.Name, brick)
			}
		})
		require.NoError(t, firsts[i]())
		got, err := os.ReadFile(filepath.Join(p.Mount(l.Volume.Name), "link"))
		require.NoError(t, err, l.Volume.Name)
		assert.True(t, bytes.Equal(processtest.Payload(), got), l.Volume.Name)
	}
	arbiterCopy, err := os.Stat(filepath.Join(volumes[1].Bricks[2].Path, "dir/file"))
	require.NoError(t, err)
	assert.Zero(t, arbiterCopy.Size())
}

func TestHealthyWritesLeaveNoBacklog(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.1", 20100, "run")
	for _, kind := range []state.SubvolKind{state.Replicate, state.Disperse} {
		l := p.Define(string(kind), kind, 1, 3)
		p.Start(l.Bricks...)
		mounts := []string{p.Mount(l.Volume.Name), p.Mount(l.Volume.Name)}
		written := make(chan error, len(mounts))
		for _, mount := range mounts {
			go func() { written <- churn(mount) }()
		}
		for running := len(mounts); running > 0; {
			select {
			case err := <-written:
				assert.NoError(t, err)
				running--
			default:
				for i := range l.Bricks {
					require.Zero(t, backlog(t, l, i), kind)
				}
			}
		}
	}
}

// churn makes every sort of change, some of them to a file that others share.
func churn(mount string) error {
	shared, err := os.OpenFile(filepath.Join(mount, "shared"), os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer shared.Close()
	for range 15 {
		dir := filepath.Join(mount, uuid.NewString())
		_, err := shared.Write(processtest.Payload()[:5000])
		for _, err := range []error{
			err, os.Mkdir(dir, 0o755), os.WriteFile(dir+"/a", processtest.Payload(), 0o644),
			os.Chmod(dir, 0o700), os.Rename(dir+"/a", dir+"/b"), os.Remove(dir + "/b"),
		} {
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func TestDistributedVolumeSpreadsFilesOverIPv6(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "::1", 20200, "run")
	l := p.Define("volume", state.Distribute, 2, 1)
	p.Start(l.Bricks...)
	mount := p.Mount("volume")
	for i := range 30 {
		require.NoError(t, os.WriteFile(filepath.Join(mount, fmt.Sprint("file", i)), nil, 0o644))
	}
	for _, b := range l.Bricks {
		files, _ := filepath.Glob(filepath.Join(b.Path, "file*"))
		assert.NotEmpty(t, files)
	}
}

func TestMountCommandTakesAKnownVolumeAndFailsOnAnother(t *testing.T) {
	t.Parallel()
	p := processtest.NewPeer(t, "127.0.0.3", 24007, "run")
	p.Start(p.Define("data", state.Distribute, 1, 1).Bricks...)
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()

	_, err := command.Run(ctx, "mount", "-t", "glusterfs", "127.0.0.3:/unknown", dir)
	var failure *command.Error
	require.ErrorAs(t, err, &failure)

	_, err = command.Run(ctx, "mount", "-t", "glusterfs", "127.0.0.3:/data", dir)
	require.NoError(t, err)
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "file"), processtest.Payload(), 0o644))
	// A child that another test has forked holds the file until it executes.
	assert.NoError(t, unix.Unmount(dir, unix.MNT_DETACH))
}

func TestMountFollowsAnnouncementsAndMovesToItsNextServer(t *testing.T) {
	t.Parallel()
	p, next := processtest.NewPeer(t, "127.0.0.1", 20400, "run"), processtest.NewPeer(t, "127.0.0.2", 20400, "run")
	l := p.Define("data", state.Distribute, 1, 1)
	p.Start(l.Bricks...)
	mount := p.Mount("data")
	holds := func(server *rpc.Server) {
		text, err := volfile.Client(l)
		require.NoError(t, err)
		processtest.Eventually(t, func(c *assert.CollectT) {
			assert.True(c, slices.ContainsFunc(server.Holders(all), func(h rpc.Holder) bool {
				return h.ID == volfile.ClientID("data") && h.Digest == rpc.DigestOf(text)
			}))
		})
		require.NoError(t, os.WriteFile(filepath.Join(mount, "file"), processtest.Payload(), 0o644))
	}
	holds(p.Server)

	l.Bricks = slices.Clone(l.Bricks)
	l.Bricks[0].Host = "localhost"
	p.Record(l)
	next.Record(l)
	p.Server.Announce(all)
	holds(p.Server)

	p.Server.Drop(func(id volfile.ID) bool { return id.Kind == volfile.KindClient })
	holds(next.Server)
}

func backlog(t require.TestingT, l volfile.Layout, brick int) healindex.Backlog {
	found, err := healindex.Read(context.Background(), healindex.Query{
		Path: l.Bricks[brick].Path, Kind: l.Volume.Subvols[0].Kind, Now: time.Now(), Blame: true,
	})
	require.NoError(t, err)
	return found
}
