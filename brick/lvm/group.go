package lvm

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/state"
)

// A device's id is the UUID of its physical volume and the name of its group.
func pvUUID(device uuid.UUID) string    { return hex.EncodeToString(device[:]) }
func groupName(device uuid.UUID) string { return "bl_" + pvUUID(device) }

// settings override the host's lvm.conf. dmeventd could extend a pool past its
// claim. Each change archives the whole group, by default for 30 days. And from
// LVM 2.03.26 a report would carry its errors on standard output.
const settings = "activation/monitoring=0 backup/retain_days=0 backup/retain_min=10 log/report_command_log=0"

// lvm runs an LVM command that sees no disk but the given one, or all disks if
// that is empty.
func lvm(ctx context.Context, disk, name string, args ...string) ([]byte, error) {
	scope := []string{"--devices", disk}
	if disk == "" {
		scope = []string{"--devicesfile", ""}
	}
	out, err := command.Run(ctx, "lvm", slices.Concat([]string{name, "--config", settings}, scope, args)...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return out, nil
}

// findDisk looks for the device at its path, and then on every disk. It
// fails with storage.ErrDeviceMissing if none carries its id.
func findDisk(ctx context.Context, dev state.Device) (physical, error) {
	if pv, err := findAmong(ctx, dev.Path, dev); err == nil {
		return pv, nil
	}
	return findAmong(ctx, "", dev)
}

// findGroup is findDisk for a device that must have its volume group.
func findGroup(ctx context.Context, dev state.Device) (physical, error) {
	pv, err := findDisk(ctx, dev)
	if name := groupName(dev.ID); err == nil && pv.Group != name {
		return pv, storage.Errorf(storage.ErrDeviceMissing,
			"device %s is not available: %s has lost its volume group %s; restore it with vgcfgrestore", dev.Path, pv.Path, name)
	}
	return pv, err
}

func findAmong(ctx context.Context, disk string, dev state.Device) (physical, error) {
	out, err := lvm(ctx, disk, "pvs", reportArgs(physicalFields)...)
	if err != nil {
		return physical{}, err
	}
	pvs, err := parsePhysical(out)
	if err != nil {
		return physical{}, err
	}
	for _, pv := range pvs {
		if pv.is(dev.ID) {
			return pv, nil
		}
	}
	return physical{}, storage.Errorf(storage.ErrDeviceMissing,
		"device %s is not available: no disk carries its volume group %s; attach that disk", dev.Path, groupName(dev.ID))
}

// group is a device's volume group, as last read.
type group struct {
	name, disk string
	volumes    []volume
}

func openGroup(ctx context.Context, dev state.Device) (*group, error) {
	g := &group{name: groupName(dev.ID), disk: dev.Path}
	// LVM has one exit status for all failures, so only a search tells whether
	// this one means that the group is not there.
	var exit *command.Error
	if err := g.read(ctx); !errors.As(err, &exit) {
		return g, err
	}
	pv, err := findGroup(ctx, dev)
	if err != nil {
		return nil, err
	}
	g.disk = pv.Path
	return g, g.read(ctx)
}

func (g *group) read(ctx context.Context) error {
	out, err := lvm(ctx, g.disk, "lvs", append(reportArgs(volumeFields), "--all", g.name)...)
	if err == nil {
		g.volumes, err = parseVolumes(out)
	}
	return err
}

func (g *group) run(ctx context.Context, name string, args ...string) error {
	_, err := lvm(ctx, g.disk, name, args...)
	return err
}

// path is how LVM's commands name one of the group's volumes.
func (g *group) path(name string) string { return g.name + "/" + name }

func (g *group) find(name string) (volume, bool) {
	i := slices.IndexFunc(g.volumes, func(v volume) bool { return v.Name == name })
	if i < 0 {
		return volume{}, false
	}
	return g.volumes[i], true
}

// finished fails with storage.ErrMissing unless Provision got to its end.
func (g *group) finished(brick uuid.UUID) error {
	if thin, _ := g.find(thinName(brick)); !thin.ready() {
		return storage.Errorf(storage.ErrMissing, "the brick's logical volume %s is missing or unfinished", g.path(thinName(brick)))
	}
	return nil
}

// needRoom fails with storage.ErrNoRoom unless more bytes fit within total.
func (g *group) needRoom(more, total uint64) error {
	var used uint64
	for _, v := range g.volumes {
		used += v.takes()
	}
	if more > total-min(used, total) {
		return storage.Errorf(storage.ErrNoRoom,
			"device %s has no room for %s more: its logical volumes take %s of %s; those of dropped bricks must go first",
			g.disk, humanize.IBytes(more), humanize.IBytes(used), humanize.IBytes(total))
	}
	return nil
}

// remove destroys the volumes that match, and makes sure that they are gone.
// It selects them by UUID: were the command to outlive the daemon, it could
// not touch later volumes of the same names.
func (g *group) remove(ctx context.Context, match func(volume) bool) error {
	var terms []string
	for _, v := range g.volumes {
		if match(v) {
			terms = append(terms, v.selector())
			if err := revokeLink(v); err != nil {
				return err
			}
		}
	}
	if len(terms) == 0 {
		return nil
	}
	if err := g.run(ctx, "lvremove", "--yes", "--select", strings.Join(terms, "||"), g.name); err != nil {
		return err
	}
	if err := g.read(ctx); err != nil {
		return err
	}
	if i := slices.IndexFunc(g.volumes, match); i >= 0 {
		return fmt.Errorf("lvremove left %s in place", g.path(g.volumes[i].Name))
	}
	return nil
}

// removeSpare removes the spare metadata volume that LVM adds whenever a
// pool's metadata grows. It belongs to no brick's claim.
func (g *group) removeSpare(ctx context.Context) error {
	i := slices.IndexFunc(g.volumes, volume.spare)
	if i < 0 {
		return nil
	}
	if err := g.run(ctx, "lvremove", "--yes", g.path(strings.Trim(g.volumes[i].Name, "[]"))); err != nil {
		return err
	}
	g.volumes = slices.Delete(g.volumes, i, i+1)
	return nil
}
