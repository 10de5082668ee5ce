// Package device is "glustercli device": the storage that bricks are made from.
package device

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/drain"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// Command returns "glustercli device".
func Command(build cli.Builder) *cobra.Command {
	return cli.Group("device", "Manage the storage that bricks are made from",
		addCommand(build), listCommand(build, "list"), listCommand(build, "info"),
		stateCommand(build, "enable", "Allow new bricks on a device", api.DeviceEnabled),
		stateCommand(build, "disable", "Keep new bricks off a device; those on it go on working", api.DeviceDisabled),
		resizeCommand(build), removeCommand(build), drainCommand(build))
}

func devicePath(arg string) (string, error) {
	if !path.IsAbs(arg) {
		return "", fmt.Errorf("device %q must be an absolute path on the peer, such as /dev/vdb or /srv/bricks", arg)
	}
	return path.Clean(arg), nil
}

// action is the work of a command on one device of one peer.
type action func(ctx context.Context, env cli.Env, peer api.Peer, device string) error

// deviceAction returns a command that acts on one device of one peer.
func deviceAction(build cli.Builder, verb, short string, do action) *cobra.Command {
	return build.Command(verb+" PEER DEVICE", short, 2, 2, func(ctx context.Context, env cli.Env, args []string) error {
		device, err := devicePath(args[1])
		if err != nil {
			return err
		}
		peer, err := peerlist.FetchOne(ctx, env.Client, args[0])
		if err != nil {
			return err
		}
		if err := do(ctx, env, peer, device); err != nil {
			return fmt.Errorf("%s device %s of %s: %w", verb, device, peer.Name, err)
		}
		return nil
	})
}

func stateCommand(build cli.Builder, verb, short string, state api.DeviceState) *cobra.Command {
	return deviceAction(build, verb, short, func(ctx context.Context, env cli.Env, peer api.Peer, device string) error {
		// The change has an empty answer, and a read after it could fail a
		// command that has done its work.
		record, err := env.Client.Device(ctx, peer.ID, device)
		if err != nil {
			return err
		}
		if err := env.Client.SetDeviceState(ctx, peer.ID, device, state); err != nil {
			return err
		}
		record.State = state
		return env.Console.Done(record, "Device %s of %s is %s.", device, peer.Name, state)
	})
}

func removeCommand(build cli.Builder) *cobra.Command {
	var force bool
	cmd := deviceAction(build, "remove", "Drop a device that holds no bricks",
		func(ctx context.Context, env cli.Env, peer api.Peer, device string) error {
			record, err := env.Client.Device(ctx, peer.ID, device)
			if err != nil {
				return err
			}
			remove := env.Client.RemoveDevice
			if force {
				if err := env.Console.Confirm(fmt.Sprintf("Give up device %s of %s for good, with any bricks on it?", device, peer.Name)); err != nil {
					return err
				}
				remove = env.Client.ForceRemoveDevice
			}
			if err := remove(ctx, peer.ID, device); err != nil {
				return err
			}
			return env.Console.Done(record, "Removed device %s of %s.", device, peer.Name)
		})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "give up a dead disk, bricks and all; asks first")
	return cmd
}

func listCommand(build cli.Builder, verb string) *cobra.Command {
	return build.Command(verb+" [PEER]", "List devices and their space", 0, 1, func(ctx context.Context, env cli.Env, args []string) error {
		peers, err := peerlist.Fetch(ctx, env.Client)
		if err != nil {
			return err
		}
		list := env.Client.Devices
		if len(args) == 1 {
			peer, err := peers.Find(args[0])
			if err != nil {
				return err
			}
			list = func(ctx context.Context) ([]api.Device, error) { return env.Client.PeerDevices(ctx, peer.ID) }
		}
		devices, err := list(ctx)
		if err != nil {
			return fmt.Errorf("list the devices: %w", err)
		}
		return env.Console.Show(devices, func(p *output.Printer) { printDevices(p, devices, peers) })
	})
}

func printDevices(p *output.Printer, devices []api.Device, peers peerlist.List) {
	if len(devices) == 0 {
		p.Line("No devices. Add one with 'glustercli device add PEER DEVICE'.")
		return
	}
	slices.SortFunc(devices, func(x, y api.Device) int {
		return cmp.Or(cmp.Compare(peers.Name(x.PeerID, ""), peers.Name(y.PeerID, "")), cmp.Compare(x.Device, y.Device))
	})
	t := output.Table{{"PEER", "DEVICE", "PROVISIONER", "STATE", "TOTAL", "USED", "FREE"}}
	var notes []string
	for _, d := range devices {
		peer := peers.Name(d.PeerID, "")
		state := string(d.State)
		if d.Failed {
			state = "failed"
		}
		total := size.Format(d.TotalSize)
		if d.SizeLimit > 0 {
			total += " (cap)"
		}
		t.Add(peer, d.Device, deviceKind(d), phrase.StateWithModes(state, false, d.Draining),
			total, size.Format(d.UsedSize), size.Format(d.FreeSize))
		note := func(text string) { notes = append(notes, fmt.Sprintf("%s:%s: %s", peer, d.Device, text)) }
		if peers.Offline(d.PeerID) {
			note("its peer is offline")
		}
		if d.Error != "" {
			note(d.Error)
		}
		if d.PendingReleaseSize > 0 {
			note(size.Format(d.PendingReleaseSize) + " of deleted bricks is not released yet")
		}
		if d.UnexplainedSize > 0 {
			note(size.Format(d.UnexplainedSize) + " is held by storage that no record explains")
		}
	}
	p.Table(t)
	p.List("Notes", notes)
}

func deviceKind(dev api.Device) string {
	if dev.Sparse {
		return "sparse " + dev.Provisioner
	}
	return dev.Provisioner
}

func drainCommand(build cli.Builder) *cobra.Command {
	var flags drain.Flags
	return flags.Register(deviceAction(build, "drain", "Move a device's bricks to other devices",
		func(ctx context.Context, env cli.Env, peer api.Peer, device string) error {
			return drain.Run(ctx, env, flags, peer, device)
		}))
}
