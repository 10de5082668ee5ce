// Package lvm keeps each brick in a thin volume, within a thin pool of its
// own. A device is a block device that holds one volume group.
//
// An interrupted lvcreate leaves volumes with the right names and the wrong
// contents. So a brick is finished only once its thin volume has the ready
// tag; until then, all that carries its id is removed and made anew.
package lvm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Provisioner implements storage.Provisioner. Its zero value is ready to use.
// It works on one brick of a device at a time.
type Provisioner struct {
	// locks maps a device's id to a channel that is full while it is locked.
	locks sync.Map
}

var _ storage.Provisioner = (*Provisioner)(nil)

func (p *Provisioner) lock(ctx context.Context, device uuid.UUID) (unlock func(), err error) {
	entry, _ := p.locks.LoadOrStore(device, make(chan struct{}, 1))
	held := entry.(chan struct{})
	select {
	case held <- struct{}{}:
		return func() { <-held }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// withGroup runs f on the device's group, which nothing else changes meanwhile.
func (p *Provisioner) withGroup(ctx context.Context, dev state.Device, f func(*group) error) error {
	unlock, err := p.lock(ctx, dev.ID)
	if err != nil {
		return err
	}
	defer unlock()
	g, err := openGroup(ctx, dev)
	if err != nil {
		return err
	}
	return f(g)
}

// Check looks for LVM, the file system programs and the kernel's thin pools.
func (*Provisioner) Check() error {
	for _, need := range [][2]string{{"lvm", "lvm2"}, {"thin_check", "thin-provisioning-tools"}, {"blkid", "util-linux"}} {
		if err := storage.NeedProgram(need[0], need[1]); err != nil {
			return err
		}
	}
	if err := storage.CheckFilesystems(); err != nil {
		return err
	}
	if _, err := os.Stat("/sys/module/dm_thin_pool"); err == nil {
		return nil
	}
	// LVM loads the module when it needs it.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if _, err := command.Run(ctx, "modprobe", "--dry-run", "dm-thin-pool"); err != nil {
		return errors.New("the kernel offers no device-mapper thin pools: load dm-thin-pool " +
			"(Debian packages kmod and linux-image-amd64), or use the loop provisioner")
	}
	return nil
}

// extents is a size argument for LVM.
func extents(n uint64) string { return strconv.FormatUint(n*ExtentSize/storage.MiB, 10) + "m" }

func layoutOf(b state.Brick) (layout, error) {
	l, ok := layoutFor(b.Size, b.ReservePercent)
	if !ok {
		return l, fmt.Errorf("brick %s is too large for a thin pool", b.ID)
	}
	return l, nil
}

// Provision makes the brick's pool, thin volume and file system.
func (p *Provisioner) Provision(ctx context.Context, dev state.Device, b state.Brick) error {
	l, err := layoutOf(b)
	if err != nil {
		return err
	}
	return p.withGroup(ctx, dev, func(g *group) error {
		if err := g.finished(b.ID); err == nil || b.Provisioned {
			return err
		}
		if err := g.remove(ctx, ofBrick(b.ID)); err != nil {
			return err
		}
		if err := g.removeSpare(ctx); err != nil {
			return err
		}
		if err := g.needRoom((l.data+l.metadata)*ExtentSize, dev.Total); err != nil {
			return err
		}
		return g.create(ctx, b, l)
	})
}

func (g *group) create(ctx context.Context, b state.Brick, l layout) error {
	pool, tag := g.path(poolName(b.ID)), brickTag+b.ID.String()
	// A full pool queues writes. Failing them at once loses data that would fit.
	err := g.run(ctx, "lvcreate", "--yes", "--thin", pool, "--size", extents(l.data), "--poolmetadatasize", extents(l.metadata),
		"--chunksize", "256k", "--zero", "n", "--errorwhenfull", "n", "--poolmetadataspare", "n", "--addtag", tag)
	if err != nil {
		return err
	}
	err = g.run(ctx, "lvcreate", "--thin", pool, "--name", thinName(b.ID), "--virtualsize", extents(l.thin), "--addtag", tag)
	if err != nil {
		return err
	}
	if err := g.read(ctx); err != nil {
		return err
	}
	thin, ok := g.find(thinName(b.ID))
	if !ok || thin.ready() {
		return fmt.Errorf("something else changed %s while it was being made", g.path(thinName(b.ID)))
	}
	if err := os.Symlink(mapperDir+mapperName(g.name, b.ID), formatLink(thin)); err != nil {
		return fmt.Errorf("make a file system: %w", err)
	}
	if err := errors.Join(storage.Format(ctx, formatLink(thin), b.Size), revokeLink(thin)); err != nil {
		return err
	}
	if err := g.run(ctx, "lvchange", "--addtag", readyTag, "--select", thin.selector(), g.name); err != nil {
		return err
	}
	// A selection that matches nothing is no failure to LVM.
	if err := g.read(ctx); err != nil {
		return err
	}
	return g.finished(b.ID)
}

// formatLink is the path by which mkfs reaches a volume. It goes before the
// volume does, so a mkfs that outlived the daemon cannot open the volume's
// successor; and one that has the volume open keeps it from being removed.
func formatLink(v volume) string { return "/run/bricklayer-format-" + v.UUID }

func revokeLink(v volume) error {
	if err := os.Remove(formatLink(v)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("shut mkfs out of %s: %w", v.Name, err)
	}
	return nil
}

// Remove destroys the brick's thin volume and pool.
func (p *Provisioner) Remove(ctx context.Context, dev state.Device, b state.Brick) error {
	return p.withGroup(ctx, dev, func(g *group) error {
		for {
			mounted, err := mountOf(dev, b)
			if err != nil {
				return err
			}
			if mounted.Device == 0 {
				break
			}
			if err := storage.Unmount(ctx, storage.MountPoint(b)); err != nil {
				return err
			}
		}
		// This comes first because it also drops the copies of the mount that
		// other mount namespaces inherited.
		if err := storage.RemoveMountPoint(storage.MountPoint(b)); err != nil {
			return err
		}
		if err := g.remove(ctx, ofBrick(b.ID)); err != nil {
			return err
		}
		return g.removeSpare(ctx)
	})
}

// List returns the bricks that have volumes in the group, in order of id.
func (p *Provisioner) List(ctx context.Context, dev state.Device) (found []storage.Item, err error) {
	err = p.withGroup(ctx, dev, func(g *group) error {
		found = items(g.volumes)
		return nil
	})
	return found, err
}
