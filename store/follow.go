package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
)

// follow loads all records and then applies their changes. It loads again
// whenever the watch ends, as it does when history was compacted under it.
func (s *Store) follow(ctx context.Context) error {
	for {
		err := s.loadAndWatch(ctx)
		if errors.Is(err, ErrNewerFormat) {
			return err
		}
		if !wake.After(ctx, retryDelay) {
			return nil
		}
		s.cfg.Log.WithError(err).Debug("loading the records again")
	}
}

func (s *Store) loadAndWatch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	snap, err := s.load(ctx)
	if err != nil {
		return err
	}
	if epoch, _ := get[Epoch](snap, epochKey); epoch != s.cfg.Epoch {
		return errWrongEpoch
	}
	s.journal.rewrite(snap)
	s.publish(snap, differences(s.Snapshot(), snap))

	watch := s.cfg.Client.Watch(ctx, s.root, clientv3.WithPrefix(), clientv3.WithRev(snap.Revision+1))
	for {
		select {
		case <-s.lagging:
			if err := s.cfg.Client.RequestProgress(ctx); err != nil {
				return err
			}
		case resp, open := <-watch:
			if !open {
				return errors.New("the watch ended")
			}
			prev := snap
			if snap, err = s.apply(prev, &resp); err != nil {
				return err
			}
			if lostSeat(prev, snap) {
				return errors.New("a member left the store")
			}
		}
	}
}

// lostSeat reports whether a member is gone. It may have been removed for
// damaged records, and what was loaded from it must not outlive it.
func lostSeat(prev, next *Snapshot) bool {
	return slices.ContainsFunc(prev.Seats(), func(old state.Seat) bool {
		seat, _ := next.Seat(old.PeerID)
		return seat.MemberID != old.MemberID
	})
}

func (s *Store) load(ctx context.Context) (*Snapshot, error) {
	resp, err := s.cfg.Client.Get(ctx, s.root, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	snap := NewSnapshot()
	snap.Revision, snap.loaded = resp.Header.Revision, true
	for _, kv := range resp.Kvs {
		snap.tree.ReplaceOrInsert(s.entryOf(kv))
	}
	return snap, checkFormat(snap)
}

// apply publishes the snapshot that follows from one watch response. etcd
// never splits a revision over responses, so no snapshot shows half a commit.
func (s *Store) apply(prev *Snapshot, resp *clientv3.WatchResponse) (*Snapshot, error) {
	if err := resp.Err(); err != nil {
		return nil, err
	}
	next := prev.clone()
	if resp.IsProgressNotify() {
		next.Revision = max(next.Revision, resp.Header.Revision)
	}
	events, items := make([]keyedEvent, len(resp.Events)), make([]item, len(resp.Events))
	requests := s.requestsIn(resp.Events)
	for i, event := range resp.Events {
		var old, now entry
		if event.Type == clientv3.EventTypeDelete {
			now.key = s.keyIn(event.Kv)
			old, _ = next.tree.Delete(now)
		} else {
			now = s.entryOf(event.Kv)
			now.request = requests[now.revision].behind(now.key)
			old, _ = next.tree.ReplaceOrInsert(now)
		}
		next.Revision = event.Kv.ModRevision
		events[i], items[i] = keyedEvent{now.key, Event{Old: old.record, New: now.record}}, item{Key: now.key}
		if now.record != nil {
			items[i].Revision, items[i].Record = now.revision, event.Kv.Value
		}
	}
	if err := checkFormat(next); err != nil {
		return nil, err
	}
	s.journal.append(next, items)
	s.publish(next, events)
	return next, nil
}

// keyIn cuts the root off before it makes a string, which would keep it in memory.
func (s *Store) keyIn(kv *mvccpb.KeyValue) string {
	return string(bytes.TrimPrefix(kv.Key, []byte(s.root)))
}

func (s *Store) entryOf(kv *mvccpb.KeyValue) entry {
	key := s.keyIn(kv)
	record, err := decode(key, kv.Value)
	if err != nil {
		s.cfg.Log.WithError(err).WithField("key", key).Error("a record cannot be read and is left alone")
	}
	return entry{key: key, record: record, revision: kv.ModRevision}
}

func checkFormat(snap *Snapshot) error {
	if format := snap.Pool().Format; format > state.Format {
		return fmt.Errorf("%w (found format %d, expected at most %d)", ErrNewerFormat, format, state.Format)
	}
	return nil
}

// differences lists how b differs from a.
func differences(a, b *Snapshot) []keyedEvent {
	var events []keyedEvent
	a.each("", func(e entry) {
		if other := b.entry(e.key); other.revision != e.revision || !reflect.DeepEqual(other.record, e.record) {
			events = append(events, keyedEvent{e.key, Event{Old: e.record, New: other.record}})
		}
	})
	b.each("", func(e entry) {
		if !a.tree.Has(e) {
			events = append(events, keyedEvent{e.key, Event{New: e.record}})
		}
	})
	return events
}

func (s *Store) publish(next *Snapshot, events []keyedEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := !s.snapshot.loaded
	ofPool := first || slices.ContainsFunc(events, keyedEvent.ofPool)
	s.snapshot = next
	for sub := range s.subscribers {
		if first && sub.newsOnly {
			sub.seen = next
			continue
		}
		for _, e := range events {
			sub.note(e)
		}
	}
	s.broadcast(ofPool)
}
