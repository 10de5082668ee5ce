package volume

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// reader serves the routes that show volumes.
type reader struct{ volumes volumes }

// limitOf returns 0 for a list that is not paged.
func limitOf(query url.Values) (int, error) {
	if !query.Has(api.QueryLimit) {
		return 0, nil
	}
	limit, err := strconv.Atoi(query.Get(api.QueryLimit))
	if err != nil || limit < 1 || limit > api.MaxPage {
		return 0, rest.Invalid("query parameter %q is %q; give a number from 1 to %d, or leave it out to list all",
			api.QueryLimit, query.Get(api.QueryLimit), api.MaxPage)
	}
	return limit, nil
}

func (h reader) list(w http.ResponseWriter, r *http.Request) error {
	limit, err := limitOf(r.URL.Query())
	if err != nil {
		return err
	}
	snap, q := h.volumes.read(w, r)
	var volumes []state.Volume
	for v := range snap.VolumesAfter(r.URL.Query().Get(api.QueryAfter)) {
		if v.Pending || !rest.MatchesFilter(r, metadataOf(v)) {
			continue
		}
		volumes = append(volumes, v)
		if len(volumes) == limit {
			break
		}
	}
	answers := h.volumes.reports(r.Context(), q, volumes...)
	shown := make([]api.Volume, len(volumes))
	for i, v := range volumes {
		shown[i] = present(snap, v, answers)
	}
	return rest.Reply(w, http.StatusOK, shown)
}

func (h reader) get(w http.ResponseWriter, r *http.Request) error {
	snap, q := h.volumes.read(w, r)
	v, err := find(snap, mux.Vars(r)["volume"])
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, present(snap, v, h.volumes.reports(r.Context(), q, v)))
}

func (h reader) status(w http.ResponseWriter, r *http.Request) error {
	snap, q := h.volumes.read(w, r)
	v, err := find(snap, mux.Vars(r)["volume"])
	if err != nil {
		return err
	}
	if v.State != state.Started {
		return rest.Invalid("volume not started")
	}
	q.Usage = true
	answers := h.volumes.reports(r.Context(), q, v)
	return rest.Reply(w, http.StatusOK, api.VolumeStatus{
		Info:   present(snap, v, answers),
		Online: transaction.Quorate(v, answers, transaction.Serving),
		Size:   clientSize(snap, v, answers),
	})
}

func (h reader) bricks(w http.ResponseWriter, r *http.Request) error {
	snap, q := h.volumes.read(w, r)
	v, err := find(snap, mux.Vars(r)["volume"])
	if err != nil {
		return err
	}
	q.Usage = true
	answers := h.volumes.reports(r.Context(), q, v)
	var shown []api.BrickStatus
	for _, slot := range v.Slots() {
		shown = append(shown, presentBrickStatus(snap, slot, answers))
	}
	return rest.Reply(w, http.StatusOK, shown)
}
