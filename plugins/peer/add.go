package peer

import (
	"errors"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/membership/join"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
)

func (p *Plugin) add(w http.ResponseWriter, r *http.Request) error {
	var request api.PeerAddRequest
	if err := rest.Decode(r, &request); err != nil {
		return err
	}
	if len(request.Addresses) == 0 {
		return rest.Invalid(`field "addresses" is empty; give the new peer's host name or address`)
	}
	at, err := address.Parse(request.Addresses[0], address.PeerPort)
	if err != nil || at.Wildcard() {
		return rest.Invalid(`field "addresses" has %q; give HOST or HOST:PORT, with the peer port`, request.Addresses[0])
	}
	wanted, err := edited(state.Peer{}, request.Zone, request.Metadata)
	if err != nil {
		return err
	}

	peer, err := p.node.Inviter().Invite(r.Context(), at.String(), wanted)
	switch {
	case errors.Is(err, join.ErrAlreadyPeer):
		return rest.Errorf(http.StatusConflict, "%s: %v", at, err)
	case errors.Is(err, join.ErrNotLone):
		return rest.Invalid("%s cannot join: %v", at, err)
	case errors.Is(err, mesh.ErrWrongSecret):
		return rest.Errorf(http.StatusForbidden, `%s cannot join: %v; `+
			`run "glusterd2 --join TOKEN" there instead, with a token from "glustercli peer token", `+
			`or copy the file "auth" from this peer's state directory to its own and restart it`, at, err)
	case errors.Is(err, mesh.ErrUnreachable):
		return rest.Invalid(`field "addresses": %s: %v; check that glusterd2 runs there and that this is its peer port`, at, err)
	case err != nil:
		return err
	}
	w.Header().Set("Location", "/v1/peers/"+peer.ID.String())
	return rest.Reply(w, http.StatusCreated, p.show(p.store.Snapshot(), peer))
}
