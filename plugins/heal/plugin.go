// Package heal serves the routes that start a heal, list what waits for one,
// and resolve split-brain.
package heal

import (
	"context"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"

	"github.com/bricklayer-storage/bricklayer/glusterfs/glfsheal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// maxRuns bounds the runs of glfsheal, each of which is a whole client.
const maxRuns = 4

// Healers reaches the peers' self-heal daemons and bricks.
type Healers interface {
	// Heal fails with transaction.ErrOffline for a peer that does not answer.
	Heal(ctx context.Context, peer uuid.UUID, request wire.HealRequest) error
	// Identify returns the files in the order of the query.
	Identify(ctx context.Context, q wire.FileQuery) ([]wire.File, error)
}

// Config is what a Plugin needs.
type Config struct {
	Store   *store.Store
	Healers Healers
	Log     logrus.FieldLogger
}

// Plugin serves the routes of healing.
type Plugin struct {
	cfg  Config
	runs *semaphore.Weighted
}

// New returns a Plugin.
func New(cfg Config) *Plugin { return &Plugin{cfg: cfg, runs: semaphore.NewWeighted(maxRuns)} }

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	const volume = "/v1/volumes/{volume}"
	return []rest.Route{
		{
			Name: "SelfHeal", Description: "Start a heal",
			Method: http.MethodPost, Path: volume + "/heal", Handler: p.start,
		},
		{
			Name: "SelfHealInfo", Description: "List what waits to be healed",
			Method: http.MethodGet, Path: volume + "/heal-info", Handler: p.info, Access: rest.Viewer,
		},
		{
			Name: "SelfHealInfo2", Description: "Sum up what waits to be healed, or list split-brain",
			Method: http.MethodGet, Path: volume + "/{view}/heal-info", Handler: p.info, Access: rest.Viewer,
		},
		{
			Name: "Split-Brain-Operations", Description: "Resolve split-brain",
			Method: http.MethodPost, Path: volume + "/split-brain/{policy}", Handler: p.resolve,
		},
	}
}

// healable finds the volume in the request's path, if it can be healed now. It
// has the slots that GlusterFS knows of.
func healable(snap *store.Snapshot, r *http.Request) (state.Volume, error) {
	v, ok := snap.Volume(mux.Vars(r)["volume"])
	switch {
	case !ok || v.Pending:
		return v, rest.Errorf(http.StatusNotFound, "volume not found")
	case !slices.ContainsFunc(v.Subvols, state.Subvol.Redundant):
		return v, rest.Invalid("volume %s is neither replicated nor dispersed, so it has no copies to heal", v.Name)
	case v.State != state.Started:
		return v, rest.Invalid("volume not started")
	}
	for _, sv := range v.Subvols {
		v = v.With(sv.WithoutQueued())
	}
	return v, nil
}

func replicated(v state.Volume) bool { return v.Subvols[0].Kind == state.Replicate }

// withGlfsheal runs use once few enough others run.
func (p *Plugin) withGlfsheal(ctx context.Context, snap *store.Snapshot, v state.Volume, use func(glfsheal.Client) error) error {
	layout := volfile.Layout{Volume: v, Bricks: snap.BricksIn(v), ClientPorts: volfile.ClientPorts(snap.Peers()), Format: snap.Format()}
	text, err := volfile.TrustedClient(layout)
	if err != nil {
		return err
	}
	if err := p.runs.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.runs.Release(1)
	client := glfsheal.Client{Volume: v.Name, Volfile: text}
	for _, b := range layout.Bricks {
		client.Bricks = append(client.Bricks, brickName(b))
	}
	return use(client)
}

func brickName(b state.Brick) string { return b.Host + ":" + b.Path }
