package e2e

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// In a pool of three the new brick goes to the old one's peer. The receiver
// holds a survivor, and the leader another, and drives the rebuild.
func TestAReplacementOutlastsACrashAtEachStep(t *testing.T) {
	t.Parallel()
	for role, steps := range map[string][]string{
		"receiver": {"committed"},
		"leader":   {"committed"},
		"owner":    {"renamed the image", "attached a brick", "unlinked the image"},
	} {
		t.Run(role, func(t *testing.T) {
			p := newCrashPool(t, 3, pool.Replica3(""))
			idle := devices(t, p.Peers[0])
			requireSteps(t, p.CrashAtEachStep(func() pool.Trial {
				receiver, owner := followers(p.Pool)
				old := owner.BrickIn(receiver.Volume(keptVolume))
				replaced := volumeIs(receiver, keptVolume, func(v api.Volume) bool {
					return !slices.ContainsFunc(pool.Bricks(v), func(b api.Brick) bool { return b.ID == old.ID })
				})
				return pool.Trial{
					What:   "a replacement",
					Victim: map[string]*pool.Peer{"receiver": receiver, "leader": p.Leader(), "owner": owner}[role],
					Request: func(ctx context.Context) error {
						_, err := receiver.API.ReplaceBrick(ctx, keptVolume, replacementOf(old))
						return err
					},
					DoneBefore: refusedWith(http.StatusBadRequest, "replaced already"),
					Finished:   func(ctx context.Context) error { return errors.Join(replaced(ctx), released(ctx, receiver)) },
					Check: func() {
						// The new brick is read before any mount could heal it.
						owner.RequireFiles(owner.BrickIn(receiver.Volume(keptVolume)).Path, p.files)
						require.Equal(t, idle, devices(t, receiver))
						p.mount.AwaitBricks(3)
						p.requireCopies()
					},
				}
			}), steps...)
		})
	}
}

// The old brick's removal and the new one's take are at one path, on one peer.
func TestAnInPlaceReplacementOutlastsACrashAtEachStep(t *testing.T) {
	const disk, dir = "/mnt/disk", "/mnt/disk/brick"
	p := &crashPool{Pool: newPool(t, pool.Spec{Peers: 3, Client: true, Crashable: true}), t: t}
	for _, peer := range p.Peers {
		mountBlankDisk(peer, disk, "1G")
	}
	p.Peers[0].CreateStarted(replicaOf(keptVolume, dir, p.Peers, api.FlagCreateBrickDir))
	p.mount = p.Client.Mount(p.Peers[0], keptVolume)
	p.mount.AwaitBricks(3)
	p.write()
	requireSteps(t, p.CrashAtEachStep(func() pool.Trial {
		receiver, owner := followers(p.Pool)
		old := owner.BrickIn(receiver.Volume(keptVolume))
		owner.Run("umount", "--lazy", disk)
		mountBlankDisk(owner, disk, "1G")
		request := replacementOf(old)
		request.DstPeerID, request.DstBrickPath = request.SrcPeerID, dir
		return pool.Trial{
			What: "a replacement in place", Victim: owner,
			Request: func(ctx context.Context) error {
				_, err := receiver.API.ReplaceBrick(ctx, keptVolume, request)
				return err
			},
			DoneBefore: refusedWith(http.StatusBadRequest, "is or was a brick"),
			Finished:   volumeIs(receiver, keptVolume, func(v api.Volume) bool { return owner.BrickIn(v).ID != old.ID }),
			Check: func() {
				owner.RequireFiles(dir, p.files)
				p.mount.AwaitBricks(3)
				p.requireCopies()
			},
		}
	}), "claimed a directory", "committed")
}
