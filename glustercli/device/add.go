package device

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

func addCommand(build cli.Builder) *cobra.Command {
	var req api.DeviceAddRequest
	cmd := build.Command("add PEER[,PEER...] DEVICE", "Register a blank disk or a directory, on one peer or several", 2, 2,
		func(ctx context.Context, env cli.Env, args []string) (err error) {
			if req.Device, err = devicePath(args[1]); err != nil {
				return err
			}
			req.Provisioner = strings.ToLower(req.Provisioner)
			if req.Provisioner == "" {
				req.Provisioner = provisionerFor(req.Device)
			}
			return onDevices(ctx, env, args[0], func(peer api.Peer) (api.Device, string, error) {
				d, err := env.Client.AddDevice(ctx, peer.ID, req)
				if err != nil {
					return d, "", fmt.Errorf("add %s device %s of %s: %w", req.Provisioner, req.Device, peer.Name, err)
				}
				return d, fmt.Sprintf("Added %s device %s of %s, with %s free.", deviceKind(d), d.Device, peer.Name, size.Format(d.FreeSize)), nil
			})
		})
	cmd.Long = `Register a blank disk or a directory, from which the pool makes bricks.

A path below /dev is taken for a block device (provisioner lvm), and any other
for a directory (provisioner loop). The peer refuses a path that is not of that
kind, and a disk that holds data.`
	cmd.Example = `  glustercli device add node1,node2,node3 /dev/sdb
  glustercli device add node1 /srv/bricks --size 100G`
	cmd.Flags().StringVar(&req.Provisioner, "provisioner", "",
		"lvm for a block device, loop for a directory (default lvm below /dev, else loop)")
	cmd.Flags().Var((*cliflag.Size)(&req.Size), "size", "the most that bricks may take from the device")
	cmd.Flags().BoolVar(&req.Sparse, "sparse", false,
		"let a directory's bricks take space only as they are written, and --size exceed the disk")
	cmd.Flags().BoolVar(&req.Reuse, "reuse", false, "take a former device, and keep its bricks as unexplained storage")
	return cmd
}

// provisionerFor goes by the path alone, so that a command means the same on
// every peer. A wrong guess changes nothing: the peer refuses it.
func provisionerFor(device string) string {
	if strings.HasPrefix(device, "/dev/") && !strings.HasPrefix(device+"/", "/dev/shm/") {
		return api.ProvisionerLVM
	}
	return api.ProvisionerLoop
}

// onDevices acts on each peer of a list with commas. It goes on past one that
// fails, and shows the devices and lines that the others gave.
func onDevices(ctx context.Context, env cli.Env, list string, do func(api.Peer) (_ api.Device, line string, _ error)) error {
	peers, err := peerlist.Fetch(ctx, env.Client)
	if err != nil {
		return err
	}
	owners, err := peers.FindAll(list)
	if err != nil {
		return err
	}
	var (
		devices  []api.Device
		lines    []string
		failures error
	)
	for _, peer := range owners {
		d, line, err := do(peer)
		failures = errors.Join(failures, err)
		if err == nil {
			devices, lines = append(devices, d), append(lines, line)
		}
	}
	if len(devices) == 0 {
		return failures
	}
	var object any = devices[0]
	if strings.Contains(list, ",") {
		object = devices
	}
	return errors.Join(failures, env.Console.Show(object, func(p *output.Printer) { p.Lines(lines) }))
}
