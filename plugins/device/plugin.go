// Package device serves the routes of devices.
package device

import (
	"context"
	"net/http"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Disks has the daemon of a device's peer label, resize and unlabel it. Errors keep
// their class: transaction.ErrOffline, storage.ErrRefused and
// storage.ErrDeviceMissing.
type Disks interface {
	Prepare(ctx context.Context, dev state.Device) (state.Device, error)
	// IdentifyDevice returns the id that the disk at dev.Path carries.
	IdentifyDevice(ctx context.Context, dev state.Device) (uuid.UUID, error)
	// Resize records dev.Limit with the total that it gives, and returns the record.
	Resize(ctx context.Context, dev state.Device) (state.Device, error)
	Release(ctx context.Context, dev state.Device) error
}

// Config is what a Plugin needs.
type Config struct {
	Store *store.Store
	Peers transaction.Peers
	Disks Disks
	Log   logrus.FieldLogger
}

// Plugin serves the routes of devices.
type Plugin struct{ cfg Config }

// New returns a Plugin.
func New(cfg Config) *Plugin { return &Plugin{cfg: cfg} }

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	const all, ofPeer, one = "/v1/devices", "/v1/devices/{peer}", "/v1/devices/{peer}/{device:.+}"
	return []rest.Route{
		{Name: "DeviceAdd", Description: "Add a device to a peer", Method: http.MethodPost, Path: ofPeer, Handler: p.add},
		{Name: "DevicesList", Description: "List all devices", Method: http.MethodGet, Path: all, Handler: p.list, Access: rest.Viewer},
		{
			Name: "DevicesInPeer", Description: "List a peer's devices", Method: http.MethodGet, Path: ofPeer, Handler: p.listOfPeer,
			Access: rest.Viewer,
		},
		{Name: "DeviceInfo", Description: "Show a device", Method: http.MethodGet, Path: one, Handler: p.get, Access: rest.Viewer},
		{Name: "DeviceEdit", Description: "Enable or disable a device", Method: http.MethodPost, Path: one, Handler: p.edit},
		{Name: "DeviceResize", Description: "Change or lift a device's cap", Method: http.MethodPut, Path: one, Handler: p.resize},
		{Name: "DeviceRemove", Description: "Remove a device that holds no bricks", Method: http.MethodDelete, Path: one, Handler: p.remove},
	}
}
