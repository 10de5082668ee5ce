package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func (p *Plugin) adopt(w http.ResponseWriter, r *http.Request) error {
	var req api.AdoptRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	if req.Volume == "" {
		return rest.Invalid(`field "volume" is missing; give a name or an id from 'glustercli cluster unexplained list'`)
	}
	snap, err := p.cfg.Store.Sync(r.Context())
	if err != nil {
		return err
	}
	found := p.search(r.Context(), snap.Peers(), wire.StrayQuery{Describe: true})
	chosen, err := choose(snap, candidates(snap.Pool().ID, found), req.Volume)
	if err != nil {
		return err
	}
	login := state.Login{Username: uuid.NewString(), Password: rand.Text()}
	var v state.Volume
	snap, err = p.cfg.Store.Update(r.Context(), func(c *store.Change) (err error) {
		if v, err = chosen.adopt(c, req.Force); err == nil {
			v.Login = cmp.Or(v.Login, login)
			c.Put(v)
		}
		return err
	})
	if err != nil {
		return err
	}
	p.cfg.Log.WithField("volume", v.Name).Info("adopted storage of the volume")
	ctx, cancel := context.WithTimeout(r.Context(), workTimeout)
	defer cancel()
	transaction.Converge(ctx, p.cfg.Peers, v, snap.Revision, func(transaction.Answers) bool { return true })
	return rest.Reply(w, http.StatusOK, chosen.present())
}

func choose(snap *store.Snapshot, all []candidate, nameOrID string) (candidate, error) {
	named := func(v state.Volume) bool { return v.Name == nameOrID || v.ID.String() == nameOrID }
	matches := slices.DeleteFunc(all, func(c candidate) bool { return !named(c.volume) })
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return candidate{}, rest.Errorf(http.StatusConflict,
			"the storage describes %d volumes named %s; give the id that 'glustercli cluster unexplained list' shows", len(matches), nameOrID)
	case slices.ContainsFunc(snap.Volumes(), named):
		return candidate{}, rest.Errorf(http.StatusConflict, "volume %s is already in the pool", nameOrID)
	}
	return candidate{}, rest.Errorf(http.StatusNotFound,
		"no unexplained storage describes a volume %.80q; see 'glustercli cluster unexplained list'", nameOrID)
}
