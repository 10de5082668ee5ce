package transaction

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// ErrOffline is the error of a peer that is known to be offline, or that went
// offline while it was being asked.
var ErrOffline = errors.New("the peer is offline")

// ErrNoAnswer is the error of a peer that was still silent when the wait ended.
var ErrNoAnswer = errors.New("the peer did not answer in time")

// Peers reaches the daemons of the pool, this one included.
type Peers interface {
	// Online reports whether a peer answers and can take work.
	Online(peer uuid.UUID) bool
	// Ask has a peer report. It fails with ErrOffline as soon as the peer
	// is known not to answer, and otherwise waits until ctx ends.
	Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error)
}

// Answer is one peer's report, or why there is none.
type Answer struct {
	wire.Report
	Err error
}

// Answers holds an Answer for each peer that was asked.
type Answers map[uuid.UUID]Answer

// Brick returns what a brick's peer said of it. The error is that of the peer.
func (a Answers) Brick(ref state.BrickRef) (wire.BrickReport, error) {
	answer, ok := a[ref.PeerID]
	if !ok {
		return wire.BrickReport{}, ErrOffline
	}
	return answer.Bricks[ref.ID], answer.Err
}

// Gather asks the peers all at once, and returns when each has answered or
// failed. ctx must bound the wait for a peer that hangs.
func Gather(ctx context.Context, peers Peers, ids []uuid.UUID, q wire.Query) Answers {
	return gather(ctx, peers, ids, q, 0, func(Answers) bool { return false })
}

// gather is Gather, but gives the other peers only grace more once the
// answers so far are enough.
func gather(ctx context.Context, peers Peers, ids []uuid.UUID, q wire.Query, grace time.Duration, enough func(Answers) bool) Answers {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		mu      sync.Mutex
		wg      sync.WaitGroup
		cutoff  *time.Timer
		answers = make(Answers, len(ids))
	)
	for _, id := range ids {
		wg.Go(func() {
			report, err := peers.Ask(ctx, id, q)
			if err != nil && ctx.Err() != nil && !errors.Is(err, ErrOffline) {
				err = ErrNoAnswer
			}
			mu.Lock()
			defer mu.Unlock()
			answers[id] = Answer{Report: report, Err: err}
			if cutoff == nil && enough(answers) {
				cutoff = time.AfterFunc(grace, cancel)
			}
		})
	}
	wg.Wait()
	if cutoff != nil {
		cutoff.Stop()
	}
	return answers
}

// Owners lists the peers that hold bricks of the volumes, each once.
func Owners(volumes ...state.Volume) []uuid.UUID {
	var ids []uuid.UUID
	for _, v := range volumes {
		for _, slot := range v.Slots() {
			if !slices.Contains(ids, slot.PeerID) {
				ids = append(ids, slot.PeerID)
			}
		}
	}
	return ids
}
