// Package check compares the pool with its records, and deals with the storage
// that none explains: it lists it, adopts it or discards it.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// searchTimeout bounds the wait for the peers, and workTimeout that for what a
	// commit sets off. GlusterD2's clients wait 30 seconds for an answer.
	searchTimeout = 18 * time.Second
	workTimeout   = 6 * time.Second
)

// Inspectors has peers look at themselves. Both calls fail with
// transaction.ErrOffline for a peer that does not answer.
type Inspectors interface {
	Inspect(ctx context.Context, peer uuid.UUID) (api.Check, error)
	Strays(ctx context.Context, peer uuid.UUID, q wire.StrayQuery) (wire.Strays, error)
}

// Config is what a Plugin needs.
type Config struct {
	Store      *store.Store
	Peers      transaction.Peers
	Inspectors Inspectors
	Log        logrus.FieldLogger
}

// Plugin serves the routes of the check and of unexplained storage.
type Plugin struct{ cfg Config }

// New returns a Plugin.
func New(cfg Config) *Plugin { return &Plugin{cfg: cfg} }

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	const unexplained = "/v1/cluster/unexplained"
	return []rest.Route{
		{
			Name: "ClusterCheck", Description: "Compare the records with every peer", Method: http.MethodGet, Path: "/v1/cluster/check",
			Handler: p.check,
		},
		{
			Name: "UnexplainedList", Description: "List the storage that no record explains", Method: http.MethodGet, Path: unexplained,
			Handler: p.list,
		},
		{
			Name: "UnexplainedAdopt", Description: "Bring a volume back from its bricks", Method: http.MethodPost, Path: unexplained + "/adopt",
			Handler: p.adopt,
		},
		{
			Name: "UnexplainedDiscard", Description: "Destroy storage that no record explains", Method: http.MethodDelete,
			Path: unexplained + "/{peer}/{brick}", Handler: p.discard,
		},
	}
}

// answer is what one peer said, or why it did not.
type answer[T any] struct {
	peer  state.Peer
	value T
	err   error
}

func askAll[T any](ctx context.Context, peers []state.Peer, ask func(context.Context, uuid.UUID) (T, error)) []answer[T] {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	answers := make([]answer[T], len(peers))
	var wg sync.WaitGroup
	for i, peer := range peers {
		wg.Go(func() {
			value, err := ask(ctx, peer.ID)
			answers[i] = answer[T]{peer, value, err}
		})
	}
	wg.Wait()
	return answers
}

// whyNoAnswer says why a peer gave no answer.
func whyNoAnswer(peer state.Peer, err error) string {
	switch {
	case errors.Is(err, transaction.ErrOffline):
		return peer.Name + " is offline"
	case errors.Is(err, context.DeadlineExceeded):
		return peer.Name + " did not answer in time, perhaps because a disk hangs"
	}
	return fmt.Sprintf("%s could not answer (%v)", peer.Name, err)
}

func peerName(snap *store.Snapshot, id uuid.UUID) string {
	peer, _ := snap.Peer(id)
	return cmp.Or(peer.Name, id.String())
}
