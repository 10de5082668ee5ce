package voters

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/membership/external"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// countTimeout is how long a request waits for the voters to reach a new number.
const countTimeout = 20 * time.Second

// TooFewPeersError refuses a number of voters that the pool's peers cannot make up.
type TooFewPeersError struct {
	Voters, Peers int
}

func (e *TooFewPeersError) Error() string {
	return fmt.Sprintf("%d voters need %[1]d peers, and the pool has %d; add peers first", e.Voters, e.Peers)
}

// SetCount records the wanted number of voters, and waits a while for it.
func (ch *Changer) SetCount(ctx context.Context, count int) error {
	if ch.cfg.External {
		return external.ErrNotManaged
	}
	_, err := ch.cfg.Store.Update(ctx, func(c *store.Change) error {
		if peers := stayingPeers(c.Snapshot); peers < count {
			return &TooFewPeersError{Voters: count, Peers: peers}
		}
		if pool := c.Pool(); pool.Voters != count || !pool.VotersChosen {
			pool.Voters, pool.VotersChosen = count, true
			c.Put(pool)
		}
		return nil
	})
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, countTimeout)
		defer cancel()
		ch.cfg.Observer.WaitStable(ctx)
	}
	return err
}

// RaiseCount records that the pool has had three peers, so that the wanted
// number stays when one of them leaves. It is for the leader, and reports whether it tried.
func (ch *Changer) RaiseCount(ctx context.Context) (bool, error) {
	if snap := ch.cfg.Store.Snapshot(); ch.cfg.External || desiredVoters(snap) == snap.Pool().Voters {
		return false, nil
	}
	_, err := ch.cfg.Store.Update(ctx, func(c *store.Change) error {
		pool := c.Pool()
		pool.Voters = desiredVoters(c.Snapshot)
		c.Put(pool)
		return nil
	})
	return true, err
}

func desiredVoters(snap *store.Snapshot) int {
	pool := snap.Pool()
	return quorum.DesiredVoters(pool.Voters, pool.VotersChosen, stayingPeers(snap))
}

func stayingPeers(snap *store.Snapshot) int {
	return len(slices.DeleteFunc(snap.Peers(), func(p state.Peer) bool { return p.Leaving }))
}
