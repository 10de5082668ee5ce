package peerapi

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/device"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	prepareDevice  mesh.Procedure[state.Device, state.Device] = "prepare-device"
	releaseDevice  mesh.Procedure[state.Device, struct{}]     = "release-device"
	identifyDevice mesh.Procedure[state.Device, uuid.UUID]    = "identify-device"
	resizeDevice   mesh.Procedure[state.Device, state.Device] = "resize-device"
)

func serveDevices(m *mesh.Mesh, devices *device.Manager) {
	prepareDevice.Serve(m, devices.Prepare)
	receive(m, releaseDevice, devices.Release)
	identifyDevice.Serve(m, devices.Identify)
	resizeDevice.Serve(m, devices.Resize)
}

// Prepare labels and measures a device.
func (c Client) Prepare(ctx context.Context, dev state.Device) (state.Device, error) {
	return call(ctx, c, prepareDevice, dev.PeerID, dev)
}

// Release takes the label off a device.
func (c Client) Release(ctx context.Context, dev state.Device) error {
	return send(ctx, c, releaseDevice, dev.PeerID, dev)
}

// IdentifyDevice reads the id on the disk at a device's path.
func (c Client) IdentifyDevice(ctx context.Context, dev state.Device) (uuid.UUID, error) {
	return call(ctx, c, identifyDevice, dev.PeerID, dev)
}

// Resize records a device's new limit.
func (c Client) Resize(ctx context.Context, dev state.Device) (state.Device, error) {
	return call(ctx, c, resizeDevice, dev.PeerID, dev)
}
