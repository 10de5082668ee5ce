package glustercli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

func (a *app) deviceAdd() *cobra.Command {
	var req api.DeviceAddRequest
	cmd := a.command("add PEER[,PEER...] DEVICE", "Register a blank disk or a directory, on one peer or several", 2, 2,
		func(ctx context.Context, args []string) (err error) {
			if req.Device, err = devicePath(args[1]); err != nil {
				return err
			}
			if req.Provisioner = strings.ToLower(req.Provisioner); req.Provisioner == "" {
				req.Provisioner = provisionerFor(req.Device)
			}
			peers, err := a.roster(ctx)
			if err != nil {
				return err
			}
			owners, err := peers.findAll(args[0])
			if err != nil {
				return err
			}
			return a.addDevices(ctx, owners, req, strings.Contains(args[0], ","))
		})
	cmd.Long = `Register a blank disk or a directory, from which the pool makes bricks.

A path below /dev is taken for a block device (provisioner lvm), and any other
for a directory (provisioner loop). The peer refuses a path that is not of that
kind, and a disk that holds data.`
	cmd.Example = `  glustercli device add node1,node2,node3 /dev/sdb
  glustercli device add node1 /srv/bricks --size 100G`
	cmd.Flags().StringVar(&req.Provisioner, "provisioner", "", "lvm for a block device, loop for a directory (default lvm below /dev, else loop)")
	cmd.Flags().Var((*sizeFlag)(&req.Size), "size", "the most that bricks may take from a directory")
	cmd.Flags().BoolVar(&req.Sparse, "sparse", false, "let a directory's bricks take space only as they are written, and --size exceed the disk")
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

// addDevices goes on past a peer that fails, and shows what the others added.
func (a *app) addDevices(ctx context.Context, owners roster, req api.DeviceAddRequest, asList bool) error {
	var (
		added    []api.Device
		lines    []string
		failures error
	)
	for _, peer := range owners {
		d, err := a.client.AddDevice(ctx, peer.ID, req)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("add %s device %s of %s: %w", req.Provisioner, req.Device, peer.Name, err))
			continue
		}
		added = append(added, d)
		lines = append(lines, fmt.Sprintf("Added %s device %s of %s, with %s free.", deviceKind(d), d.Device, peer.Name, size.Format(d.FreeSize)))
	}
	if len(added) == 0 {
		return failures
	}
	var object any = added[0]
	if asList {
		object = added
	}
	return errors.Join(failures, a.done(object, "%s", strings.Join(lines, "\n")))
}
