package volume

import (
	"context"
	"net/http"
	"slices"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func notFound() error { return rest.Errorf(http.StatusNotFound, "volume not found") }

// find treats a pending volume as absent.
func find(snap *store.Snapshot, name string) (state.Volume, error) {
	v, ok := snap.Volume(name)
	if !ok || v.Pending {
		return v, notFound()
	}
	return v, nil
}

// read returns the pool's state, and the query that asks a peer about it.
func (p *Plugin) read(w http.ResponseWriter, r *http.Request) (*store.Snapshot, state.Query) {
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	if stale {
		return snap, state.Query{}
	}
	return snap, state.Query{Revision: snap.Revision}
}

// reports asks each owner of the volumes once.
func (p *Plugin) reports(ctx context.Context, q state.Query, volumes ...state.Volume) transaction.Answers {
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	if len(volumes) == 1 {
		q.VolumeID = volumes[0].ID
	}
	return transaction.Gather(ctx, p.cfg.Peers, transaction.Owners(volumes...), q)
}

func (p *Plugin) list(w http.ResponseWriter, r *http.Request) error {
	snap, q := p.read(w, r)
	volumes := slices.DeleteFunc(snap.Volumes(), func(v state.Volume) bool {
		return v.Pending || !rest.MatchesFilter(r, metadataOf(v))
	})
	answers := p.reports(r.Context(), q, volumes...)
	shown := make([]api.Volume, len(volumes))
	for i, v := range volumes {
		shown[i] = present(snap, v, answers)
	}
	return rest.Reply(w, http.StatusOK, shown)
}

func (p *Plugin) get(w http.ResponseWriter, r *http.Request) error {
	snap, q := p.read(w, r)
	v, err := find(snap, mux.Vars(r)["volume"])
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, present(snap, v, p.reports(r.Context(), q, v)))
}

func (p *Plugin) status(w http.ResponseWriter, r *http.Request) error {
	snap, q := p.read(w, r)
	v, err := find(snap, mux.Vars(r)["volume"])
	if err != nil {
		return err
	}
	if v.State != state.Started {
		return rest.Invalid("volume not started")
	}
	q.Usage = true
	answers := p.reports(r.Context(), q, v)
	return rest.Reply(w, http.StatusOK, api.VolumeStatus{
		Info:   present(snap, v, answers),
		Online: transaction.Quorate(v, answers, transaction.Serving),
		Size:   clientSize(v, answers),
	})
}

func (p *Plugin) bricks(w http.ResponseWriter, r *http.Request) error {
	snap, q := p.read(w, r)
	v, err := find(snap, mux.Vars(r)["volume"])
	if err != nil {
		return err
	}
	q.Usage = true
	answers := p.reports(r.Context(), q, v)
	var shown []api.BrickStatus
	for _, slot := range v.Slots() {
		shown = append(shown, presentBrickStatus(snap, slot, answers))
	}
	return rest.Reply(w, http.StatusOK, shown)
}
