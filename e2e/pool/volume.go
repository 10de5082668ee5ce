package pool

import (
	"context"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

// VolumeSize holds a scenario's files and is quick to make.
const VolumeSize = 64 * MiB

// Replica3 asks for a volume of VolumeSize with three copies.
func Replica3(name string) api.VolumeCreateRequest {
	return api.VolumeCreateRequest{Name: name, Size: VolumeSize, Replica: 3}
}

// Bricks lists the bricks of all the subvolumes of a volume.
func Bricks(volume api.Volume) []api.Brick {
	var bricks []api.Brick
	for _, subvol := range volume.Subvols {
		bricks = append(bricks, subvol.Bricks...)
	}
	return bricks
}

// ReplacedBricks lists the former bricks that a volume keeps while it heals.
func ReplacedBricks(volume api.Volume) []api.Brick {
	var bricks []api.Brick
	for _, subvol := range volume.Subvols {
		bricks = append(bricks, subvol.ReplacedBricks...)
	}
	return bricks
}

// Image returns the path of a loop brick's image on its peer.
func Image(brick api.Brick) string { return fmt.Sprintf("%s/%s.img", brick.RootDevice, brick.ID) }

// AddDevice makes a directory and registers it as a loop device of size bytes.
func (p *Peer) AddDevice(dir string, size uint64) api.Device {
	p.t.Helper()
	p.Run("mkdir", "-p", dir)
	device, err := p.API.AddDevice(p.t.Context(), p.ID, api.DeviceAddRequest{Device: dir, Provisioner: api.ProvisionerLoop, Size: size})
	require.NoError(p.t, err)
	return device
}

// DeviceOf returns the DeviceDir of owner, as this peer reports it.
func (p *Peer) DeviceOf(owner *Peer) api.Device {
	p.t.Helper()
	device, err := p.API.Device(p.t.Context(), owner.ID, DeviceDir)
	require.NoError(p.t, err)
	return device
}

// Create makes a volume through this peer.
func (p *Peer) Create(request api.VolumeCreateRequest) api.Volume {
	p.t.Helper()
	volume, err := p.API.CreateVolume(p.t.Context(), request)
	require.NoError(p.t, err, "create %s through %s", request.Name, p.Name())
	return volume
}

// Start starts a volume through this peer.
func (p *Peer) Start(name string) api.Volume {
	p.t.Helper()
	volume, err := p.API.StartVolume(p.t.Context(), name, false)
	require.NoError(p.t, err, "start %s through %s", name, p.Name())
	return volume
}

// CreateStarted makes and starts a volume through this peer.
func (p *Peer) CreateStarted(request api.VolumeCreateRequest) api.Volume {
	p.t.Helper()
	return p.Start(p.Create(request).Name)
}

// Stop stops a volume through this peer.
func (p *Peer) Stop(name string) api.Volume {
	p.t.Helper()
	volume, err := p.API.StopVolume(p.t.Context(), name)
	require.NoError(p.t, err, "stop %s through %s", name, p.Name())
	return volume
}

// Delete deletes a volume through this peer.
func (p *Peer) Delete(name string) {
	p.t.Helper()
	require.NoError(p.t, p.API.DeleteVolume(p.t.Context(), name), "delete %s through %s", name, p.Name())
}

// Volume returns a volume as this peer reports it.
func (p *Peer) Volume(name string) api.Volume {
	p.t.Helper()
	volume, err := p.API.Volume(p.t.Context(), name)
	require.NoError(p.t, err)
	return volume
}

// BrickIn returns the one brick of a volume that is on this peer.
func (p *Peer) BrickIn(volume api.Volume) api.Brick {
	p.t.Helper()
	bricks := slices.DeleteFunc(Bricks(volume), func(b api.Brick) bool { return b.PeerID != p.ID })
	require.Len(p.t, bricks, 1, "bricks of %s on %s", volume.Name, p.Name())
	return bricks[0]
}

func (p *Peer) brickStatus(ctx context.Context, volume string) (api.BrickStatus, error) {
	bricks, err := p.API.VolumeBricks(ctx, volume)
	if err != nil {
		return api.BrickStatus{}, err
	}
	for _, brick := range bricks {
		if brick.Info.PeerID == p.ID {
			return brick, nil
		}
	}
	return api.BrickStatus{}, fmt.Errorf("it has none of %+v", bricks)
}
