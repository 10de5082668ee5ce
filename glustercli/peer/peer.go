// Package peer is "glustercli peer": the pool's hosts.
package peer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/drain"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
)

// Command returns "glustercli peer".
func Command(build cli.Builder) *cobra.Command {
	return cli.Group("peer", "Manage the pool's hosts; PEER is an id, a host name or an address",
		tokenCommand(build), addCommand(build), listCommand(build, "list"), listCommand(build, "status"), editCommand(build),
		removeCommand(build), okToStopCommand(build), maintenanceCommand(build), drainCommand(build))
}

func addCommand(build cli.Builder) *cobra.Command {
	var zone string
	cmd := build.Command("add HOST[:PORT]", "Add a host whose daemon runs alone and has the same secret", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			peer, err := env.Client.AddPeer(ctx, api.PeerAddRequest{Addresses: args, Zone: zone})
			if err != nil {
				return fmt.Errorf("add peer %s: %w", args[0], err)
			}
			return env.Console.Done(peer, "Added peer %s at %s, with id %s.", peer.Name, peerlist.Address(peer), peer.ID)
		})
	cmd.Flags().StringVar(&zone, "zone", "", "the peer's failure domain (default a zone of its own)")
	return cmd
}

func listCommand(build cli.Builder, use string) *cobra.Command {
	var filter client.Filter
	cmd := build.Command(use, "List the peers and whether they are online", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			peers, err := env.Client.Peers(ctx, filter)
			if err != nil {
				return fmt.Errorf("list the peers: %w", err)
			}
			return env.Console.Show(peers, func(p *output.Printer) { printPeers(p, peers...) })
		})
	cliflag.AddFilter(cmd, &filter)
	return cmd
}

func printPeers(p *output.Printer, peers ...api.Peer) {
	t := output.Table{{"NAME", "STATE", "ADDRESS", "ZONE", "VERSION", "ID", "METADATA"}}
	for _, peer := range peers {
		zone := peer.Metadata[api.MetadataZone]
		if zone == peer.ID.String() {
			zone = ""
		}
		state := phrase.StateWithModes(phrase.OnlineOffline(peer.Online), peer.Maintenance, peer.Draining)
		t.Add(peer.Name, state, peerlist.Address(peer), zone, peer.Version, peer.ID.String(),
			strings.Join(phrase.Pairs(peer.Metadata), ","))
	}
	p.Table(t)
}

func editCommand(build cli.Builder) *cobra.Command {
	var req api.PeerEditRequest
	cmd := build.Command("edit PEER", "Change a peer's zone or metadata", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			if req.Zone == "" && len(req.Metadata) == 0 {
				return errors.New("nothing to change: pass --zone or --metadata")
			}
			peer, err := peerlist.FetchOne(ctx, env.Client, args[0])
			if err != nil {
				return err
			}
			if peer, err = env.Client.EditPeer(ctx, peer.ID, req); err != nil {
				return fmt.Errorf("edit peer %s: %w", args[0], err)
			}
			return env.Console.Show(peer, func(p *output.Printer) { printPeers(p, peer) })
		})
	cmd.Flags().StringVar(&req.Zone, "zone", "", "the peer's failure domain")
	cmd.Flags().StringToStringVar(&req.Metadata, "metadata", nil, "`KEY=VALUE,...` to merge into the peer's metadata")
	return cmd
}

func removeCommand(build cli.Builder) *cobra.Command {
	var force bool
	cmd := build.Command("remove PEER", "Take a peer out of the pool", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			peer, err := peerlist.FetchOne(ctx, env.Client, args[0])
			if err != nil {
				return err
			}
			remove := env.Client.RemovePeer
			if force {
				question := fmt.Sprintf("Give up peer %s (%s, %s) for good, with any bricks on it?",
					peer.Name, peerlist.Address(peer), phrase.OnlineOffline(peer.Online))
				if err := env.Console.Confirm(question); err != nil {
					return err
				}
				remove = env.Client.ForceRemovePeer
			} else if err := env.Console.ConfirmInPerson(fmt.Sprintf("Take peer %s out of the pool?", peer.Name)); err != nil {
				return err
			}
			if err := remove(ctx, peer.ID); err != nil {
				return fmt.Errorf("remove peer %s: %w", peer.Name, err)
			}
			return env.Console.Done(peer, "Removed peer %s.", peer.Name)
		})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "give up a dead peer, bricks and all; asks first")
	return cmd
}

func okToStopCommand(build cli.Builder) *cobra.Command {
	return build.Command("ok-to-stop PEER", "Succeed only if the store and every volume can do without a peer", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			peer, err := peerlist.FetchOne(ctx, env.Client, args[0])
			if err != nil {
				return err
			}
			stale := false
			answer, err := env.Client.OKToStop(client.OnStale(ctx, func() { stale = true }), peer.ID)
			if err != nil {
				return fmt.Errorf("ask about peer %s: %w", peer.Name, err)
			}
			if stale && answer.OK {
				answer = api.OKToStop{Reasons: []string{"the peer that answered has no quorum, so it cannot know"}}
			}
			err = env.Console.Show(answer, func(p *output.Printer) {
				p.Line("OK to stop %s: %s", peer.Name, phrase.YesNo(answer.OK))
				p.List("Reasons", answer.Reasons)
			})
			if err == nil && !answer.OK {
				return fmt.Errorf("peer %s must not be stopped now", peer.Name)
			}
			return err
		})
}

func drainCommand(build cli.Builder) *cobra.Command {
	var flags drain.Flags
	return flags.Register(build.Command("drain PEER", "Move a peer's bricks and its vote to other peers", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			peer, err := peerlist.FetchOne(ctx, env.Client, args[0])
			if err != nil {
				return err
			}
			if err := drain.Run(ctx, env, flags, peer, ""); err != nil {
				return fmt.Errorf("drain peer %s: %w", peer.Name, err)
			}
			return nil
		}))
}
