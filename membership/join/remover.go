package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// invitationLife is how long a joining peer has to reach the store.
	invitationLife = time.Minute
	// dropBatch bounds the records of each kind that one commit drops.
	dropBatch = store.MaxTxnOps / 4
	// loneTimeout is how long a removal waits for its peer to be lone.
	loneTimeout = 8 * time.Second
)

// Remover sees out the peers that are marked as leaving, and those that never came.
type Remover struct {
	cfg Config
	// invited holds when each invitation that is still open was first seen. It belongs to DropPeers.
	invited map[uuid.UUID]time.Time
}

// NewRemover returns a Remover.
func NewRemover(cfg Config) *Remover { return &Remover{cfg: cfg} }

// AwaitRemoval returns once a peer that is marked as leaving is gone, and the
// voters have made up for it as far as they can.
func (r *Remover) AwaitRemoval(ctx context.Context, peer uuid.UUID) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	_, err := r.cfg.Store.Wait(ctx, func(snap *store.Snapshot) bool {
		p, _ := snap.Peer(peer)
		return !p.Leaving
	})
	if err != nil {
		return fmt.Errorf("%w: the peer leaves once its vote has moved; see `glustercli cluster status`", ErrUnfinished)
	}
	r.cfg.Voters.WaitStable(ctx)
	return nil
}

// AwaitLone waits briefly for the removed daemon at a peer address to be a pool
// of its own. One that takes longer still gets there.
func (r *Remover) AwaitLone(ctx context.Context, address string) {
	ctx, cancel := context.WithTimeout(ctx, loneTimeout)
	defer cancel()
	poll(ctx, func() bool { return r.inAnotherPool(ctx, address) })
}

func (r *Remover) inAnotherPool(ctx context.Context, address string) bool {
	// A daemon that has yet to learn of its removal waits for the store.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	intro, err := r.cfg.Mesh.Introduce(ctx, address)
	if err != nil {
		return false
	}
	defer intro.Close()
	guest, err := greet.CallStranger(ctx, intro, struct{}{})
	// With another secret it cannot be asked, now or later.
	return errors.Is(err, mesh.ErrWrongSecret) || (err == nil && guest.PoolID != r.cfg.Epoch.Pool)
}

// DropPeers drops one peer that is leaving and has no seat, or that was
// invited and never came. It is for the leader, and reports whether it tried.
// Calls must not overlap.
func (r *Remover) DropPeers(ctx context.Context) (bool, error) {
	snap := r.cfg.Store.Snapshot()
	open := map[uuid.UUID]time.Time{}
	for _, p := range snap.Joiners() {
		open[p.Admission] = r.invited[p.Admission]
		if open[p.Admission].IsZero() {
			open[p.Admission] = time.Now()
		}
	}
	r.invited = open

	due := func(snap *store.Snapshot, p state.Peer) bool {
		_, seated := snap.Seat(p.ID)
		since, invited := open[p.Admission]
		return (p.Leaving && !seated) || (p.Joining && invited && time.Since(since) > invitationLife)
	}
	for _, p := range append(snap.Peers(), snap.Joiners()...) {
		if !due(snap, p) {
			continue
		}
		_, err := r.cfg.Store.Update(ctx, func(c *store.Change) error {
			if p, ok := c.Peer(p.ID); ok && due(c.Snapshot, p) {
				dropPeer(c, p, time.Now())
			}
			return nil
		})
		return true, err
	}
	return false, nil
}

// dropPeer drops a batch of what a peer leaves behind and, with the last, the
// peer. The records of its bricks stay as abandoned ones, because their volumes
// still need the slots.
func dropPeer(c *store.Change, p state.Peer, now time.Time) {
	c.Keep(p)
	removals := c.RemovalsOf(p.ID)
	bricks := slices.DeleteFunc(c.BricksOf(p.ID), func(b state.Brick) bool { return b.Abandoned })
	for _, removal := range removals[:min(len(removals), dropBatch)] {
		c.Delete(removal)
	}
	for _, b := range bricks[:min(len(bricks), dropBatch)] {
		b.Abandoned, b.DeviceID, b.RootDevice, b.Claim = true, uuid.Nil, "", 0
		c.Put(b)
	}
	if max(len(removals), len(bricks)) > dropBatch {
		return
	}
	for _, dev := range c.DevicesOf(p.ID) {
		c.Delete(dev)
	}
	c.KeepDevicesOf(p.ID)
	c.Keep(state.Seat{PeerID: p.ID})
	c.ForgetCommitsOf(p.ID)
	// One that never arrived may still do so with its token.
	dropJoinTokens(c, func(t state.JoinToken) bool { return t.UsedBy == p.ID && !p.Joining })
	c.Delete(p)
	c.Put(state.Revocation{Admission: p.Admission, PeerID: p.ID, At: now})
}
