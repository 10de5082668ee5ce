// Package store keeps the pool's records in etcd and is the only place that
// knows their keys. Reads come from immutable snapshots that a watch keeps
// current; writes are optimistic transactions planned from a snapshot.
package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// Limits on one transaction. Every etcd member must allow at least these.
const (
	MaxTxnOps       = 4096
	MaxRequestBytes = 8 << 20
)

var (
	// ErrNoQuorum means that the store did not answer for longer than an
	// election takes. Nothing was changed.
	ErrNoQuorum = errors.New("the pool's store has no quorum, or this peer cannot reach it")
	// ErrUnknownOutcome means that a commit was sent and not confirmed. It
	// may still take effect.
	ErrUnknownOutcome = errors.New("the store did not confirm the change, so its outcome is unknown; it is safe to repeat the request")
	// ErrFull means that etcd is over its quota and refused the commit.
	ErrFull = errors.New("the pool's store is over its quota even after compaction; restart the voters one by one with a higher --store-quota")
	// ErrNewerFormat is returned by Run for records of a later release.
	ErrNewerFormat = errors.New("the pool's records are in a newer format than this version reads; upgrade glusterd2 on this peer")

	errWrongEpoch = errors.New("etcd holds another generation of the pool, or none")
)

// Config is what a Store needs.
type Config struct {
	Client *clientv3.Client
	Epoch  Epoch
	// Self is the peer that commits through this Store.
	Self uuid.UUID
	// Journal is the file that keeps the last known state across restarts,
	// or empty for none.
	Journal string
	Log     logrus.FieldLogger
}

// Store is one peer's access to the pool's records.
type Store struct {
	cfg     Config
	root    string
	journal *journal
	// updates leads to the committer, and stopped is closed when that ends.
	updates chan *update
	stopped chan struct{}
	// lagging asks the watch to say how far the store has come.
	lagging chan struct{}
	// afterPlan is nil unless AfterEachPlan was called.
	afterPlan func(*Change)

	mu       sync.Mutex
	snapshot *Snapshot
	contact  contact
	// changed is closed and replaced when snapshot or contact changes.
	changed chan struct{}
	// poolChanged is like changed, but stays open while only storage changes.
	poolChanged chan struct{}
	subscribers map[*Subscription]struct{}
}

// Open returns a Store that shows the journal's state until Run has reached
// etcd. It does not use the network.
func Open(cfg Config) *Store {
	s := &Store{
		cfg:         cfg,
		root:        cfg.Epoch.root(),
		journal:     &journal{path: cfg.Journal, epoch: cfg.Epoch, log: cfg.Log},
		updates:     make(chan *update),
		stopped:     make(chan struct{}),
		poolChanged: make(chan struct{}),
		lagging:     make(chan struct{}, 1),
		changed:     make(chan struct{}),
		subscribers: map[*Subscription]struct{}{},
	}
	s.snapshot = s.journal.read()
	return s
}

// Run keeps the snapshots and Quorate current, and commits updates, until ctx
// ends. Call it once. It fails only with ErrNewerFormat.
func (s *Store) Run(ctx context.Context) error {
	defer s.journal.close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.follow(ctx) })
	group.Go(func() error {
		s.watchQuorum(ctx)
		return nil
	})
	group.Go(func() error {
		s.commitUpdates(ctx)
		return nil
	})
	return group.Wait()
}

// Snapshot returns the last known state, which may be stale. Nothing may be
// destroyed or started on the strength of it; use Sync for that.
func (s *Store) Snapshot() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot
}

// Changed returns a channel that is closed at the next change of a record or
// of Quorate. Take it before reading the state that it is to invalidate.
func (s *Store) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

// PoolChanged is Changed without the changes to devices, volumes and bricks,
// of which a busy pool has many.
func (s *Store) PoolChanged() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.poolChanged
}

// Wait returns the first snapshot for which done holds.
func (s *Store) Wait(ctx context.Context, done func(*Snapshot) bool) (*Snapshot, error) {
	for {
		changed := s.Changed()
		if snap := s.Snapshot(); done(snap) {
			return snap, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// broadcast needs s.mu.
func (s *Store) broadcast(ofPool bool) {
	if ofPool {
		close(s.poolChanged)
		s.poolChanged = make(chan struct{})
	}
	close(s.changed)
	s.changed = make(chan struct{})
	for sub := range s.subscribers {
		wake.Nudge(sub.ready)
	}
}

// retryDelay spaces the attempts at a call that etcd refused at once.
const retryDelay = 50 * time.Millisecond
