package peer

import (
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func (p *Plugin) setMaintenance(w http.ResponseWriter, r *http.Request) error {
	var req api.MaintenanceRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	if req.On == nil {
		return rest.Invalid(`field "on" is missing; give true or false`)
	}
	var peer state.Peer
	snap, err := p.store.Update(r.Context(), func(c *store.Change) (err error) {
		peer, err = named(c.Snapshot, r)
		if err == nil && peer.Maintenance != *req.On {
			peer.Maintenance = *req.On
			c.Put(peer)
		}
		return err
	})
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, p.show(snap, peer))
}
