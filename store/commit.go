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
	// receiptSlots bounds one peer's commits in flight.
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

// Update commits what plan writes, all or nothing, and returns a snapshot that
// shows it. plan sees every change acknowledged before the call. It runs
// again after a conflict, so it must have no other lasting effect. If it
// fails or writes nothing, nothing is sent.
//
// An error is plan's own, that of ctx before anything was sent, ErrNoQuorum,
// ErrFull or ErrUnknownOutcome.
func (s *Store) Update(ctx context.Context, plan func(*Change) error) (*Snapshot, error) {
	snap, err := s.attempt(ctx, plan)
	if !errors.Is(err, errConflict) {
		return snap, err
	}
	// Updates that lost a race go on one at a time. Many that want the same
	// device then cost about one more commit each, not one for each rival.
	select {
	case s.queue <- struct{}{}:
		defer func() { <-s.queue }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// Otherwise each in the queue would wait for a leader in its turn.
	if s.CutOff() {
		return nil, ErrNoQuorum
	}
	for errors.Is(err, errConflict) {
		snap, err = s.attempt(ctx, plan)
	}
	return snap, err
}

func (s *Store) attempt(ctx context.Context, plan func(*Change) error) (*Snapshot, error) {
	snap, err := s.Sync(ctx)
	if err != nil {
		return nil, err
	}
	change := NewChange(snap)
	if err := plan(change); err != nil {
		return nil, err
	}
	if change.Empty() {
		return snap, nil
	}
	select {
	case slot := <-s.slots:
		defer func() { s.slots <- slot }()
		if s.CutOff() {
			return nil, ErrNoQuorum
		}
		return s.commit(ctx, change, under(receipts, s.cfg.Self)+strconv.Itoa(slot))
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// commit sends a change until its fate is known. The change writes a fresh
// receipt and does nothing if that receipt is there, so it applies at most
// once however often it is sent, and the sender can tell that it did.
func (s *Store) commit(ctx context.Context, change *Change, receiptKey string) (*Snapshot, error) {
	id := newReceipt(ctx)
	guards := append(change.guards(s.root), s.inEpoch())
	ops := append(change.operations(s.root), clientv3.OpPut(s.root+receiptKey, encode(id)))
	landed := clientv3.Compare(clientv3.Value(s.root+receiptKey), "=", encode(id))

	crash.Point("about to commit")
	failure := ErrUnknownOutcome
	for range maxSends {
		limited, cancel := context.WithTimeout(ctx, resendAfter)
		resp, err := s.cfg.Client.Txn(limited).If(landed).Else(clientv3.OpTxn(guards, ops, nil)).Commit()
		cancel()
		crash.Point("committed")
		switch {
		case err == nil && !resp.Succeeded && !resp.Responses[0].GetResponseTxn().GetSucceeded():
			return nil, errConflict
		case err == nil:
			if snap, err := s.reachSoon(ctx, resp.Header.Revision); err == nil {
				return snap, nil
			}
		case errors.Is(err, rpctypes.ErrNoSpace):
			// The commit that raises the alarm is applied all the same, and
			// compaction usually clears the alarm within moments.
			failure = ErrFull
			wake.After(ctx, fullDelay)
		case errors.Is(err, rpctypes.ErrTooManyOps), errors.Is(err, rpctypes.ErrRequestTooLarge):
			return nil, fmt.Errorf("etcd refused the change; it needs --max-txn-ops %d and --max-request-bytes %d: %w", MaxTxnOps, MaxRequestBytes, err)
		default:
			failure = ErrUnknownOutcome
		}
		snap, err := s.Sync(ctx)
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
	resp, err := s.cfg.Client.Txn(ctx).If(change.guards(s.root)...).Then(change.operations(s.root)...).Commit()
	crash.Point("committed")
	if err == nil && !resp.Succeeded {
		return errConflict
	}
	return err
}
