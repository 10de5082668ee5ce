package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// AddDevice registers storage of a peer.
func (c *Client) AddDevice(ctx context.Context, peer uuid.UUID, req api.DeviceAddRequest) (api.Device, error) {
	return fetch[api.Device](ctx, c, newCall(http.MethodPost, http.StatusCreated, req, "v1", "devices", peer.String()))
}

// Devices lists the devices of every peer.
func (c *Client) Devices(ctx context.Context) ([]api.Device, error) {
	return fetch[[]api.Device](ctx, c, get("v1", "devices"))
}

// PeerDevices lists the devices of one peer.
func (c *Client) PeerDevices(ctx context.Context, peer uuid.UUID) ([]api.Device, error) {
	return fetch[[]api.Device](ctx, c, get("v1", "devices", peer.String()))
}

// Device returns the device of a peer that has the given path.
func (c *Client) Device(ctx context.Context, peer uuid.UUID, device string) (api.Device, error) {
	devices, err := fetch[[]api.Device](ctx, c, get(devicePath(peer, device)...))
	if err != nil {
		return api.Device{}, err
	}
	if len(devices) != 1 {
		return api.Device{}, fmt.Errorf("asked for device %s and got %d devices", device, len(devices))
	}
	return devices[0], nil
}

// SetDeviceState opens a device to new bricks or closes it to them.
func (c *Client) SetDeviceState(ctx context.Context, peer uuid.UUID, device string, state api.DeviceState) error {
	return c.do(ctx, newCall(http.MethodPost, http.StatusOK, api.DeviceEditRequest{State: state}, devicePath(peer, device)...))
}

// ResizeDevice caps what bricks may take from a device. A size of 0 lifts the cap.
func (c *Client) ResizeDevice(ctx context.Context, peer uuid.UUID, device string, size uint64) (api.Device, error) {
	return fetch[api.Device](ctx, c, newCall(http.MethodPut, http.StatusOK, api.DeviceResizeRequest{Size: &size}, devicePath(peer, device)...))
}

// RemoveDevice drops a device that holds no bricks.
func (c *Client) RemoveDevice(ctx context.Context, peer uuid.UUID, device string) error {
	return c.do(ctx, remove(devicePath(peer, device)...))
}

// ForceRemoveDevice gives up a dead disk, bricks and all.
func (c *Client) ForceRemoveDevice(ctx context.Context, peer uuid.UUID, device string) error {
	return c.do(ctx, remove(devicePath(peer, device)...).withQuery(url.Values{"force": {"true"}}))
}

func devicePath(peer uuid.UUID, device string) []string {
	segments := strings.Split(strings.TrimPrefix(path.Clean(device), "/"), "/")
	return append([]string{"v1", "devices", peer.String()}, segments...)
}
