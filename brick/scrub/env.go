package scrub

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Peers reaches the Scrubber of every peer, this one included.
type Peers interface {
	ec.PeerClient
	transaction.Peers
	Names(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
	CompareNames(ctx context.Context, brick state.BrickRef) error
	HoldHeals(ctx context.Context, hold wire.HealHold) error
	Blame(ctx context.Context, blame wire.Blame) error
	Indexed(ctx context.Context, q wire.IndexQuery) (wire.IndexAnswer, error)
	RecordBlames(ctx context.Context, brick state.BrickRef) (wire.BlameOutcome, error)
	ReplicaNames(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
	MoveName(ctx context.Context, move wire.NameMove) error
	Park(ctx context.Context, stale wire.StaleName) error
}

// Heals has the self-heal daemon work off a brick's backlog.
type Heals interface {
	// HealNow is Wake, and also begins the back-off and the wait for a full heal anew.
	HealNow(id uuid.UUID)
	Wake(id uuid.UUID)
	// WakeIdle is Wake, unless heals are under way.
	WakeIdle(id uuid.UUID)
}

const (
	// callTimeout bounds one look at a backlog. A copy that outlasts it
	// goes on, and the next look finds it made.
	callTimeout = 30 * time.Second
	// walkRetry is the pause after a failed walk through all of a brick's files.
	walkRetry = 10 * time.Minute
)

// env is what every comparison works with. It never changes.
type env struct {
	local status.Local
	peers Peers
	heals Heals
	// began is when the daemon did.
	began time.Time
}

// contactTimeout is how long a start waits to learn that another brick is out of reach.
const contactTimeout = 2 * time.Second

// awaitFirstProbe gives a daemon that has just begun the time to find a peer.
func (e env) awaitFirstProbe(ctx context.Context, peer uuid.UUID) {
	const pause = contactTimeout / 100
	// The caller's next call finds that ctx has ended.
	_ = retry.Backoff{First: pause, Max: pause}.Until(ctx, func() (bool, error) {
		return e.local.Online(peer) || time.Since(e.began) >= contactTimeout, nil
	})
}

func (e env) replica(id uuid.UUID) (_ state.Brick, _ state.Subvol, ok bool) {
	b, _, subvol, _ := e.local.Find(id)
	return b, subvol.WithoutQueued(), subvol.Kind == state.Replicate
}

// mountedReplica finds a replica of this peer whose storage is in place.
func (e env) mountedReplica(id uuid.UUID) (state.Brick, state.Subvol, error) {
	b, _, subvol, placed := e.local.Find(id)
	if s := e.local.Table.Get(id); !placed || subvol.Kind != state.Replicate || (!s.Mounted && s.Process == nil) {
		return b, subvol, fmt.Errorf("brick %s is no mounted replica of this peer", id)
	}
	return b, subvol.WithoutQueued(), nil
}

// askReplicas asks all the slots' bricks at once, and returns the answers that came, by slot.
func askReplicas[A any](
	ctx context.Context, slots []state.Slot, timeout time.Duration, ask func(context.Context, state.BrickRef) (A, error),
) map[string]A {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers := map[string]A{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, slot := range slots {
		asking.Go(func() {
			if answer, err := ask(ctx, slot.BrickRef); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[slot.Name] = answer
			}
		})
	}
	asking.Wait()
	return answers
}

func (e env) dispersed(id uuid.UUID) (_ state.Brick, _ state.Subvol, ok bool) {
	b, _, subvol, _ := e.local.Find(id)
	return b, subvol, subvol.Kind == state.Disperse
}

// mountedFragments returns the path of a disperse brick, which need not run.
func (e env) mountedFragments(id uuid.UUID) (string, error) {
	b, _, subvol, placed := e.local.Find(id)
	if s := e.local.Table.Get(id); !placed || subvol.Kind != state.Disperse || (!s.Mounted && s.Process == nil) {
		return "", fmt.Errorf("brick %s is no mounted disperse brick of this peer", id)
	}
	return b.Path, nil
}
