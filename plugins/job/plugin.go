// Package job serves the routes of jobs.
package job

import (
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Plugin serves the routes of jobs.
type Plugin struct {
	store *store.Store
	jobs  job.Tracker
}

// New returns a Plugin, and has each commit of the store keep the records of the jobs.
// Call it before the store is used.
func New(s *store.Store, kinds ...job.Kind) *Plugin {
	p := &Plugin{store: s, jobs: kinds}
	s.AfterEachPlan(func(c *store.Change) { p.jobs.Track(c, time.Now().UTC()) })
	return p
}

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	const all, one = "/v1/jobs", "/v1/jobs/{job}"
	return []rest.Route{
		{Name: "JobList", Description: "List the jobs", Method: http.MethodGet, Path: all, Handler: p.list, Access: rest.Viewer},
		{Name: "JobInfo", Description: "Show a job", Method: http.MethodGet, Path: one, Handler: p.get, Access: rest.Viewer},
		{Name: "JobPause", Description: "Pause a job", Method: http.MethodPost, Path: one + "/pause", Handler: p.setPaused(true)},
		{Name: "JobResume", Description: "Resume a paused job", Method: http.MethodPost, Path: one + "/resume", Handler: p.setPaused(false)},
	}
}

func (p *Plugin) list(w http.ResponseWriter, r *http.Request) error {
	snap, stale := p.store.Read(r.Context())
	rest.MarkStale(w, stale)
	return rest.Reply(w, http.StatusOK, show(r.Context(), p.jobs, snap, stale, p.jobs.List(snap, time.Now().UTC())))
}

func (p *Plugin) get(w http.ResponseWriter, r *http.Request) error {
	id, err := idOf(r)
	if err != nil {
		return err
	}
	snap, stale := p.store.Read(r.Context())
	rest.MarkStale(w, stale)
	return p.reply(w, r, snap, stale, id)
}

func (p *Plugin) setPaused(paused bool) rest.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := idOf(r)
		if err != nil {
			return err
		}
		if err := rest.Decode(r, &struct{}{}); err != nil {
			return err
		}
		snap, err := p.store.Update(r.Context(), func(c *store.Change) error { return p.jobs.SetPaused(c, id, paused, time.Now().UTC()) })
		if err != nil {
			return withStatus(err)
		}
		return p.reply(w, r, snap, false, id)
	}
}

func (p *Plugin) reply(w http.ResponseWriter, r *http.Request, snap *store.Snapshot, stale bool, id uuid.UUID) error {
	found, err := p.jobs.Find(snap, id, time.Now().UTC())
	if err != nil {
		return withStatus(err)
	}
	return rest.Reply(w, http.StatusOK, show(r.Context(), p.jobs, snap, stale, []state.Job{found})[0])
}

func idOf(r *http.Request) (uuid.UUID, error) {
	text := mux.Vars(r)["job"]
	id, err := uuid.Parse(text)
	if err != nil {
		return id, rest.Invalid("%q is not a job's id; GET /v1/jobs lists them", text)
	}
	return id, nil
}

func withStatus(err error) error {
	switch {
	case errors.Is(err, job.ErrNotFound):
		return rest.Errorf(http.StatusNotFound, "%v", err)
	case errors.Is(err, job.ErrEnded):
		return rest.Errorf(http.StatusConflict, "%v", err)
	}
	return err
}
