package lvm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	mapperDir = "/dev/mapper/"
	// resizeLimit bounds the commands that resize a mounted brick.
	resizeLimit = 10 * time.Minute
)

// mapperName is the kernel's name for a brick's thin volume. It holds the ids
// of both the device and the brick.
func mapperName(group string, brick uuid.UUID) string { return group + "-" + thinName(brick) }

// mount is what the kernel says of a brick's mount. It is zero if there is none.
type mount struct {
	storage.Mounted
	size uint64
	// suspended is left by an LVM command that was killed. It blocks all I/O.
	suspended bool
}

// mountOf fails if something other than the brick is at its mount point.
func mountOf(dev state.Device, b state.Brick) (mount, error) {
	point := storage.MountPoint(b)
	mounted, err := storage.MountedAt(point)
	if err != nil || mounted.Device == 0 {
		return mount{}, err
	}
	attribute := func(name string) string {
		// Another kind of device lacks some, and is then found to be foreign.
		text, _ := os.ReadFile(filepath.Join(storage.SysDir(mounted.Device), name))
		return strings.TrimSpace(string(text))
	}
	if attribute("dm/name") != mapperName(groupName(dev.ID), b.ID) {
		return mount{}, storage.Foreign(point, mounted)
	}
	sectors, err := strconv.ParseUint(attribute("size"), 10, 64)
	if err != nil {
		return mount{}, fmt.Errorf("measure the volume at %s: %w", point, err)
	}
	return mount{mounted, sectors * 512, attribute("dm/suspended") == "1"}, nil
}

// Mount activates and mounts the brick's thin volume. It runs no program if
// that is mounted and working.
func (p *Provisioner) Mount(ctx context.Context, dev state.Device, b state.Brick) error {
	mounted, err := mountOf(dev, b)
	if err != nil {
		return err
	}
	if mounted.Device != 0 && !mounted.Failed && !mounted.suspended {
		return storage.Restrict(storage.MountPoint(b))
	}
	return p.withGroup(ctx, dev, func(g *group) error {
		if err := g.finished(b.ID); err != nil {
			return err
		}
		if mounted.suspended {
			if err := g.refresh(ctx, b.ID); err != nil || !mounted.Failed {
				return err
			}
		}
		if mounted.Failed {
			if err := storage.Unmount(ctx, storage.MountPoint(b)); err != nil {
				return fmt.Errorf("the file system has shut down after an I/O error: %w", err)
			}
		}
		if err := g.run(ctx, "lvchange", "--activate", "y", "--ignoreactivationskip", g.path(thinName(b.ID))); err != nil {
			return err
		}
		return storage.Mount(mapperDir+mapperName(g.name, b.ID), storage.MountPoint(b))
	})
}

// Grow enlarges the pool, the thin volume and the file system, in that order.
// It runs no program if all that is done.
func (p *Provisioner) Grow(ctx context.Context, dev state.Device, b state.Brick) error {
	l, err := layoutOf(b)
	if err != nil {
		return err
	}
	mounted, err := mountOf(dev, b)
	if err != nil {
		return err
	}
	if mounted.Device == 0 {
		return fmt.Errorf("grow %s: it is not mounted", storage.MountPoint(b))
	}
	if mounted.size < b.Size || mounted.suspended {
		if err := p.withGroup(ctx, dev, func(g *group) error { return g.extend(ctx, b.ID, l, dev.Total) }); err != nil {
			return err
		}
	}
	return storage.GrowFilesystem(ctx, mapperDir+mapperName(groupName(dev.ID), b.ID), storage.MountPoint(b), b.FSType, b.Size)
}

// extend takes those steps toward l that are still to do. Metadata goes before
// data, or LVM would enlarge it by a rule of its own.
func (g *group) extend(ctx context.Context, brick uuid.UUID, l layout, total uint64) error {
	if err := g.finished(brick); err != nil {
		return err
	}
	if err := g.removeSpare(ctx); err != nil {
		return err
	}
	pool, _ := g.find(poolName(brick))
	thin, _ := g.find(thinName(brick))
	lacks := func(have number, want uint64) uint64 { return want*ExtentSize - min(uint64(have), want*ExtentSize) }
	if err := g.needRoom(lacks(pool.MetadataSize, l.metadata)+lacks(pool.Size, l.data), total); err != nil {
		return err
	}

	if lacks(pool.MetadataSize, l.metadata) > 0 {
		if err := g.reload(ctx, "lvextend", "--poolmetadatasize", extents(l.metadata), g.path(pool.Name)); err != nil {
			return err
		}
		if err := g.read(ctx); err != nil {
			return err
		}
		if err := g.removeSpare(ctx); err != nil {
			return err
		}
	}
	// If a step seems done, the command that did it may have died before the
	// kernel heard of it.
	var err error
	if lacks(pool.Size, l.data) > 0 {
		err = g.reload(ctx, "lvextend", "--size", extents(l.data), g.path(pool.Name))
	} else {
		err = g.refresh(ctx, brick)
	}
	if err != nil || lacks(thin.Size, l.thin) == 0 {
		return err
	}
	return g.reload(ctx, "lvextend", "--size", extents(l.thin), g.path(thin.Name))
}

// refresh has the kernel take up the brick's recorded layout, and resume it.
func (g *group) refresh(ctx context.Context, brick uuid.UUID) error {
	return g.reload(ctx, "lvchange", "--refresh", g.path(poolName(brick)), g.path(thinName(brick)))
}

// reload runs a command that suspends a live volume for a moment. Once begun
// it is not cancelled, as that could leave the brick's clients hanging.
func (g *group) reload(ctx context.Context, name string, args ...string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resizeLimit)
	defer cancel()
	return g.run(ctx, name, args...)
}
