// Package option serves the routes of volume options, option groups and cluster
// options.
package option

import (
	"net/http"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/option"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Volumes changes volumes.
type Volumes interface {
	// Amend commits what plan does to the volume in the request's path, takes
	// its bricks through their start path, and returns it as the API shows it.
	Amend(r *http.Request, plan func(*store.Change, *state.Volume) error) (api.Volume, error)
}

// Config is what a Plugin needs.
type Config struct {
	Store   *store.Store
	Volumes Volumes
	Log     logrus.FieldLogger
}

// Plugin serves the routes of options.
type Plugin struct {
	cfg       Config
	installed option.Installed
}

// New returns a Plugin. It reads nothing of GlusterFS until a request needs it.
func New(cfg Config) *Plugin { return &Plugin{cfg: cfg} }

// Routes lists the plugin's routes. They must be tried before those of volumes,
// which would take "options-group" for the name of one.
func (p *Plugin) Routes() []rest.Route {
	const groups, options, cluster = "/v1/volumes/options-group", "/v1/volumes/{volume}/options", "/v1/cluster/options"
	return []rest.Route{
		{
			Name: "OptionGroupList", Description: "List the option groups", Method: http.MethodGet, Path: groups, Handler: p.listGroups,
			Access: rest.Viewer,
		},
		{
			Name: "OptionGroupCreate", Description: "Make or replace a custom option group", Method: http.MethodPost, Path: groups,
			Handler: p.putGroup,
		},
		{
			Name: "OptionGroupDelete", Description: "Delete a custom option group", Method: http.MethodDelete, Path: groups + "/{group}",
			Handler: p.deleteGroup,
		},
		{
			Name: "VolumeOptionsGet", Description: "List a volume's options", Method: http.MethodGet, Path: options, Handler: p.list,
			Access: rest.Viewer,
		},
		{
			Name: "VolumeOptionGet", Description: "Show one option of a volume", Method: http.MethodGet, Path: options + "/{option:.+}",
			Handler: p.get, Access: rest.Viewer,
		},
		{Name: "VolumeOptions", Description: "Set options of a volume", Method: http.MethodPost, Path: options, Handler: p.set},
		{
			Name: "VolumeReset", Description: "Return options of a volume to their defaults", Method: http.MethodDelete, Path: options,
			Handler: p.reset,
		},
		{
			Name: "GetClusterOptions", Description: "List the cluster options", Method: http.MethodGet, Path: cluster, Handler: p.listCluster,
			Access: rest.Viewer,
		},
		{Name: "SetClusterOptions", Description: "Set cluster options", Method: http.MethodPost, Path: cluster, Handler: p.setCluster},
	}
}

func (p *Plugin) read(w http.ResponseWriter, r *http.Request) *store.Snapshot {
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	return snap
}

func allowed(levels api.OptionLevels) option.Allow {
	return option.Allow{Advanced: levels.AllowAdvanced, Experimental: levels.AllowExperimental, Deprecated: levels.AllowDeprecated}
}
