package lvm

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Identify reads the id of a disk whose volume group is named after it.
func (*Provisioner) Identify(ctx context.Context, path string) (uuid.UUID, error) {
	if _, err := diskSize(path); err != nil {
		return uuid.Nil, err
	}
	found, err := probe(ctx, path)
	if err != nil {
		return uuid.Nil, err
	}
	// The UUIDs that LVM makes up are not hexadecimal.
	id, _ := uuid.Parse(strings.ReplaceAll(found.uuid, "-", ""))
	if dev := (state.Device{ID: id, Path: path}); found.is(dev) {
		pv, err := findAmong(ctx, path, dev)
		if err != nil || pv.Group == groupName(id) {
			return id, err
		}
	}
	return uuid.Nil, refuse("%s holds no volume group of a device; add it without reuse", path)
}
