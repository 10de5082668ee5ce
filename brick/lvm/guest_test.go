package lvm

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/test/guest"
	"github.com/bricklayer-storage/bricklayer/state"
)

const mib = storage.MiB

// rig is a prepared device on a disk of the guest.
type rig struct {
	*Provisioner
	dev state.Device
}

func newRig(t *testing.T, disk int) rig {
	t.Helper()
	p := &Provisioner{}
	require.NoError(t, p.Check())
	dev, err := p.Prepare(t.Context(), newDevice(guest.Disk(disk)), nil)
	require.NoError(t, err)
	return rig{p, dev}
}

func newDevice(path string) state.Device {
	return state.Device{ID: uuid.New(), Path: path, Provisioner: state.LVM, Preparing: true}
}

func newBrick(size, reservePercent uint64) state.Brick {
	b := state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}, Size: size, ReservePercent: reservePercent}
	b.Path = filepath.Join("/mnt", b.ID.String(), "brick")
	Lay(&b)
	return b
}

func resized(b state.Brick, size uint64) state.Brick {
	b.Size = size
	Lay(&b)
	return b
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := command.Run(t.Context(), program, args...)
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

func (r rig) lvm(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := lvm(t.Context(), r.dev.Path, name, args...)
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

// used is the fall in the group's free extents, by LVM's own count.
func (r rig) used(t *testing.T) uint64 {
	t.Helper()
	var all, free uint64
	_, err := fmt.Sscan(r.lvm(t, "vgs", "--noheadings", "-o", "vg_extent_count,vg_free_count", r.dev.VgName), &all, &free)
	require.NoError(t, err)
	return (all - free) * ExtentSize
}

func (r rig) path(name string) string { return r.dev.VgName + "/" + name }

func (r rig) start(t *testing.T, b state.Brick) {
	t.Helper()
	require.NoError(t, r.Provision(t.Context(), r.dev, b))
	require.NoError(t, r.Mount(t.Context(), r.dev, b))
}

func witness(b state.Brick) string { return filepath.Join(storage.MountPoint(b), "witness") }

func capacity(t *testing.T, b state.Brick) uint64 {
	t.Helper()
	usage, err := storage.Usage(storage.MountPoint(b))
	require.NoError(t, err)
	return usage.Capacity
}

func TestOnRealLVMClaimsAreExactAndEveryExtentComesBack(t *testing.T) {
	if !guest.Enter(t, guest.Config{Disks: []uint64{4 << 30}}) {
		return
	}
	r, ctx := newRig(t, 0), t.Context()
	require.Equal(t, ((4<<30-header)/ExtentSize-6)*ExtentSize, r.dev.Total, "6 extents are kept for a repair")

	// The last one takes all that is left.
	bricks := []state.Brick{newBrick(20*mib+1, 100), newBrick(1234567891, 133), newBrick(607*ExtentSize, 100)}
	var claimed uint64
	var want []storage.Item
	for _, b := range bricks {
		require.NoError(t, r.Provision(ctx, r.dev, b))
		claimed += b.Claim
		require.Equal(t, claimed, r.used(t))
		want = append(want, storage.Item{BrickID: b.ID, Size: b.Claim, Ready: true})
	}
	require.Equal(t, r.dev.Total, claimed)
	require.ErrorIs(t, r.Provision(ctx, r.dev, newBrick(MinSize, 100)), storage.ErrNoRoom)
	found, err := r.List(ctx, r.dev)
	require.NoError(t, err)
	require.ElementsMatch(t, want, found)
	require.ErrorIs(t, r.Release(ctx, r.dev), storage.ErrRefused)

	// The largest pool of a fully claimed disk can be repaired.
	pool := r.path(poolName(bricks[2].ID))
	r.lvm(t, "lvchange", "--activate", "n", r.path(bricks[2].LvName), pool)
	r.lvm(t, "lvconvert", "--yes", "--repair", pool)
	r.lvm(t, "lvremove", "--yes", pool+"_meta0")
	require.NoError(t, r.Mount(ctx, r.dev, bricks[2]))

	for _, b := range bricks {
		require.NoError(t, r.Remove(ctx, r.dev, b))
	}
	require.Zero(t, r.used(t))
	require.NoError(t, r.Remove(ctx, r.dev, bricks[0]))
	require.Equal(t, "No devices found", run(t, "dmsetup", "ls"))
	archives, err := os.ReadDir("/etc/lvm/archive")
	require.NoError(t, err)
	require.LessOrEqual(t, len(archives), 11)

	require.NoError(t, r.Release(ctx, r.dev))
	require.NoError(t, r.Release(ctx, r.dev))
	left, err := probe(ctx, r.dev.Path)
	require.NoError(t, err)
	require.Zero(t, left)
	require.ErrorIs(t, r.Remove(ctx, r.dev, bricks[0]), storage.ErrDeviceMissing)
}

func TestOnRealLVMABrickKeepsItsData(t *testing.T) {
	if !guest.Enter(t, guest.Config{Disks: []uint64{4 << 30, 64 * mib}}) {
		return
	}
	r, b := newRig(t, 0), newBrick(300*mib, 100)
	r.start(t, b)
	require.NoError(t, os.WriteFile(witness(b), []byte("kept"), 0o600))

	t.Run("and its pool's fill is LVM's own figure", func(t *testing.T) {
		// Nothing may be written between the two readings.
		run(t, "fsfreeze", "--freeze", storage.MountPoint(b))
		defer run(t, "fsfreeze", "--unfreeze", storage.MountPoint(b))
		percent := func(field string) float64 {
			n, err := strconv.ParseFloat(r.lvm(t, "lvs", "--noheadings", "-o", field, r.path(poolName(b.ID))), 64)
			require.NoError(t, err)
			return n
		}
		data, metadata := percent("data_percent"), percent("metadata_percent")
		fills, err := Fills(t.Context())
		require.NoError(t, err)
		require.Positive(t, fills[b.ID].Data)
		require.InDelta(t, data, 100*fills[b.ID].Data, 0.02)
		// Each commit moves a few blocks of metadata.
		require.InDelta(t, metadata, 100*fills[b.ID].Metadata, 1)
	})
	t.Run("through a reboot that renames its disk", func(t *testing.T) {
		require.NoError(t, storage.Unmount(t.Context(), storage.MountPoint(b)))
		r.lvm(t, "vgchange", "--activate", "n", r.dev.VgName)
		moved := r
		moved.dev.Path = guest.Disk(1)
		moved.start(t, b)
		require.FileExists(t, witness(b))
		other, err := probe(t.Context(), guest.Disk(1))
		require.NoError(t, err)
		require.Zero(t, other)
	})
	t.Run("through growth, which takes its claim and leaves no spare", func(t *testing.T) {
		b = resized(b, 900*mib+1)
		require.NoError(t, r.Grow(t.Context(), r.dev, b))
		require.Equal(t, b.Claim, r.used(t))
		require.Greater(t, capacity(t, b), 800*mib)
		require.ErrorIs(t, r.Grow(t.Context(), r.dev, resized(b, 5<<30)), storage.ErrNoRoom)
	})
	t.Run("through growth that died with a spare made and the volume suspended", func(t *testing.T) {
		b = resized(b, 1700*mib)
		run(t, "xfs_io", "-x", "-c", "freeze", "-c", "thaw", storage.MountPoint(b)) // spares the wait for the last growth
		r.lvm(t, "lvextend", "--poolmetadatasize", "12m", r.path(poolName(b.ID)))
		run(t, "dmsetup", "suspend", mapperName(r.dev.VgName, b.ID))
		require.NoError(t, r.Mount(t.Context(), r.dev, b))
		mounted, err := mountOf(r.dev, b)
		require.NoError(t, err)
		require.False(t, mounted.suspended)
		require.NoError(t, r.Grow(t.Context(), r.dev, b))
		require.Equal(t, b.Claim, r.used(t))
		require.Greater(t, capacity(t, b), 1600*mib)
	})
	t.Run("with no program run once all is done", func(t *testing.T) {
		t.Setenv("PATH", "")
		require.NoError(t, r.Mount(t.Context(), r.dev, b))
		require.NoError(t, r.Grow(t.Context(), r.dev, b))
	})
	t.Run("when another brick is asked for at its mount point", func(t *testing.T) {
		other := newBrick(MinSize, 100)
		other.Path = b.Path
		require.ErrorContains(t, r.Mount(t.Context(), r.dev, other), "not this brick's storage")
		require.ErrorContains(t, r.Remove(t.Context(), r.dev, other), "not this brick's storage")
	})
	t.Run("until a removal finds it idle", func(t *testing.T) {
		f, err := os.Open(witness(b))
		require.NoError(t, err)
		require.ErrorIs(t, r.Remove(t.Context(), r.dev, b), unix.EBUSY)
		require.NoError(t, f.Close())
		text, err := os.ReadFile(witness(b))
		require.NoError(t, err)
		require.Equal(t, "kept", string(text))

		require.NoError(t, r.Remove(t.Context(), r.dev, b))
		require.NoDirExists(t, storage.MountPoint(b))
		require.Zero(t, r.used(t))
		b.Provisioned = true
		require.ErrorIs(t, r.Mount(t.Context(), r.dev, b), storage.ErrMissing)
		require.ErrorIs(t, r.Provision(t.Context(), r.dev, b), storage.ErrMissing)
	})
}

func TestOnRealLVMAHalfMadeBrickIsMadeAnew(t *testing.T) {
	if !guest.Enter(t, guest.Config{Disks: []uint64{1 << 30}}) {
		return
	}
	r := newRig(t, 0)

	t.Run("a linear volume under the pool's name is made anew", func(t *testing.T) {
		b := newBrick(MinSize, 100)
		r.lvm(t, "lvcreate", "-l", "1", "-n", poolName(b.ID), "--addtag", brickTag+b.ID.String(), r.dev.VgName)
		found, err := r.List(t.Context(), r.dev)
		require.NoError(t, err)
		require.Equal(t, []storage.Item{{BrickID: b.ID, Size: ExtentSize}}, found)
		r.start(t, b)
		require.Equal(t, b.Claim, r.used(t))

		b = resized(b, 200*mib)
		require.NoError(t, r.Grow(t.Context(), r.dev, b), "the smallest brick grows online")
		require.Greater(t, capacity(t, b), 150*mib)
		require.Equal(t, b.Claim, r.used(t))
		require.NoError(t, r.Remove(t.Context(), r.dev, b))
	})
	t.Run("an unformatted volume is made anew once a stray mkfs lets go", func(t *testing.T) {
		b := newBrick(MinSize, 100)
		unformattable := b
		unformattable.Size = ExtentSize
		require.ErrorContains(t, r.Provision(t.Context(), r.dev, unformattable), "mkfs.xfs")
		require.ErrorIs(t, r.Mount(t.Context(), r.dev, b), storage.ErrMissing)
		g, err := openGroup(t.Context(), r.dev)
		require.NoError(t, err)
		old, _ := g.find(b.LvName)
		require.NoError(t, os.Symlink(mapperDir+mapperName(g.name, b.ID), formatLink(old)))
		stray, err := os.Open(formatLink(old))
		require.NoError(t, err)
		require.ErrorContains(t, r.Provision(t.Context(), r.dev, b), "in use")
		require.NoError(t, stray.Close())

		r.start(t, b)
		require.NoFileExists(t, formatLink(old))
		r.lvm(t, "lvremove", "--yes", "--select", old.selector(), g.name)
		require.Equal(t, b.Claim, r.used(t), "a late lvremove finds nothing")
		require.NoError(t, g.read(t.Context()))
		require.NoError(t, g.finished(b.ID))
	})
}

func TestOnRealLVMOnlyABlankDiskBecomesADevice(t *testing.T) {
	if !guest.Enter(t, guest.Config{Disks: []uint64{64 * mib, 64 * mib, 32 * mib}}) {
		return
	}
	r := newRig(t, 0)

	t.Run("a disk that holds anything is refused and left alone", func(t *testing.T) {
		disk := guest.Disk(1)
		refused := func(dev state.Device, message string) {
			t.Helper()
			before := run(t, "wipefs", disk)
			_, err := r.Prepare(t.Context(), dev, []state.Device{r.dev})
			require.ErrorIs(t, err, storage.ErrRefused)
			require.ErrorContains(t, err, message)
			require.Equal(t, before, run(t, "wipefs", disk))
		}
		refused(newDevice(r.dev.Path), "already a device")
		_, err := r.Prepare(t.Context(), newDevice(r.dev.Path), nil)
		require.ErrorContains(t, err, "--reuse", "a device that has lost its record")
		id, err := r.Identify(t.Context(), r.dev.Path)
		require.NoError(t, err)
		require.Equal(t, r.dev.ID, id)
		_, err = r.Identify(t.Context(), disk)
		require.ErrorIs(t, err, storage.ErrRefused)
		refused(newDevice(guest.Disk(2)), "too small")
		refused(newDevice("/mnt"), "not a block device")
		refused(newDevice("/dev/absent"), "does not exist")
		refused(newDevice("ubdb"), "absolute")
		limited := newDevice(disk)
		limited.Limit = 1 << 30
		refused(limited, "give at most")

		f, err := os.OpenFile(disk, os.O_RDWR|unix.O_EXCL, 0)
		require.NoError(t, err)
		refused(newDevice(disk), "in use")
		_, err = f.WriteAt([]byte{0x55, 0xAA}, 510)
		require.NoError(t, err)
		require.NoError(t, f.Close())
		refused(newDevice(disk), "dos partition table")

		run(t, "mkfs.ext4", "-q", "-F", disk)
		refused(newDevice(disk), "holds ext4")
		run(t, "wipefs", "--all", disk)
		run(t, "lvm", "pvcreate", disk)
		refused(newDevice(disk), "holds LVM2_member")
		run(t, "wipefs", "--all", disk)
	})
	t.Run("a disk that has grown is used to its end, within the cap", func(t *testing.T) {
		run(t, "truncate", "--size", "64M", "/tmp/disk")
		dev, err := r.Prepare(t.Context(), newDevice(run(t, "losetup", "--find", "--show", "/tmp/disk")), nil)
		require.NoError(t, err)
		require.Equal(t, []uint64{40 * mib, 64 * mib}, []uint64{dev.Total, dev.Measured})
		run(t, "truncate", "--size", "128M", "/tmp/disk")
		run(t, "losetup", "--set-capacity", dev.Path)
		seen, err := storage.SizeAt(dev.Path)
		require.NoError(t, err)
		require.Equal(t, 128*mib, seen)

		dev.Limit = 108 * mib
		_, err = r.Measure(t.Context(), dev, nil)
		require.ErrorContains(t, err, "give at most")
		dev.Limit = 0
		dev, err = r.Measure(t.Context(), dev, nil)
		require.NoError(t, err)
		require.Equal(t, []uint64{104 * mib, 128 * mib}, []uint64{dev.Total, dev.Measured})
		require.NoError(t, r.Provision(t.Context(), dev, newBrick(100*mib, 100)))
	})
	t.Run("adding a device resumes from its own bare physical volume", func(t *testing.T) {
		dev := newDevice(guest.Disk(1))
		dev.Limit = 30 * mib
		first, err := r.Prepare(t.Context(), dev, nil)
		require.NoError(t, err)
		require.Equal(t, 28*mib, first.Total)
		again, err := r.Prepare(t.Context(), dev, nil)
		require.NoError(t, err)
		require.Equal(t, first, again)

		run(t, "lvm", "vgremove", first.VgName)
		again, err = r.Prepare(t.Context(), dev, nil)
		require.NoError(t, err)
		require.Equal(t, first, again)
	})
}
