package volume

import (
	"context"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Amend commits what plan does to the volume in the request's path, and takes
// its bricks through their start path, even if plan changes nothing. The commit
// needs no brick, so a setting that keeps them down can always be taken back.
func (p *Plugin) Amend(r *http.Request, plan func(*store.Change, *state.Volume) error) (api.Volume, error) {
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	snap, v, err := p.change(r, plan)
	if err != nil {
		return api.Volume{}, withStatus(err)
	}
	enough := func(a transaction.Answers) bool {
		return v.State != state.Started || transaction.Quorate(v, a, transaction.Serving)
	}
	answers := transaction.Converge(ctx, p.cfg.Peers, v, snap.Revision, enough)
	if !enough(answers) {
		// The bricks may be down because a later request wants them so.
		now, _ := p.cfg.Store.Read(r.Context())
		if latest, _ := now.Volume(v.Name); latest.ID == v.ID && latest.StateChanges == v.StateChanges {
			return api.Volume{}, rest.Errorf(http.StatusServiceUnavailable, "the change is recorded, but too few bricks of volume %s are online: %s. Each takes it when it is back",
				v.Name, health.Causes(snap, v, answers, transaction.Serving))
		}
	}
	return present(snap, v, answers), nil
}
