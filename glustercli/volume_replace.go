package glustercli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
)

func (a *app) volumeReplaceBrick() *cobra.Command {
	var req api.ReplaceBrickRequest
	cmd := a.command("replace-brick VOLUME PEER[:PATH]", "Give a brick's place to a new one, which is healed from the others", 2, 2,
		func(ctx context.Context, args []string) error {
			v, err := a.client.Volume(ctx, args[0])
			if err != nil {
				return fmt.Errorf("replace a brick of volume %s: %w", args[0], err)
			}
			peers, err := a.roster(ctx)
			if err != nil {
				return err
			}
			source, err := brickNamed(v, args[1], peers)
			if err != nil {
				return err
			}
			req.SrcPeerID, req.SrcBrickPath = source.PeerID.String(), source.Path
			if req.LimitPeers, err = peers.ids(req.LimitPeers); err != nil {
				return fmt.Errorf("--limit-peers: %w", err)
			}
			if req.ExcludePeers, err = peers.ids(req.ExcludePeers); err != nil {
				return fmt.Errorf("--exclude-peers: %w", err)
			}
			if req.Force {
				if err := a.confirm(fmt.Sprintf("Give up any data of volume %s that only the replaced bricks hold?", v.Name)); err != nil {
					return err
				}
			}
			if v, err = a.client.ReplaceBrick(ctx, v.Name, req); err != nil {
				return fmt.Errorf("replace a brick of volume %s: %w", args[0], err)
			}
			return a.show(v, func(p *printer) {
				did := "Replaced"
				if slices.ContainsFunc(v.Subvols, func(sv api.Subvol) bool { return slices.Contains(sv.PostponedBricks, source.ID) }) {
					did = "Postponed replacing"
				}
				p.line("%s the brick of volume %s on %s. The volume is %s.", did, v.Name, peers.name(source.PeerID, source.Host), v.Health.Status)
				printReasons(p, v.Health)
			})
		})
	flags := cmd.Flags()
	flags.StringSliceVar(&req.LimitPeers, "limit-peers", nil, "put the new brick only on these `PEERS`")
	flags.StringSliceVar(&req.ExcludePeers, "exclude-peers", nil, "keep the new brick off these `PEERS`")
	flags.StringSliceVar(&req.LimitZones, "limit-zones", nil, "put the new brick only in these `ZONES`")
	flags.StringSliceVar(&req.ExcludeZones, "exclude-zones", nil, "keep the new brick out of these `ZONES`")
	flags.BoolVarP(&req.Force, "force", "f", false, "go ahead although data may be lost; asks first")
	return cmd
}

// brickNamed finds a volume's brick by its peer, which may have left the pool,
// and by its path if the peer has several. One that is being replaced counts if
// no other fits.
func brickNamed(v api.Volume, name string, peers roster) (api.Brick, error) {
	owner, dir, hasDir := strings.Cut(name, ":/")
	if hasDir {
		dir = "/" + dir
	}
	peer, unknown := peers.find(owner)
	other := func(b api.Brick) bool {
		owned := strings.EqualFold(b.PeerID.String(), owner) || (unknown == nil && b.PeerID == peer.ID) || (unknown != nil && sameHost(b.Host, owner))
		return !owned || (dir != "" && dir != b.Path)
	}
	var found, replaced []api.Brick
	for _, subvol := range v.Subvols {
		found, replaced = append(found, subvol.Bricks...), append(replaced, subvol.ReplacedBricks...)
	}
	if found = slices.DeleteFunc(found, other); len(found) == 0 {
		found = slices.DeleteFunc(replaced, other)
	}
	if len(found) != 1 {
		return api.Brick{}, fmt.Errorf("%q names %d bricks of volume %s; give PEER:PATH as 'glustercli volume info %[3]s' shows it", name, len(found), v.Name)
	}
	return found[0], nil
}
