package brick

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
func (m *Manager) Strays(ctx context.Context, q wire.StrayQuery) (wire.Strays, error) {
	return searchDisks(ctx, m, func() (wire.Strays, error) {
		var strays wire.Strays
		snap, err := m.local.Store.Sync(ctx)
		if err != nil {
			return strays, err
		}
		for _, dev := range snap.DevicesOf(m.local.Self) {
			if dev.Preparing {
				continue
			}
			items, err := m.Devices.Strays(ctx, dev)
			if err != nil {
				strays.Unread = append(strays.Unread, err.Error())
				continue
			}
			for _, item := range items {
				stray := wire.Stray{BrickRef: m.local.Ref(item.BrickID), DeviceID: dev.ID, Size: item.Size}
				if q.Describe {
					if stray.Description, err = m.readStray(ctx, dev, item); err != nil {
						stray.Error = err.Error()
					}
				}
				strays.Found = append(strays.Found, stray)
			}
		}
		return strays, nil
	})
}

// searchDisks runs one search at a time, and gives up on it when ctx ends. So a
// disk that hangs holds one goroutine, and no request.
func searchDisks[T any](ctx context.Context, m *Manager, search func() (T, error)) (T, error) {
	var zero T
	if err := m.searching.Acquire(ctx, 1); err != nil {
		return zero, err
	}
	var found T
	done := make(chan error, 1)
	go func() {
		defer m.searching.Release(1)
		var err error
		found, err = search()
		done <- err
	}()
	select {
	case err := <-done:
		return found, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// readStray reads the description of a stray, and leaves it mounted or not as
// it was. It locks the brick, as two mounts at once could give an image
// two loop devices.
func (m *Manager) readStray(ctx context.Context, dev state.Device, item storage.Item) (d *state.Description, err error) {
	if !item.Ready {
		return nil, errors.New("it was never finished, and holds no data")
	}
	release, err := m.lockBrick(ctx, item.BrickID)
	if err != nil {
		return nil, err
	}
	defer release()
	snap, err := m.local.Store.Sync(ctx)
	if err != nil {
		return nil, err
	}
	if r := status.RecordOf(snap, m.local.Ref(item.BrickID)); r.Live || r.Dropped {
		return nil, fmt.Errorf("the brick with this id is recorded on %s, so this is a copy; move it away by hand", r.RootDevice)
	}
	p, err := m.Devices.Provisioner(dev)
	if err != nil {
		return nil, err
	}
	peer, _ := snap.Peer(m.local.Self)
	b := state.Brick{BrickRef: m.local.Ref(item.BrickID), Path: filepath.Join(peer.BrickRoot, item.BrickID.String(), "brick")}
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
