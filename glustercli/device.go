package glustercli

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

func (a *app) deviceCommand() *cobra.Command {
	return group("device", "Manage the storage that bricks are made from",
		a.deviceAdd(), a.deviceList("list"), a.deviceList("info"),
		a.deviceSetState("enable", "Allow new bricks on a device", api.DeviceEnabled),
		a.deviceSetState("disable", "Keep new bricks off a device; those on it go on working", api.DeviceDisabled),
		a.deviceResize(), a.deviceRemove(), a.deviceDrain())
}

func devicePath(arg string) (string, error) {
	if !path.IsAbs(arg) {
		return "", fmt.Errorf("device %q must be an absolute path on the peer, such as /dev/vdb or /srv/bricks", arg)
	}
	return path.Clean(arg), nil
}

// deviceAction returns a command that acts on one device of one peer.
func (a *app) deviceAction(verb, short string, do func(ctx context.Context, peer api.Peer, device string) error) *cobra.Command {
	return a.command(verb+" PEER DEVICE", short, 2, 2, func(ctx context.Context, args []string) error {
		device, err := devicePath(args[1])
		if err != nil {
			return err
		}
		peer, err := peerlist.FetchOne(ctx, a.client, args[0])
		if err != nil {
			return err
		}
		if err := do(ctx, peer, device); err != nil {
			return fmt.Errorf("%s device %s of %s: %w", verb, device, peer.Name, err)
		}
		return nil
	})
}

func (a *app) deviceSetState(verb, short string, state api.DeviceState) *cobra.Command {
	return a.deviceAction(verb, short, func(ctx context.Context, peer api.Peer, device string) error {
		// The change has an empty answer, and a read after it could fail a
		// command that has done its work.
		record, err := a.client.Device(ctx, peer.ID, device)
		if err != nil {
			return err
		}
		if err := a.client.SetDeviceState(ctx, peer.ID, device, state); err != nil {
			return err
		}
		record.State = state
		return a.done(record, "Device %s of %s is %s.", device, peer.Name, state)
	})
}

func (a *app) deviceRemove() *cobra.Command {
	var force bool
	cmd := a.deviceAction("remove", "Drop a device that holds no bricks",
		func(ctx context.Context, peer api.Peer, device string) error {
			record, err := a.client.Device(ctx, peer.ID, device)
			if err != nil {
				return err
			}
			remove := a.client.RemoveDevice
			if force {
				if err := a.confirm(fmt.Sprintf("Give up device %s of %s for good, with any bricks on it?", device, peer.Name)); err != nil {
					return err
				}
				remove = a.client.ForceRemoveDevice
			}
			if err := remove(ctx, peer.ID, device); err != nil {
				return err
			}
			return a.done(record, "Removed device %s of %s.", device, peer.Name)
		})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "give up a dead disk, bricks and all; asks first")
	return cmd
}

func (a *app) deviceList(verb string) *cobra.Command {
	return a.command(verb+" [PEER]", "List devices and their space", 0, 1, func(ctx context.Context, args []string) error {
		peers, err := peerlist.Fetch(ctx, a.client)
		if err != nil {
			return err
		}
		list := a.client.Devices
		if len(args) == 1 {
			peer, err := peers.Find(args[0])
			if err != nil {
				return err
			}
			list = func(ctx context.Context) ([]api.Device, error) { return a.client.PeerDevices(ctx, peer.ID) }
		}
		devices, err := list(ctx)
		if err != nil {
			return fmt.Errorf("list the devices: %w", err)
		}
		return a.show(devices, func(p *output.Printer) { printDevices(p, devices, peers) })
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
		t.Add(peer, d.Device, deviceKind(d), phrase.StateWithModes(state, false, d.Draining), total, size.Format(d.UsedSize), size.Format(d.FreeSize))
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
