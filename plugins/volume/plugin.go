// Package volume serves the routes of volumes and drains. The packages below it decide:
// placement where new bricks go, and repair when and how one is replaced.
package volume

import (
	"context"
	"net/http"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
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
	reader   reader
	changer  changer
	creator  creator
	expander expander
	replacer replacer
	drainer  drainer
}

// New returns a Plugin.
func New(cfg Config) *Plugin {
	vs := volumes{store: cfg.Store, peers: cfg.Peers}
	replacer := replacer{volumes: vs, repairs: cfg.Repairs, log: cfg.Log}
	return &Plugin{
		reader:  reader{volumes: vs},
		changer: changer{volumes: vs, log: cfg.Log},
		creator: creator{
			self: cfg.Self, volumes: vs, finder: cfg.Finder, finalizer: cfg.Finalizer, installed: &option.Installed{}, log: cfg.Log,
		},
		expander: expander{self: cfg.Self, volumes: vs, finder: cfg.Finder, finalizer: cfg.Finalizer, replicas: replacer, log: cfg.Log},
		replacer: replacer,
		drainer:  drainer{volumes: vs},
	}
}

// Amend commits what plan does to the volume in the request's path, takes its bricks
// through their start path, and returns it as the API shows it.
func (p *Plugin) Amend(r *http.Request, plan func(*store.Change, *state.Volume) error) (api.Volume, error) {
	shown, err := p.changer.amend(r, plan)
	return shown, withStatus(err)
}

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	const all, one = "/v1/volumes", "/v1/volumes/{volume}"
	routes := append([]rest.Route{
		{Name: "VolumeCreate", Description: "Create a volume", Method: http.MethodPost, Path: all, Handler: p.creator.create},
		{Name: "VolumeList", Description: "List the volumes", Method: http.MethodGet, Path: all, Handler: p.reader.list, Access: rest.Viewer},
		{Name: "VolumeInfo", Description: "Show a volume", Method: http.MethodGet, Path: one, Handler: p.reader.get, Access: rest.Viewer},
		{Name: "VolumeDelete", Description: "Delete a volume and its data", Method: http.MethodDelete, Path: one, Handler: p.changer.delete},
		{
			Name: "VolumeStatus", Description: "Show a volume as its clients see it", Method: http.MethodGet, Path: one + "/status",
			Handler: p.reader.status, Access: rest.Viewer,
		},
		{
			Name: "VolumeBricksStatus", Description: "Show a volume's bricks", Method: http.MethodGet, Path: one + "/bricks",
			Handler: p.reader.bricks, Access: rest.Viewer,
		},
		{Name: "VolumeStart", Description: "Start a volume", Method: http.MethodPost, Path: one + "/start", Handler: p.changer.start},
		{Name: "VolumeStop", Description: "Stop a volume", Method: http.MethodPost, Path: one + "/stop", Handler: p.changer.stop},
		{
			Name: "VolumeExpand", Description: "Give a volume more space or more copies", Method: http.MethodPost, Path: one + "/expand",
			Handler: p.expander.expand,
		},
		{Name: "EditVolume", Description: "Edit a volume's metadata", Method: http.MethodPost, Path: one + "/edit", Handler: p.changer.edit},
		{
			Name: "ReplaceBrick", Description: "Replace a brick of a volume", Method: http.MethodPost, Path: one + "/replacebrick",
			Handler: p.replacer.replaceBrick,
		},
	}, p.drainer.routes()...)
	for i, route := range routes {
		routes[i].Handler = func(w http.ResponseWriter, r *http.Request) error { return withStatus(route.Handler(w, r)) }
	}
	return routes
}
