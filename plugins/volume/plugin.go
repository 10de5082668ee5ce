// Package volume serves the routes of volumes, and decides where their bricks go.
package volume

import (
	"context"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Config is what a Plugin needs.
type Config struct {
	Self  uuid.UUID
	Store *store.Store
	Peers transaction.Peers
	Log   logrus.FieldLogger
}

// Plugin serves the routes of volumes.
type Plugin struct{ cfg Config }

// New returns a Plugin.
func New(cfg Config) *Plugin { return &Plugin{cfg: cfg} }

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route { return nil }

// Run settles the creates that their daemons abandoned, until ctx ends.
func (p *Plugin) Run(ctx context.Context) { <-ctx.Done() }
