package store

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// leaderTimeout is how long a request waits for a leader. It outlasts an
	// election, and leaves time to refuse a change within five seconds.
	leaderTimeout = 4 * time.Second
	// briefTimeout replaces it for reads once quorum is known to be lost.
	briefTimeout = 300 * time.Millisecond
	// quorumCheckInterval spaces the reads that keep Quorate current.
	quorumCheckInterval = time.Second
	// QuorateLag is how long Quorate can go on holding once quorum is lost.
	QuorateLag = quorumCheckInterval + leaderTimeout
	// progressDelay is how long the watch may lag before it is asked for
	// its revision. In an etcd shared with others, the latest revision may
	// bring this pool no event.
	progressDelay = 20 * time.Millisecond
)

// contact is what the latest read through the leader showed.
type contact int

const (
	untried contact = iota
	reached
	lost
)

// Sync returns a snapshot that holds every change acknowledged before the
// call. It waits out an election, and otherwise fails with ErrNoQuorum.
func (s *Store) Sync(ctx context.Context) (*Snapshot, error) { return s.sync(ctx, leaderTimeout) }

// Read is Sync, but falls back to the last known state and then reports that
// it is stale. It does not wait long while quorum is known to be lost.
func (s *Store) Read(ctx context.Context) (snap *Snapshot, stale bool) {
	wait := leaderTimeout
	if s.CutOff() {
		wait = briefTimeout
	}
	snap, err := s.sync(ctx, wait)
	if err != nil {
		return s.Snapshot(), true
	}
	return snap, false
}

// Quorate reports whether the latest Sync succeeded. Run makes one a second.
func (s *Store) Quorate() bool { return s.lastContact() == reached }

// CutOff reports whether the latest Sync failed. At first, neither it nor
// Quorate holds.
func (s *Store) CutOff() bool { return s.lastContact() == lost }

// Reach returns a snapshot of the given revision or a later one.
func (s *Store) Reach(ctx context.Context, revision int64) (*Snapshot, error) {
	for {
		changed := s.Changed()
		if snap := s.Snapshot(); snap.Revision >= revision {
			return snap, nil
		}
		select {
		case <-changed:
		case <-time.After(progressDelay):
			wake.Nudge(s.lagging)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Store) sync(ctx context.Context, wait time.Duration) (*Snapshot, error) {
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		snap, err := s.readThroughLeader(limited)
		if err == nil {
			s.setContact(reached)
			return snap, nil
		}
		if wake.After(limited, retryDelay) {
			continue
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		s.setContact(lost)
		return nil, ErrNoQuorum
	}
}

func (s *Store) readThroughLeader(ctx context.Context) (*Snapshot, error) {
	resp, err := s.cfg.Client.Get(ctx, s.root+epochKey)
	if err != nil {
		return nil, err
	}
	if len(resp.Kvs) == 0 || string(resp.Kvs[0].Value) != encode(s.cfg.Epoch) {
		return nil, errWrongEpoch
	}
	// The journal's revision says nothing about this etcd, which may have
	// been put back to an earlier state, so wait for a load too.
	if _, err := s.Wait(ctx, func(snap *Snapshot) bool { return snap.loaded }); err != nil {
		return nil, err
	}
	return s.Reach(ctx, resp.Header.Revision)
}

func (s *Store) watchQuorum(ctx context.Context) {
	for {
		delay := retryDelay
		if _, err := s.Sync(ctx); err == nil {
			delay = wake.UntilBeat(quorumCheckInterval)
		}
		if !wake.After(ctx, delay) {
			return
		}
	}
}

func (s *Store) lastContact() contact {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contact
}

func (s *Store) setContact(now contact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.contact == now {
		return
	}
	if now == lost {
		s.cfg.Log.Warn("the store has no quorum: changes are refused and reads are stale")
	} else if s.contact == lost {
		s.cfg.Log.Info("the store has quorum")
	}
	s.contact = now
	s.broadcast(true)
}
