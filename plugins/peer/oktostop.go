package peer

import (
	"context"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
)

func (p *Plugin) okToStop(w http.ResponseWriter, r *http.Request) error {
	snap, stale := p.store.Read(r.Context())
	rest.MarkStale(w, stale)
	peer, err := named(snap, r)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(r.Context(), health.AskTimeout)
	defer cancel()
	vote := make(chan error, 1)
	go func() { vote <- p.node.Voters().Examine(ctx, snap, !stale).MayStop(peer.ID.String()) }()
	locks := make(chan []string, 1)
	go func() { locks <- health.LocksLostByStopping(ctx, p.peers, snap, peer) }()
	harms := health.HarmOfStopping(ctx, p.peers, snap, peer)

	reasons := []string{}
	if err := <-vote; err != nil {
		reasons = append(reasons, err.Error())
	}
	reasons = append(append(reasons, harms...), <-locks...)
	return rest.Reply(w, http.StatusOK, api.OKToStop{OK: len(reasons) == 0, Reasons: reasons})
}
