package check

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/bricklayer-storage/bricklayer/brick/description"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Strays lists the storage on this peer's devices that no record explains.
func (c *Checker) Strays(ctx context.Context, q wire.StrayQuery) (wire.Strays, error) {
	return searchDisks(ctx, c.searching, func() (wire.Strays, error) {
		var strays wire.Strays
		snap, err := c.local.Store.Sync(ctx)
		if err != nil {
			return strays, err
		}
		for _, dev := range snap.DevicesOf(c.local.Self) {
			if dev.Preparing {
				continue
			}
			items, err := c.devices.Strays(ctx, dev)
			if err != nil {
				strays.Unread = append(strays.Unread, err.Error())
				continue
			}
			for _, item := range items {
				stray := wire.Stray{BrickRef: c.local.Ref(item.BrickID), DeviceID: dev.ID, Size: item.Size}
				if q.Describe {
					if stray.Description, err = c.readStray(ctx, dev, item); err != nil {
						stray.Error = err.Error()
					}
				}
				strays.Found = append(strays.Found, stray)
			}
		}
		return strays, nil
	})
}

// readStray reads the description of a stray, and leaves it mounted or not as
// it was. It locks the brick, as two mounts at once could give an image
// two loop devices.
func (c *Checker) readStray(ctx context.Context, dev state.Device, item storage.Item) (d *state.Description, err error) {
	if !item.Ready {
		return nil, errors.New("it was never finished, and holds no data")
	}
	release, err := c.bricks.LockBrick(ctx, item.BrickID)
	if err != nil {
		return nil, err
	}
	defer release()
	snap, err := c.local.Store.Sync(ctx)
	if err != nil {
		return nil, err
	}
	if r := status.RecordOf(snap, c.local.Ref(item.BrickID)); r.Live || r.Dropped {
		return nil, fmt.Errorf("the brick with this id is recorded on %s, so this is a copy; move it away by hand", r.RootDevice)
	}
	p, err := c.devices.Provisioner(dev)
	if err != nil {
		return nil, err
	}
	peer, _ := snap.Peer(c.local.Self)
	b := state.Brick{BrickRef: c.local.Ref(item.BrickID), Path: filepath.Join(peer.BrickRoot, item.BrickID.String(), "brick")}
	point := storage.MountPoint(b)
	before, err := storage.MountedAt(point)
	if err != nil {
		return nil, err
	}
	if err := p.Mount(ctx, dev, b); err != nil {
		return nil, errors.Join(err, storage.RemoveMountPoint(point))
	}
	found, err := description.Read(b)
	if before.Device == 0 {
		err = errors.Join(err, storage.Unmount(context.WithoutCancel(ctx), point), storage.RemoveMountPoint(point))
	}
	if err == nil {
		// It is checked here, since an older daemon may be the one that asks and adopts.
		err = snap.RequireFormat(found.Format, "adopting this brick")
	}
	if err != nil {
		return nil, err
	}
	return &found, nil
}
