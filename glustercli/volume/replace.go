package volume

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/health"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
)

func replaceBrickCommand(build cli.Builder) *cobra.Command {
	var (
		req    api.ReplaceBrickRequest
		checks = pflag.NewFlagSet("explicit", pflag.ContinueOnError)
	)
	lifted := brickCheckFlags(checks)
	cmd := build.Command("replace-brick VOLUME PEER[:PATH] [PEER:NEWPATH]",
		"Give a brick's place to a new one, which is healed from the others", 2, cli.Unlimited,
		func(ctx context.Context, env cli.Env, args []string) error {
			v, err := env.Client.Volume(ctx, args[0])
			if err != nil {
				return fmt.Errorf("replace a brick of volume %s: %w", args[0], err)
			}
			peers, err := peerlist.Fetch(ctx, env.Client)
			if err != nil {
				return err
			}
			source, err := nameReplacements(&req, v, args[1:], peers)
			if err != nil {
				return err
			}
			if req.DstBrickPath != "" {
				req.Flags = map[string]bool{}
				checks.VisitAll(func(f *pflag.Flag) {
					if *lifted[f.Name] {
						req.Flags[f.Name] = true
					}
				})
			} else if err := refuseChanged(checks, "a new brick given as PEER:PATH"); err != nil {
				return err
			}
			if req.LimitPeers, err = peers.IDs(req.LimitPeers); err != nil {
				return fmt.Errorf("--limit-peers: %w", err)
			}
			if req.ExcludePeers, err = peers.IDs(req.ExcludePeers); err != nil {
				return fmt.Errorf("--exclude-peers: %w", err)
			}
			if req.Force {
				if err := env.Console.Confirm(fmt.Sprintf("Give up any data of volume %s that only the replaced bricks hold?", v.Name)); err != nil {
					return err
				}
			}
			if v, err = env.Client.ReplaceBrick(ctx, v.Name, req); err != nil {
				return fmt.Errorf("replace a brick of volume %s: %w", args[0], err)
			}
			return env.Console.Show(v, func(p *output.Printer) {
				did := "Replaced"
				if slices.ContainsFunc(v.Subvols, func(sv api.Subvol) bool { return slices.Contains(sv.PostponedBricks, source.ID) }) {
					did = "Postponed replacing"
				}
				p.Line("%s the brick of volume %s on %s. The volume is %s.", did, v.Name, peers.Name(source.PeerID, source.Host), v.Health.Status)
				health.PrintReasons(p, v.Health)
			})
		})
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, stock := cutCommit(args)
		if stock && len(args) > 2 {
			*lifted[api.FlagCreateBrickDir], *lifted[api.FlagAllowMountAsBrick] = true, true
		}
		return run(cmd, args)
	}
	cmd.Long = `Give a brick's place to a new one, which is healed from the others.

Name a blank directory for the new brick, or have the pool make one on a device.
After a disk was changed, the directory may be the old brick's own. If several
bricks of a subvolume are gone, give a pair of old and new for each.

Stock's "commit force" means --create-brick-dir --allow-mount-as-brick. Unlike
--force, it gives up no data.`
	cmd.Example = `  glustercli volume replace-brick data node3
  glustercli volume replace-brick data node3:/bricks/data node3:/bricks/data
  glustercli volume replace-brick data node3:/bricks/data node4:/bricks/data commit force`
	flags := cmd.Flags()
	flags.AddFlagSet(checks)
	flags.StringSliceVar(&req.LimitPeers, "limit-peers", nil, "put the new brick only on these `PEERS`")
	flags.StringSliceVar(&req.ExcludePeers, "exclude-peers", nil, "keep the new brick off these `PEERS`")
	flags.StringSliceVar(&req.LimitZones, "limit-zones", nil, "put the new brick only in these `ZONES`")
	flags.StringSliceVar(&req.ExcludeZones, "exclude-zones", nil, "keep the new brick out of these `ZONES`")
	flags.BoolVarP(&req.Force, "force", "f", false, "go ahead although data may be lost; asks first")
	return cmd
}

// cutCommit takes "commit force" off a command line. Stock GlusterFS requires
// those words of every replacement, so they are no consent to a loss of data.
func cutCommit(args []string) (_ []string, found bool) {
	for _, ending := range [][]string{{"commit", "force"}, {"commit"}} {
		if n := len(args) - len(ending); n >= 2 && slices.Equal(args[n:], ending) {
			return args[:n], true
		}
	}
	return args, false
}

// nameReplacements reads one old brick, or pairs of old and new, into a request.
// It returns the first old one.
func nameReplacements(req *api.ReplaceBrickRequest, v api.Volume, words []string, peers peerlist.List) (first api.Brick, _ error) {
	if len(words) > 1 && len(words)%2 != 0 {
		return first, fmt.Errorf("unexpected argument %q: give the old brick, or pairs of an old brick and a new directory", words[len(words)-1])
	}
	for pair := range slices.Chunk(words, 2) {
		old, err := brickNamed(v, pair[0], peers)
		if err != nil {
			return first, err
		}
		named, err := peerlist.ParseBricks(pair[1:], peers)
		if err != nil {
			return first, err
		}
		to := append(named, api.BrickRequest{})[0]
		if req.SrcPeerID != "" {
			req.Also = append(req.Also, api.BrickReplacement{
				SrcPeerID: old.PeerID.String(), SrcBrickPath: old.Path, DstPeerID: to.PeerID, DstBrickPath: to.Path,
			})
			continue
		}
		first, req.SrcPeerID, req.SrcBrickPath, req.DstPeerID, req.DstBrickPath = old, old.PeerID.String(), old.Path, to.PeerID, to.Path
	}
	return first, nil
}

// brickNamed finds a volume's brick by its peer, which may have left the pool,
// and by its path if the peer has several. One that is being replaced counts if
// no other fits.
func brickNamed(v api.Volume, name string, peers peerlist.List) (api.Brick, error) {
	owner, dir, hasDir := strings.Cut(name, ":/")
	if hasDir {
		dir = path.Clean("/" + dir)
	}
	peer, unknown := peers.Find(owner)
	other := func(b api.Brick) bool {
		owned := strings.EqualFold(b.PeerID.String(), owner) ||
			(unknown == nil && b.PeerID == peer.ID) ||
			(unknown != nil && peerlist.SameHost(b.Host, owner))
		// A machine that was installed anew is another peer, at the old one's address.
		if _, present := peers.ByID(b.PeerID); !present && unknown == nil && peerlist.AnswersTo(peer, b.Host) {
			owned = true
		}
		return !owned || (dir != "" && dir != b.Path)
	}
	var found, replaced []api.Brick
	for _, subvol := range v.Subvols {
		found, replaced = append(found, subvol.Bricks...), append(replaced, subvol.ReplacedBricks...)
	}
	found = slices.DeleteFunc(found, other)
	if len(found) == 0 {
		found = slices.DeleteFunc(replaced, other)
	}
	if len(found) != 1 {
		return api.Brick{}, fmt.Errorf("%q names %d bricks of volume %s; give PEER:PATH as 'glustercli volume info %[3]s' shows it",
			name, len(found), v.Name)
	}
	return found[0], nil
}
