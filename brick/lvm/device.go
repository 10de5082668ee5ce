package lvm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/state"
)

// header is what precedes a disk's first extent: LVM's label, and 16 MiB for
// the group's metadata.
const header = 17 * storage.MiB

func refuse(format string, args ...any) error {
	return storage.Errorf(storage.ErrRefused, format, args...)
}

// Prepare makes a volume group on a blank block device. The physical volume
// gets dev.ID as its UUID, so one that an interrupted call left is told from
// anyone else's.
func (p *Provisioner) Prepare(ctx context.Context, dev state.Device, others []state.Device) (state.Device, error) {
	// Two devices may name one disk, so they share a lock.
	unlock, err := p.lock(ctx, uuid.Nil)
	if err != nil {
		return dev, err
	}
	defer unlock()

	size, err := diskSize(dev.Path)
	if err != nil {
		return dev, err
	}
	found, err := probe(ctx, dev.Path)
	if err != nil {
		return dev, err
	}
	if !found.is(dev) {
		if err := found.refusal(dev.Path, others); err != nil {
			return dev, err
		}
		if _, err := total(dev, extentsOn(size), 0); err != nil {
			return dev, err
		}
		if err := checkIdle(dev.Path); err != nil {
			return dev, err
		}
		_, err = lvm(ctx, dev.Path, "pvcreate", "--uuid", pvUUID(dev.ID), "--norestorefile",
			"--metadatasize", "16m", "--dataalignment", "1m", dev.Path)
		if err != nil {
			return dev, err
		}
	}

	name := groupName(dev.ID)
	pv, err := findAmong(ctx, dev.Path, dev)
	if err == nil && pv.Group == "" {
		_, err = lvm(ctx, dev.Path, "vgcreate", "--physicalextentsize", extents(1), "--setautoactivation", "n",
			"--addtag", formatTag+strconv.Itoa(state.FirstFormat), name, dev.Path)
		if err == nil {
			pv, err = findAmong(ctx, dev.Path, dev)
		}
	}
	if err != nil {
		return dev, err
	}
	if pv.Group != name {
		return dev, refuse("%s now belongs to volume group %s; use another disk", dev.Path, pv.Group)
	}
	dev.ExtentSize, dev.VgName = ExtentSize, name
	return fit(ctx, dev, pv)
}

// Measure extends the group to the end of its disk.
func (p *Provisioner) Measure(ctx context.Context, dev state.Device, _ []state.Device) (state.Device, error) {
	unlock, err := p.lock(ctx, dev.ID)
	if err != nil {
		return dev, err
	}
	defer unlock()
	pv, err := findGroup(ctx, dev)
	if err != nil {
		return dev, err
	}
	return fit(ctx, dev, pv)
}

func extentsOn(disk uint64) uint64 { return (disk - min(disk, header)) / ExtentSize }

// fit has the group take all of its disk, and fills in Total and Measured. It
// never makes a group smaller.
func fit(ctx context.Context, dev state.Device, pv physical) (state.Device, error) {
	disk, err := diskSize(pv.Path)
	if err != nil {
		return dev, err
	}
	used := uint64(pv.Extents - pv.Free)
	if _, err := total(dev, extentsOn(disk), used); err != nil {
		return dev, err
	}
	if extentsOn(disk) > uint64(pv.Extents) {
		if _, err := lvm(ctx, pv.Path, "pvresize", pv.Path); err != nil {
			return dev, err
		}
		if pv, err = findAmong(ctx, pv.Path, dev); err != nil {
			return dev, err
		}
	}
	size, err := total(dev, min(uint64(pv.Extents), extentsOn(disk)), used)
	if err != nil {
		return dev, err
	}
	dev.Total, dev.Measured = size, disk
	return dev, nil
}

// total applies dev.Limit to a group of so many extents. The repair of a thin
// pool writes its metadata anew, so room for the largest is kept back, unless
// bricks use it already.
func total(dev state.Device, count, used uint64) (uint64, error) {
	size := max(count-metadataFor(count), min(used, count)) * ExtentSize
	limit, least := dev.Limit-dev.Limit%ExtentSize, Claim(MinSize, 100)
	switch {
	case size < least:
		return 0, refuse("%s is too small for a brick; use a disk of at least %s", dev.Path, humanize.IBytes(header+least+ExtentSize))
	case dev.Limit == 0:
		return size, nil
	case limit < least:
		return 0, refuse("size %s is less than the smallest brick takes; give at least %s", humanize.IBytes(dev.Limit), humanize.IBytes(least))
	case limit > size:
		return 0, refuse("size %s is more than %s has; give at most %d bytes (%s)",
			humanize.IBytes(dev.Limit), dev.Path, size, humanize.IBytes(size))
	}
	return limit, nil
}

// diskSize refuses a path that is not that of a block device.
func diskSize(path string) (uint64, error) {
	// LVM would read a comma as the end of the path.
	if !filepath.IsAbs(path) || strings.Contains(path, ",") {
		return 0, refuse("device path %q must be absolute and hold no comma, like /dev/sdb", path)
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, refuse("%s does not exist; lsblk lists this peer's disks", path)
	case err != nil:
		return 0, refuse("%w; lsblk lists this peer's disks", err)
	case info.Mode().Type() != fs.ModeDevice:
		return 0, refuse("%s is not a block device; the lvm provisioner takes a block device, and loop a directory", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return 0, refuse("%w; give a disk that the daemon can use", err)
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, fmt.Errorf("measure the disk: %w", err)
	}
	return uint64(size), nil
}

// checkIdle refuses a disk that is mounted, or is part of another device.
func checkIdle(path string) error {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_EXCL, 0)
	if errors.Is(err, unix.EBUSY) {
		return refuse("%s is in use; lsblk shows by what. Free it, or use another disk", path)
	}
	if err != nil {
		return fmt.Errorf("examine the disk: %w", err)
	}
	return f.Close()
}

// signature is what blkid recognises on a disk. It is zero for a blank one.
type signature struct{ kind, uuid string }

func probe(ctx context.Context, path string) (signature, error) {
	const nothingFound, ambiguous = 2, 8
	out, err := command.Run(ctx, "blkid", "--probe", "--output", "export", path)
	var exit *command.Error
	switch {
	case errors.As(err, &exit) && exit.ExitCode == nothingFound && exit.Stderr == "":
		return signature{}, nil
	case errors.As(err, &exit) && exit.ExitCode == ambiguous:
		return signature{kind: "several signatures"}, nil
	case err != nil:
		return signature{}, fmt.Errorf("examine %s: %w", path, err)
	}
	return parseSignature(out), nil
}

// parseSignature ignores the PART_ENTRY lines, which a blank partition has too.
func parseSignature(out []byte) signature {
	fields := list(strings.Split(string(out), "\n"))
	if kind := fields.value("TYPE="); kind != "" {
		return signature{kind, fields.value("UUID=")}
	}
	if table := fields.value("PTTYPE="); table != "" {
		return signature{kind: "a " + table + " partition table"}
	}
	return signature{}
}

func (s signature) is(dev state.Device) bool {
	return s.kind == "LVM2_member" && physical{UUID: s.uuid}.is(dev.ID)
}

// refusal is nil for a blank disk.
func (s signature) refusal(path string, others []state.Device) error {
	if s.kind == "" {
		return nil
	}
	for _, other := range others {
		if s.is(other) {
			return refuse("%s is already a device, added as %s; use that one", path, other.Path)
		}
	}
	if s.kind == "LVM2_member" && uuid.Validate(strings.ReplaceAll(s.uuid, "-", "")) == nil {
		return refuse("%s was a device before; if no pool uses it now, add it with reuse (--reuse) to keep its bricks", path)
	}
	return refuse("%s holds %s; use a blank disk, or, if nothing on it is needed, erase it with wipefs --all %[1]s", path, s.kind)
}

// Release removes the volume group and the physical volume.
func (p *Provisioner) Release(ctx context.Context, dev state.Device) error {
	unlock, err := p.lock(ctx, dev.ID)
	if err != nil {
		return err
	}
	defer unlock()

	pv, err := findDisk(ctx, dev)
	if errors.Is(err, storage.ErrDeviceMissing) {
		return nil
	}
	if err != nil {
		return err
	}
	g := &group{name: groupName(dev.ID), disk: pv.Path}
	switch pv.Group {
	case "":
	case g.name:
		if err := g.removeIfEmpty(ctx); err != nil {
			return err
		}
	default:
		return nil // The disk has been put to another use.
	}
	return g.run(ctx, "pvremove", g.disk)
}

// removeIfEmpty removes the group if it is empty.
func (g *group) removeIfEmpty(ctx context.Context) error {
	if err := g.read(ctx); err != nil {
		return err
	}
	for _, v := range g.volumes {
		if !v.hidden() {
			return refuse("device %s still holds logical volume %s; it must be removed first", g.disk, g.path(v.Name))
		}
	}
	if err := g.removeSpare(ctx); err != nil {
		return err
	}
	return g.run(ctx, "vgremove", g.name)
}
