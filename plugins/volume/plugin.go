// Package volume serves the routes of volumes, and decides where their bricks go.
package volume

import (
	"context"
	"net/http"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/glusterfs/option"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Repairs gives slots new bricks. A repair.Repairer is one.
type Repairs interface {
	Replace(ctx context.Context, snap *store.Snapshot, v state.Volume, req repair.ReplaceRequest) error
	AddReplicas(ctx context.Context, snap *store.Snapshot, v state.Volume, req repair.ReplicaRequest) error
}

// Finalizer takes over abandoned creates and expansions. A pending.Finalizer is one.
type Finalizer interface {
	// Hold keeps it from one that a request is seeing through.
	Hold(id uuid.UUID) (release func())
}

// Config is what a Plugin needs.
type Config struct {
	// Self is this daemon's peer.
	Self      uuid.UUID
	Store     *store.Store
	Peers     transaction.Peers
	Finder    *candidate.Finder
	Repairs   Repairs
	Finalizer Finalizer
	Log       logrus.FieldLogger
}

// Plugin serves the routes of volumes.
type Plugin struct {
	cfg       Config
	installed option.Installed
}

// New returns a Plugin.
func New(cfg Config) *Plugin { return &Plugin{cfg: cfg} }

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	const all, one = "/v1/volumes", "/v1/volumes/{volume}"
	routes := append([]rest.Route{
		{Name: "VolumeCreate", Description: "Create a volume", Method: http.MethodPost, Path: all, Handler: p.create},
		{Name: "VolumeList", Description: "List the volumes", Method: http.MethodGet, Path: all, Handler: p.list, Access: rest.Viewer},
		{Name: "VolumeInfo", Description: "Show a volume", Method: http.MethodGet, Path: one, Handler: p.get, Access: rest.Viewer},
		{Name: "VolumeDelete", Description: "Delete a volume and its data", Method: http.MethodDelete, Path: one, Handler: p.delete},
		{Name: "VolumeStatus", Description: "Show a volume as its clients see it", Method: http.MethodGet, Path: one + "/status", Handler: p.status, Access: rest.Viewer},
		{Name: "VolumeBricksStatus", Description: "Show a volume's bricks", Method: http.MethodGet, Path: one + "/bricks", Handler: p.bricks, Access: rest.Viewer},
		{Name: "VolumeStart", Description: "Start a volume", Method: http.MethodPost, Path: one + "/start", Handler: p.start},
		{Name: "VolumeStop", Description: "Stop a volume", Method: http.MethodPost, Path: one + "/stop", Handler: p.stop},
		{Name: "VolumeExpand", Description: "Give a volume more space or more copies", Method: http.MethodPost, Path: one + "/expand", Handler: p.expand},
		{Name: "EditVolume", Description: "Edit a volume's metadata", Method: http.MethodPost, Path: one + "/edit", Handler: p.edit},
		{Name: "ReplaceBrick", Description: "Replace a brick of a volume", Method: http.MethodPost, Path: one + "/replacebrick", Handler: p.replaceBrick},
	}, p.drainRoutes()...)
	for i, route := range routes {
		routes[i].Handler = func(w http.ResponseWriter, r *http.Request) error { return withStatus(route.Handler(w, r)) }
	}
	return routes
}
