package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// receiptSlots is how many receipts a peer uses in rotation, so that a
	// commit which lands after it was given up does not erase that of the next.
	receiptSlots = 32
	// resendAfter is how long a commit may go unanswered before it is sent
	// again. etcd silently drops a proposal whose leader died.
	resendAfter = 750 * time.Millisecond
	// maxSends bounds those attempts.
	maxSends = 12
	// fullDelay spaces them while etcd is over its quota.
	fullDelay = 300 * time.Millisecond
)

var errConflict = errors.New("a record changed under the commit")

// commit sends a group's change until its fate is known. The change writes a fresh
// receipt and does nothing if that receipt is there, so it applies at most
// once however often it is sent, and the sender can tell that it did.
//
// If it loses to another commit, it leaves priority as this peer's ticket, unless
// that is nil.
func (c *committer) commit(ctx context.Context, g group, priority *ticket) (*Snapshot, error) {
	change := g.change
	receiptKey := under(receipts, c.cfg.Self) + strconv.Itoa(c.commits%receiptSlots)
	c.commits++
	id := newReceipt(change.requests)
	guards := append(change.guards(c.root), c.inEpoch())
	ops := append(change.operations(c.root), clientv3.OpPut(c.root+receiptKey, encode(id)))
	landed := clientv3.Compare(clientv3.Value(c.root+receiptKey), "=", encode(id))
	if change.base.entry(c.ticketKey()).record != nil && !change.written[c.ticketKey()] {
		ops = append(ops, clientv3.OpDelete(c.root+c.ticketKey()))
	}
	var onLoss []clientv3.Op
	if priority != nil {
		put := clientv3.OpPut(c.root+c.ticketKey(), encode(priority))
		onLoss = append(onLoss, clientv3.OpTxn([]clientv3.Cmp{c.inEpoch()}, []clientv3.Op{put}, nil))
	}

	crash.PointFor("about to commit", g.clients)
	failure := ErrUnknownOutcome
	for range maxSends {
		limited, cancel := context.WithTimeout(ctx, resendAfter)
		resp, err := c.cfg.Client.Txn(limited).If(landed).Else(clientv3.OpTxn(guards, ops, onLoss)).Commit()
		cancel()
		crash.PointFor("committed", g.clients)
		switch {
		case err == nil && !resp.Succeeded && !resp.Responses[0].GetResponseTxn().GetSucceeded():
			return nil, errConflict
		case err == nil:
			if snap, err := c.reachSoon(ctx, resp.Header.Revision); err == nil {
				return snap, nil
			}
		case errors.Is(err, rpctypes.ErrNoSpace):
			// The commit that raises the alarm is applied all the same, and
			// compaction usually clears the alarm within moments.
			failure = ErrFull
			wake.After(ctx, fullDelay)
		case errors.Is(err, rpctypes.ErrTooManyOps), errors.Is(err, rpctypes.ErrRequestTooLarge):
			return nil, fmt.Errorf("etcd refused the change; it needs --max-txn-ops %d and --max-request-bytes %d: %w",
				MaxTxnOps, MaxRequestBytes, err)
		default:
			failure = ErrUnknownOutcome
		}
		snap, err := c.Sync(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w (%s)", ErrUnknownOutcome, err.Error())
		}
		if snap.entry(receiptKey).record == id {
			return snap, nil
		}
		wake.After(ctx, retryDelay)
	}
	return nil, failure
}

func (s *Store) reachSoon(ctx context.Context, revision int64) (*Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, resendAfter)
	defer cancel()
	return s.Reach(ctx, revision)
}

func (s *Store) inEpoch() clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(s.root+epochKey), "=", encode(s.cfg.Epoch))
}

// Found opens the Store's epoch in an etcd that is empty or was restored from
// an earlier generation, and commits what plan writes with it. It does nothing
// if the epoch is open already, so it is safe to repeat after any error.
func (s *Store) Found(ctx context.Context, plan func(*Change)) error {
	snap, err := s.load(ctx)
	if err != nil {
		return err
	}
	if epoch, _ := get[Epoch](snap, epochKey); epoch == s.cfg.Epoch {
		return nil
	} else if epoch.Generation > s.cfg.Epoch.Generation {
		return errWrongEpoch
	}
	change := NewChange(snap)
	change.Put(s.cfg.Epoch)
	plan(change)
	s.derive(change)
	resp, err := s.cfg.Client.Txn(ctx).If(change.guards(s.root)...).Then(change.operations(s.root)...).Commit()
	crash.Point("committed")
	if err == nil && !resp.Succeeded {
		return errConflict
	}
	return err
}
