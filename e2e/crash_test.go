package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
)

func TestTheReleasedDaemonHasNoCrashPoints(t *testing.T) {
	newPool(t, pool.Spec{Crashable: true, Peers: 1})
	for _, crashable := range []bool{false, true} {
		program, err := os.ReadFile(rig.Daemon(t, crashable))
		require.NoError(t, err)
		for _, trace := range []string{crash.PlanFile, "about to commit", "renamed the image"} {
			require.Equal(t, crashable, bytes.Contains(program, []byte(trace)), trace)
		}
	}
}

// crashPool is a pool with a mounted volume, whose files must outlast every crash.
type crashPool struct {
	*pool.Pool
	t     *testing.T
	mount *pool.Mount
	files pool.Files
	seed  uint64
}

const (
	keptVolume = "kept"
	// leftAlone is the role whose request is not repeated at once.
	leftAlone = "receiver, left alone"
)

func newCrashPool(t *testing.T, peers int, kept api.VolumeCreateRequest) *crashPool {
	t.Helper()
	p := &crashPool{Pool: newPool(t, pool.Spec{Peers: peers, DeviceSize: 2 * pool.GiB, Client: true, Crashable: true}), t: t}
	kept.Name = keptVolume
	volume := p.Peers[0].CreateStarted(kept)
	p.mount = p.Client.Mount(p.Peers[0], keptVolume)
	p.mount.AwaitBricks(len(pool.Bricks(volume)))
	p.write()
	return p
}

func (p *crashPool) write() {
	p.t.Helper()
	p.seed++
	p.files = p.files.With(p.mount.Write(p.seed, 1))
}

// requireCopies writes once more, and requires every file on every brick.
func (p *crashPool) requireCopies() {
	p.t.Helper()
	a := p.Peers[0]
	pool.Eventually(p.t, "the kept volume is healthy", volumeIs(a, keptVolume, func(api.Volume) bool { return true }))
	p.write()
	for _, brick := range pool.Bricks(a.Volume(keptVolume)) {
		ownerOf(p.Pool, brick).RequireFiles(brick.Path, p.files)
	}
}

// followers returns the two peers of three that do not lead. To kill one costs
// no election.
func followers(p *pool.Pool) (one, other *pool.Peer) {
	leader := p.Leader()
	rest := slices.DeleteFunc(slices.Clone(p.Peers), func(peer *pool.Peer) bool { return peer == leader })
	return rest[0], rest[1]
}

// requireSteps keeps a sweep that has gone blind from passing.
func requireSteps(t *testing.T, steps string, want ...string) {
	t.Helper()
	for _, step := range want {
		require.Contains(t, steps, step)
	}
}

func refusedWith(status int, words string) func(error) bool {
	return func(err error) bool { return client.StatusOf(err) == status && strings.Contains(err.Error(), words) }
}

// volumeIs returns a check that a volume has settled as ok wants it.
func volumeIs(via *pool.Peer, name string, ok func(api.Volume) bool) func(context.Context) error {
	return func(ctx context.Context) error {
		v, err := via.API.Volume(ctx, name)
		unmade := func(b api.Brick) bool { return !b.Provisioned }
		if err == nil && (slices.ContainsFunc(pool.Bricks(v), unmade) || len(v.Health.Reasons) > 0 && v.State == api.VolumeStarted || !ok(v)) {
			return fmt.Errorf("it is %+v", v)
		}
		return err
	}
}

// released returns nil once no device has storage left to remove.
func released(ctx context.Context, via *pool.Peer) error {
	all, err := via.API.Devices(ctx)
	if slices.ContainsFunc(all, func(d api.Device) bool { return d.PendingReleaseSize > 0 }) {
		return fmt.Errorf("the devices are %+v", all)
	}
	return err
}

func TestACreateOutlastsACrashAtEachStep(t *testing.T) {
	p := newCrashPool(t, 3, pool.Replica3(""))
	victim, other := followers(p.Pool)
	idle := other.DeviceOf(victim).UsedSize
	for role, via := range map[string]*pool.Peer{"receiver": victim, leftAlone: victim, "owner": other} {
		steps := p.CrashAtEachStep(func() pool.Trial {
			return pool.Trial{
				What:   "create, on its " + role,
				Victim: victim,
				Alone:  role == leftAlone,
				Request: func(ctx context.Context) error {
					_, err := via.API.CreateVolume(ctx, pool.Replica3("new"))
					return err
				},
				DoneBefore: refusedWith(http.StatusBadRequest, "volume already exists"),
				Finished:   volumeIs(other, "new", func(api.Volume) bool { return true }),
				Check: func() {
					for _, device := range devices(t, other) {
						require.Equal(t, 2*idle, device.UsedSize)
					}
					// A brick starts only on a sound file system.
					other.Start("new")
					victim.AwaitBrickOnline("new")
					p.requireCopies()
					other.Stop("new")
					other.Delete("new")
				},
			}
		})
		requireSteps(t, steps, "committed", "made a draft", "ran a program", "renamed the image")
	}
}

func TestADeleteOutlastsACrashAtEachStep(t *testing.T) {
	p := newCrashPool(t, 3, pool.Replica3(""))
	victim, other := followers(p.Pool)
	idle := devices(t, other)
	for role, via := range map[string]*pool.Peer{"receiver": victim, leftAlone: victim, "owner": other} {
		steps := p.CrashAtEachStep(func() pool.Trial {
			// Once started, its bricks are mounted.
			other.CreateStarted(pool.Replica3("old"))
			other.Stop("old")
			return pool.Trial{
				What:       "delete, on its " + role,
				Victim:     victim,
				Alone:      role == leftAlone,
				Request:    func(ctx context.Context) error { return via.API.DeleteVolume(ctx, "old") },
				DoneBefore: refusedWith(http.StatusNotFound, "volume not found"),
				Finished:   func(ctx context.Context) error { return released(ctx, other) },
				Check: func() {
					require.Equal(t, idle, devices(t, other))
					p.requireCopies()
				},
			}
		})
		requireSteps(t, steps, "committed", "unmounted", "unlinked the image")
	}
}

func expansion(via *pool.Peer, request api.VolumeExpandRequest) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := via.API.ExpandVolume(ctx, keptVolume, request)
		return err
	}
}

func TestGrowingBricksOutlastsACrashAtEachStep(t *testing.T) {
	const increase = 32 * pool.MiB
	p := newCrashPool(t, 3, api.VolumeCreateRequest{Size: xfsSize, Replica: 3})
	victim, other := followers(p.Pool)
	for role, via := range map[string]*pool.Peer{"receiver": victim, leftAlone: victim, "owner": other} {
		steps := p.CrashAtEachStep(func() pool.Trial {
			before := other.Volume(keptVolume)
			brick := victim.BrickIn(before)
			size := mountSize(t, victim.Node, brick.Path)
			for _, peer := range p.Peers {
				// Otherwise each trial would wait for the kernel to write back the last one's growth.
				peer.Run("xfs_io", "-x", "-c", "freeze", "-c", "thaw", peer.BrickIn(before).Path)
			}
			return pool.Trial{
				What:     "growth, on its " + role,
				Victim:   victim,
				Alone:    role == leftAlone,
				Request:  expansion(via, api.VolumeExpandRequest{Capacity: before.Capacity + increase}),
				Finished: volumeIs(other, keptVolume, func(v api.Volume) bool { return v.Capacity == before.Capacity+increase }),
				Check: func() {
					p.requireCopies()
					require.Equal(t, brick.Claim+increase, victim.BrickIn(other.Volume(keptVolume)).Claim)
					require.Greater(t, mountSize(t, victim.Node, brick.Path), size)
				},
			}
		})
		requireSteps(t, steps, "committed", "lengthened the image")
	}
}

// Each trial has a new volume, because every brick adds to an expansion's steps.
func TestAddingASubvolumeOutlastsACrashAtEachStep(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, Client: true, Crashable: true})
	victim, other := followers(p)
	var steps string
	for role, c := range map[string]struct{ via, owner *pool.Peer }{"receiver": {victim, other}, leftAlone: {victim, other}, "owner": {other, victim}} {
		steps += p.CrashAtEachStep(func() pool.Trial {
			place := []string{c.owner.ID.String()}
			other.CreateStarted(api.VolumeCreateRequest{Name: keptVolume, Size: pool.VolumeSize, LimitPeers: place})
			old := p.Client.Mount(other, keptVolume)
			files := old.Write(1, 4)
			return pool.Trial{
				What:     "a new subvolume, on its " + role,
				Victim:   victim,
				Alone:    role == leftAlone,
				Request:  expansion(c.via, api.VolumeExpandRequest{Distribute: 2, LimitPeers: place}),
				Finished: volumeIs(other, keptVolume, func(v api.Volume) bool { return len(v.Subvols) == 2 }),
				Check: func() {
					require.EqualValues(t, 2*pool.VolumeSize, other.Volume(keptVolume).Capacity)
					old.Unmount()
					fresh := p.Client.Mount(other, keptVolume)
					fresh.RequireFiles(files.With(fresh.Write(2, 2)))
					fresh.Unmount()
					other.Stop(keptVolume)
					other.Delete(keptVolume)
				},
			}
		})
	}
	requireSteps(t, steps, "committed", "renamed the image", "mounted", "attached a brick")
}
