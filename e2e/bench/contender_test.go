package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/host/namespace"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const (
	replicas = 3
	// commandLimit ends a run in which a command hangs.
	commandLimit = 3 * time.Minute
	mountDir     = "/mnt"
)

// disks describes every brick of a contender.
type disks struct {
	size uint64
	// sparse images take room only as they are written.
	sparse bool
}

// xfsSize is a little over the least that XFS takes.
const xfsSize = 320 * pool.MiB

// A contender makes replica 3 volumes on three hosts of its own.
type contender interface {
	site() *site
	// createStarted goes from nothing to a volume that can be mounted.
	createStarted(volume string) error
	// source is what mount(8) takes for the volume.
	source(volume string) string
	// retire takes an unmounted volume out of the way of later ones.
	retire(volume string) error
}

// site is a contender's hosts.
type site struct {
	name    string
	run     *run
	disks   disks
	servers []host.Host
	client  host.Host
}

// newSite makes hosts on which nothing runs.
func (r *run) newSite(name string, d disks) *site {
	made := r.watchLoops()
	logs, err := host.NewScratch()
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, logs.Remove()) })
	network, err := namespace.New(logs.Dir)
	require.NoError(r, err)
	s := &site{name: name, run: r, disks: d}
	r.Cleanup(func() {
		made.note(r, s.servers...)
		assert.NoError(r, network.Close())
	})
	for _, name := range []string{"a", "b", "c"} {
		h, err := network.AddHost(name)
		require.NoError(r, err)
		s.servers = append(s.servers, h)
	}
	s.client, err = network.AddHost("client")
	require.NoError(r, err)
	return s
}

func (s *site) command(h host.Host, cmd host.Command) (string, error) {
	ctx, cancel := context.WithTimeout(s.run.ctx, commandLimit)
	defer cancel()
	result, err := host.Run(ctx, h, cmd)
	return result.Stdout, err
}

// shell runs a script, which ends at its first failure.
func (s *site) shell(h host.Host, script string, args ...string) (string, error) {
	return s.command(h, host.Command{Args: append([]string{"sh", "-ec", script, "sh"}, args...)})
}

// onServers runs f for the three servers at once.
func (s *site) onServers(f func(i int, h host.Host) error) error {
	var group errgroup.Group
	for i, h := range s.servers {
		group.Go(func() error { return f(i, h) })
	}
	return group.Wait()
}

func (s *site) onClient(script string, args ...string) error {
	_, err := s.shell(s.client, script, args...)
	return err
}

func (s *site) mount(source string) error {
	_, err := s.command(s.client, host.Command{Args: []string{"mount", "-t", "glusterfs", source, mountDir}})
	return err
}

// unmount also fails if nothing was mounted, and the writes went elsewhere.
func (s *site) unmount() error { return s.onClient(`umount "$1"`, mountDir) }

// diskScript makes and mounts a brick's file system as Bricklayer does, but
// flushes nothing and checks nothing. It takes an image, a size and a directory.
//
// The hosts share one kernel, and the lock keeps them from racing for a loop
// device. Detaching one that is mounted makes it go with its mount.
func (s *site) diskScript() string {
	allocate := `fallocate -l "$2" "$1"`
	if s.disks.sparse {
		allocate = `truncate -s "$2" "$1"`
	}
	return allocate + `
		mkfs.xfs -q -f -K -i size=512 -n size=8192 "$1"
		loop=$(flock /dev/loop-control losetup --find --show --direct-io=on "$1")
		mount --no-mtab --internal-only --mkdir -t xfs -o noatime "$loop" "$3"
		losetup --detach "$loop"
	`
}

func (s *site) diskArgs(volume string) []string {
	return []string{fmt.Sprintf("%s/%s.img", host.DiskDir, volume), fmt.Sprint(s.disks.size), diskDir(volume)}
}

func diskDir(volume string) string  { return "/run/bricks/" + volume }
func brickDir(volume string) string { return diskDir(volume) + "/brick" }

// dropDisks destroys a volume's storage, once its processes have let go of it.
func (s *site) dropDisks(volume string) error {
	return s.onServers(func(_ int, h host.Host) error {
		_, err := s.shell(h, `until umount "$3"; do sleep 0.02; done; rm "$1"`, s.diskArgs(volume)...)
		return err
	})
}
