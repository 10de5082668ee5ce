package glustercli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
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
			for _, list := range [][]string{req.LimitPeers, req.ExcludePeers} {
				for i, name := range list {
					peer, err := peers.find(name)
					if err != nil {
						return err
					}
					list[i] = peer.ID.String()
				}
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
				p.line("Replaced the brick of volume %s on %s. The volume is %s.", v.Name, peers.name(source.PeerID, source.Host), v.Health.Status)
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
// and by its path if the peer has several.
func brickNamed(v api.Volume, name string, peers roster) (api.Brick, error) {
	owner, dir, hasDir := strings.Cut(name, ":/")
	if hasDir {
		dir = "/" + dir
	}
	peer, unknown := peers.find(owner)
	var found []api.Brick
	for _, subvol := range v.Subvols {
		for _, b := range subvol.Bricks {
			owned := strings.EqualFold(b.PeerID.String(), owner) || (unknown == nil && b.PeerID == peer.ID) || (unknown != nil && sameHost(b.Host, owner))
			if owned && (dir == "" || dir == b.Path) {
				found = append(found, b)
			}
		}
	}
	if len(found) != 1 {
		return api.Brick{}, fmt.Errorf("%q names %d bricks of volume %s; give PEER:PATH as 'glustercli volume info %[3]s' shows it", name, len(found), v.Name)
	}
	return found[0], nil
}

func (a *app) peerMaintenance() *cobra.Command {
	return a.command("maintenance on|off PEER", "Keep new bricks off a peer and repair away from it, or end that", 2, 2,
		func(ctx context.Context, args []string) error {
			on, known := spell.Bool(args[0])
			name := args[1]
			if !known {
				on, known = spell.Bool(args[1])
				name = args[0]
			}
			if !known {
				return errors.New(`say "on" or "off", as in 'glustercli peer maintenance on PEER'`)
			}
			setting := "off"
			if on {
				setting = "on"
			}
			peer, err := a.findPeer(ctx, name)
			if err != nil {
				return err
			}
			if peer, err = a.client.SetMaintenance(ctx, peer.ID, on); err != nil {
				return fmt.Errorf("turn maintenance %s for peer %s: %w", setting, name, err)
			}
			return a.done(peer, "Maintenance is %s for peer %s.", setting, peer.Name)
		})
}

// drainFlags choose what a drain command does.
type drainFlags struct {
	status, cancel bool
	waitFlags
}

func (f *drainFlags) declare(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.status, "status", false, "only show how far the drain has come")
	cmd.Flags().BoolVar(&f.cancel, "cancel", false, "end the drain and allow new bricks again; moved bricks stay moved")
	f.waitFlags.declare(cmd, "the drain is done")
	cmd.MarkFlagsMutuallyExclusive("status", "cancel")
	cmd.MarkFlagsMutuallyExclusive("wait", "cancel")
	return cmd
}

func (a *app) peerDrain() *cobra.Command {
	var flags drainFlags
	return flags.declare(a.command("drain PEER", "Move a peer's bricks and its vote to other peers", 1, 1,
		func(ctx context.Context, args []string) error {
			peer, err := a.findPeer(ctx, args[0])
			if err != nil {
				return err
			}
			if err := a.drain(ctx, flags, peer, ""); err != nil {
				return fmt.Errorf("drain peer %s: %w", peer.Name, err)
			}
			return nil
		}))
}

func (a *app) deviceDrain() *cobra.Command {
	var flags drainFlags
	return flags.declare(a.deviceAction("drain", "Move a device's bricks to other devices",
		func(ctx context.Context, peer api.Peer, device string) error {
			return a.drain(ctx, flags, peer, device)
		}))
}

func (a *app) drain(ctx context.Context, flags drainFlags, peer api.Peer, device string) error {
	call := a.client.StartDrain
	if flags.status {
		call = a.client.Drain
	} else if flags.cancel {
		call = a.client.CancelDrain
	}
	drain, err := call(ctx, peer.ID, device)
	if err == nil && flags.wait {
		drain, err = a.awaitDrain(ctx, peer, device, flags.within)
	}
	if err != nil {
		return err
	}
	return a.show(drain, func(p *printer) {
		p.line("Drain of %s: %s; %s.", strings.TrimSuffix(peer.Name+":"+device, ":"), drain.State, drain.Message)
		var left []string
		for _, b := range drain.Bricks {
			if drain.State != api.DrainIdle {
				left = append(left, b.Volume+": "+b.Message)
			}
		}
		p.list("Bricks", left)
	})
}

func (a *app) awaitDrain(ctx context.Context, peer api.Peer, device string, within time.Duration) (d api.Drain, err error) {
	err = a.poll(ctx, within, func(ctx context.Context) (ended bool, state string, err error) {
		d, err = a.client.Drain(ctx, peer.ID, device)
		state = fmt.Sprintf("%s (%s)", d.State, d.Message)
		if i := slices.IndexFunc(d.Bricks, func(b api.DrainBrick) bool { return b.State == api.DrainBlocked }); i >= 0 {
			state += fmt.Sprintf("; %s: %s", d.Bricks[i].Volume, d.Bricks[i].Message)
		}
		return d.State == api.DrainDone || d.State == api.DrainIdle, state, err
	})
	if err == nil && d.State != api.DrainDone {
		err = errors.New("no drain is under way: it was cancelled, or never begun")
	}
	return d, err
}

// withDuties adds to a state what an operator has asked of a peer or a device.
func withDuties(state string, maintenance, draining bool) string {
	if maintenance {
		state += ",maintenance"
	}
	if draining {
		state += ",draining"
	}
	return state
}
