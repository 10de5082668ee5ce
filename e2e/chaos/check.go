package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-cmp/cmp"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// checkHealth requires that every peer has quorum, and that ok holds for every
// volume as that peer shows it. It returns the volumes.
func checkHealth(ctx context.Context, p *pool.Pool, ok func(api.Volume) bool) (volumes []api.Volume, err error) {
	for _, peer := range p.Peers {
		var errs []error
		fresh := client.OnStale(ctx, func() { errs = append(errs, fmt.Errorf("the answer of %s is stale", peer.Name())) })
		if volumes, err = peer.API.Volumes(fresh, client.Filter{}); err != nil {
			return nil, err
		}
		for _, v := range volumes {
			if !ok(v) {
				errs = append(errs, fmt.Errorf("%s says that the %s volume %s is %+v", peer.Name(), v.State, v.Name, v.Health))
			}
		}
		if len(errs) > 0 {
			return nil, errors.Join(errs...)
		}
	}
	return volumes, nil
}

// recovered holds for a volume that has done all that it can with no command.
// Heals need running bricks, so one that is not started may still be Healing.
func recovered(v api.Volume) bool {
	if v.State != api.VolumeStarted {
		return v.Health.Status == api.HealthHealthy || v.Health.Status == api.HealthHealing
	}
	return settled(v)
}

func settled(v api.Volume) bool {
	return v.Health.Status == api.HealthHealthy && len(v.Health.Reasons) == 0
}

// checkReplicas compares the files on the bricks of each subvolume of a started
// volume. Arbiters and fragments are compared by their names alone.
func checkReplicas(ctx context.Context, p *pool.Pool, volume api.Volume) error {
	var errs []error
	for _, subvol := range volume.Subvols {
		var first pool.Files
		for i, brick := range subvol.Bricks {
			owner := ownerOf(p, brick.PeerID)
			files, err := owner.Checksums(ctx, brick.Path)
			if err != nil {
				return err
			}
			if i == 0 {
				first = files
			}
			namesOnly := brick.Type == api.BrickArbiter || subvol.Type == api.SubvolDisperse
			if diff := cmp.Diff(first, files, cmp.Comparer(func(a, b string) bool { return namesOnly || a == b })); diff != "" {
				errs = append(errs, fmt.Errorf("the brick of %s on %s (+) differs from the first (-):\n%s", subvol.Name, owner.Name(), diff))
			}
		}
	}
	return errors.Join(errs...)
}

// checkFiles reads files back through a new mount, which has none in its cache.
func checkFiles(ctx context.Context, p *pool.Pool, volume string, files pool.Files) error {
	mount := p.Client.Mount(p.Peers[0], volume)
	if err := mount.TryFiles(ctx, files); err != nil {
		// A read that hangs keeps the mount busy, so it is left to go with its host.
		return fmt.Errorf("the files that were synced to %s: %w", volume, err)
	}
	mount.Unmount()
	return nil
}

// checkOwnVerdict requires that the pool's own check finds nothing either.
func checkOwnVerdict(ctx context.Context, p *pool.Pool) error {
	verdict, err := p.Peers[0].API.Check(ctx)
	if err == nil && !verdict.OK {
		return fmt.Errorf("the pool's own check finds %+v", verdict.Problems)
	}
	return err
}
