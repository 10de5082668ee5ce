// Package device serves the routes of devices.
package device

import (
	"context"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Disks has the daemon of a device's peer label and unlabel it. Errors keep
// their class: transaction.ErrOffline, storage.ErrRefused and
// storage.ErrDeviceMissing.
type Disks interface {
	Prepare(ctx context.Context, dev state.Device) (state.Device, error)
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
func (p *Plugin) Routes() []rest.Route { return nil }
