package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// healPoll spaces the looks at volumes that have yet to heal.
	healPoll = time.Second
	// surveyLimit leaves time to read long heal backlogs.
	surveyLimit = time.Minute
)

// BrickTurns is the second half of a peer's turn in a rollout with bricks.
// Once its daemon is back, the peer restarts its GlusterFS processes, at a
// moment when every volume can do without them.
type BrickTurns struct {
	Node  *membership.Node
	Peers transaction.Peers
	// Restart returns once every GlusterFS process of this peer is younger
	// than its daemon.
	Restart func(context.Context) error
}

// Run takes this peer's turns until ctx ends. A turn that a crash cut short is
// taken again from its start.
func (t BrickTurns) Run(ctx context.Context) {
	records := t.Node.Store()
	for {
		if _, err := records.Wait(ctx, t.due); err != nil {
			return
		}
		held := t.take(ctx)
		// Bricks that were restarted must not be again for want of a commit.
		for ctx.Err() == nil && t.record(ctx, held) != nil {
			wake.After(ctx, healPoll)
		}
		if held != nil {
			wake.After(ctx, healPoll)
		}
	}
}

func (t BrickTurns) due(snap *store.Snapshot) bool {
	r, _ := snap.Rollout()
	return r.Bricks && !r.Restarted && r.Current == t.Node.Self() && r.Run != t.Node.RunID()
}

// take restarts the processes, or says why not.
func (t BrickTurns) take(ctx context.Context) error {
	snap, err := t.Node.Store().Sync(ctx)
	if err != nil {
		return err
	}
	if !t.due(snap) {
		return errors.New("its turn is over")
	}
	if err := t.harm(ctx, snap); err != nil {
		return err
	}
	return t.Restart(ctx)
}

func (t BrickTurns) harm(ctx context.Context, snap *store.Snapshot) error {
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	self, _ := snap.Peer(t.Node.Self())
	// A locked file that misses a brick also keeps its heal from ending, so this comes first.
	if harms := transaction.LocksLostByStopping(ctx, t.Peers, snap, self); len(harms) > 0 {
		return fmt.Errorf("%s; it goes on by itself once that program has closed the file or ended", harms[0])
	}
	if harms := transaction.AvoidableHarmOfStopping(ctx, t.Peers, snap, self); len(harms) > 0 {
		return fmt.Errorf("%s; it goes on by itself once that has healed", harms[0])
	}
	if r, _ := snap.Rollout(); r.AllowDowntime {
		return nil
	}
	if harms := transaction.HarmOfStopping(ctx, t.Peers, snap, self); len(harms) > 0 {
		return fmt.Errorf("%s; stop that volume, or start the rollout again with allow-downtime", harms[0])
	}
	return nil
}

func (t BrickTurns) record(ctx context.Context, held error) error {
	why := ""
	if held != nil {
		why = held.Error()
	}
	_, err := t.Node.Store().Update(ctx, func(c *store.Change) error {
		if r, _ := c.Rollout(); t.due(c.Snapshot) && (held == nil || r.Held != why) {
			r.Restarted, r.Held = held == nil, why
			c.Put(r)
		}
		return nil
	})
	return err
}
