package option

import (
	"maps"
	"net/http"

	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/option"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// readVolume finds the volume in the request's path, and the catalog.
func (p *Plugin) readVolume(snap *store.Snapshot, r *http.Request) (state.Volume, *option.Catalog, error) {
	v, ok := snap.Volume(mux.Vars(r)["volume"])
	if !ok || v.Pending {
		return v, nil, rest.Errorf(http.StatusNotFound, "volume not found")
	}
	catalog, err := p.installed.Catalog(r.Context())
	return v, catalog, err
}

func present(s option.Setting) api.Option {
	return api.Option{
		Name: s.Key, Value: s.Value, Modified: s.Modified, DefaultValue: s.Default, Level: api.OptionLevel(s.Level),
		Description: s.Description, StockNames: append([]string{}, s.StockNames...),
	}
}

func (p *Plugin) list(w http.ResponseWriter, r *http.Request) error {
	v, catalog, err := p.readVolume(p.read(w, r), r)
	if err != nil {
		return err
	}
	settings, err := catalog.List(v)
	if err != nil {
		return err
	}
	shown := make([]api.Option, len(settings))
	for i, s := range settings {
		shown[i] = present(s)
	}
	return rest.Reply(w, http.StatusOK, shown)
}

func (p *Plugin) get(w http.ResponseWriter, r *http.Request) error {
	snap := p.read(w, r)
	v, catalog, err := p.readVolume(snap, r)
	if err != nil {
		return err
	}
	name := mux.Vars(r)["option"]
	s, err := catalog.Get(snap, v, name)
	if err != nil {
		return rest.Errorf(http.StatusNotFound, "%v", err)
	}
	s.Key = name
	return rest.Reply(w, http.StatusOK, present(s))
}

func (p *Plugin) set(w http.ResponseWriter, r *http.Request) error {
	var req api.OptionSetRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	return p.amend(w, r, func(catalog *option.Catalog, pool option.Pool, v state.Volume) (option.Outcome, error) {
		return catalog.Set(pool, v, req.Options, allowed(req.OptionLevels))
	})
}

func (p *Plugin) reset(w http.ResponseWriter, r *http.Request) error {
	var req api.OptionResetRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	if !req.All && len(req.Options) == 0 {
		return rest.Invalid(`nothing to reset; give "options", or "all": true`)
	}
	return p.amend(w, r, func(catalog *option.Catalog, pool option.Pool, v state.Volume) (outcome option.Outcome, err error) {
		if req.All {
			outcome.Options, err = catalog.ResetAll(pool, v, req.Force)
		} else {
			outcome.Options, err = catalog.Reset(pool, v, req.Options, req.Force)
		}
		return outcome, err
	})
}

// amend gives a volume the options that decide returns.
func (p *Plugin) amend(
	w http.ResponseWriter, r *http.Request, decide func(*option.Catalog, option.Pool, state.Volume) (option.Outcome, error),
) error {
	catalog, err := p.installed.Catalog(r.Context())
	if err != nil {
		return err
	}
	var outcome option.Outcome
	shown, err := p.cfg.Volumes.Amend(r, func(c *store.Change, v *state.Volume) (err error) {
		if outcome, err = decide(catalog, c, *v); err != nil {
			return rest.Invalid("%v", err)
		}
		if !maps.Equal(outcome.Options, v.Options) {
			v.Options = outcome.Options
			c.Put(*v)
		}
		return nil
	})
	if err != nil {
		return err
	}
	p.cfg.Log.WithFields(logrus.Fields{
		"volume": shown.Name, "options": outcome.Options, "notes": outcome.Notes,
	}).Info("set the volume's options")
	shown.OptionNotes = append(shown.OptionNotes, outcome.Notes...)
	return rest.Reply(w, http.StatusOK, shown)
}
