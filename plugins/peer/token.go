package peer

import (
	"cmp"
	"net/http"
	"time"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	defaultTokenLife = 15 * time.Minute
	maxTokenLife     = 24 * time.Hour
	maxTokens        = 100
)

func (p *Plugin) makeTokens(w http.ResponseWriter, r *http.Request) error {
	var request api.JoinTokensRequest
	if err := rest.Decode(r, &request); err != nil {
		return err
	}
	if request.Count < 0 || request.Count > maxTokens {
		return rest.Invalid(`field "count" is %d; give 1 to %d`, request.Count, maxTokens)
	}
	if most := int(maxTokenLife.Seconds()); request.TTL < 0 || request.TTL > most {
		return rest.Invalid(`field "ttl" is %d; give 1 to %d seconds, which is a day`, request.TTL, most)
	}
	if _, err := edited(state.Peer{}, request.Zone, nil); err != nil {
		return err
	}
	expires := time.Now().Add(cmp.Or(time.Duration(request.TTL)*time.Second, defaultTokenLife)).UTC()
	tokens, err := p.node.Inviter().MakeTokens(r.Context(), cmp.Or(request.Count, 1), expires, request.Zone)
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusCreated, api.JoinTokens{Tokens: tokens, ExpiresAt: expires})
}

func (p *Plugin) revokeTokens(w http.ResponseWriter, r *http.Request) error {
	if err := p.node.Inviter().RevokeTokens(r.Context()); err != nil {
		return err
	}
	return rest.Reply(w, http.StatusNoContent, nil)
}
