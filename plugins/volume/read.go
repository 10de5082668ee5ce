package volume

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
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
func (p *Plugin) read(w http.ResponseWriter, r *http.Request) (*store.Snapshot, wire.Query) {
	snap, stale := p.cfg.Store.Read(r.Context())
	rest.MarkStale(w, stale)
	if stale {
		return snap, wire.Query{}
	}
	return snap, wire.Query{Revision: snap.Revision}
}

// reports asks each owner of the volumes once.
func (p *Plugin) reports(ctx context.Context, q wire.Query, volumes ...state.Volume) transaction.Answers {
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	if len(volumes) == 1 {
		q.VolumeID = volumes[0].ID
	} else if len(volumes) <= api.MaxPage {
		for _, v := range volumes {
			q.VolumeIDs = append(q.VolumeIDs, v.ID)
		}
	}
	return transaction.Gather(ctx, p.cfg.Peers, transaction.Owners(volumes...), q)
}

// limitOf returns 0 for a list that is not paged.
func limitOf(query url.Values) (int, error) {
	if !query.Has(api.QueryLimit) {
		return 0, nil
	}
	limit, err := strconv.Atoi(query.Get(api.QueryLimit))
	if err != nil || limit < 1 || limit > api.MaxPage {
		return 0, rest.Invalid("query parameter %q is %q; give a number from 1 to %d, or leave it out to list all", api.QueryLimit, query.Get(api.QueryLimit), api.MaxPage)
	}
	return limit, nil
}

func (p *Plugin) list(w http.ResponseWriter, r *http.Request) error {
	limit, err := limitOf(r.URL.Query())
	if err != nil {
		return err
	}
	snap, q := p.read(w, r)
	var volumes []state.Volume
	for v := range snap.VolumesAfter(r.URL.Query().Get(api.QueryAfter)) {
		if v.Pending || !rest.MatchesFilter(r, metadataOf(v)) {
			continue
		}
		if volumes = append(volumes, v); len(volumes) == limit {
			break
		}
	}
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
		Size:   clientSize(snap, v, answers),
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
