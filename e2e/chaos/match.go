package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/chaos/files"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// checkBricksMatch requires that the bricks of each subvolume of a started volume
// have the same names, ids, link counts, owners, modes, attributes and contents.
func checkBricksMatch(ctx context.Context, p *pool.Pool, volume api.Volume) error {
	var errs []error
	for _, subvol := range volume.Subvols {
		var first files.Listing
		for i, brick := range subvol.Bricks {
			owner := ownerOf(p, brick.PeerID)
			found, err := walk(ctx, owner.Node, brick.Path)
			if err != nil {
				return err
			}
			if i == 0 {
				first = found
			} else if err := files.Compare(first, found, roleOf(subvol, brick)); err != nil {
				errs = append(errs, fmt.Errorf("the brick of %s on %s differs from the first:\n%w", subvol.Name, owner.Name(), err))
			}
		}
	}
	// A mount would heal what differs, and so spoil the evidence.
	if len(errs) > 0 || volume.Subvols[0].Type != api.SubvolDisperse {
		return errors.Join(errs...)
	}
	return checkFragments(ctx, p, volume)
}

func roleOf(subvol api.Subvol, brick api.Brick) files.Role {
	switch {
	case subvol.Type == api.SubvolDisperse:
		return files.Fragment
	case brick.Type == api.BrickArbiter:
		return files.Arbiter
	}
	return files.Copy
}

// checkFragments requires that a dispersed volume reads the same whichever brick
// of each subvolume is left out.
func checkFragments(ctx context.Context, p *pool.Pool, volume api.Volume) error {
	var slots []string
	for i := range volume.Subvols[0].Bricks {
		slots = append(slots, strconv.Itoa(i))
	}
	var first files.Listing
	for i := range slots {
		mask := strings.Join(slices.Delete(slices.Clone(slots), i, i+1), ":")
		found, err := walkVolume(ctx, p, volume.Name, "xlator-option=*-disperse-*.ec-read-mask="+mask)
		if err != nil {
			return err
		}
		if i == 0 {
			first = found
		} else if err := files.Compare(first, found, files.Copy); err != nil {
			return fmt.Errorf("%s reads otherwise without brick %d than without the first:\n%w", volume.Name, i, err)
		}
	}
	return nil
}

// walkVolume reads a volume through a new mount.
func walkVolume(ctx context.Context, p *pool.Pool, volume, options string) (files.Listing, error) {
	made, err := p.Client.Try(ctx, "mktemp", "-d", "/mnt/"+volume+"-check-XXXX")
	if err != nil {
		return nil, err
	}
	dir := strings.TrimSpace(made.Stdout)
	if _, err := p.Client.Try(ctx, "mount", "-t", "glusterfs", "-o", options, p.Peers[0].Name()+":/"+volume, dir); err != nil {
		return nil, err
	}
	found, err := walk(ctx, p.Client, dir)
	if err != nil {
		// A read that hangs keeps the mount busy, so it is left to go with its host.
		return nil, err
	}
	_, err = p.Client.Try(ctx, "umount", dir)
	return found, err
}

func walk(ctx context.Context, n *pool.Node, dir string) (found files.Listing, err error) {
	result, err := n.Try(ctx, files.AgentName, "walk", dir)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(result.Stdout), &found)
	return found, err
}
