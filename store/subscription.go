package store

import (
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Event is the net change of one record. Old is nil for a new record and New
// for a deleted one; otherwise both hold a record type of package state.
type Event struct {
	Old, New any
}

type keyedEvent struct {
	key string
	Event
}

func (e keyedEvent) ofPool() bool {
	switch record := e.Record().(type) {
	case state.Device, state.Volume, state.Brick, state.Removal, receipt, ticket:
		return false
	case state.Job:
		return record.Kind == state.JobRollout
	}
	return true
}

// Subscription tells one reader which records have changed, so that its work
// need not grow with the number of records. A slow reader holds nobody up.
type Subscription struct {
	store *Store
	ready chan struct{}
	// newsOnly leaves out what the first load from etcd brings.
	newsOnly bool
	// seen and pending, which is by key, are guarded by the store's mutex.
	seen    *Snapshot
	pending map[string]Event
}

// Subscribe starts a subscription. Its first Take shows every record as new.
func (s *Store) Subscribe() *Subscription {
	sub := &Subscription{store: s, ready: make(chan struct{}, 1), seen: NewSnapshot()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshot.each("", func(e entry) { sub.note(keyedEvent{e.key, Event{New: e.record}}) })
	s.subscribers[sub] = struct{}{}
	wake.Nudge(sub.ready)
	return sub
}

// SubscribeToNews starts a subscription that shows only the changes made from
// now on, or from when the Store first reaches etcd if it has yet to.
func (s *Store) SubscribeToNews() *Subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := &Subscription{store: s, ready: make(chan struct{}, 1), newsOnly: true, seen: s.snapshot}
	s.subscribers[sub] = struct{}{}
	return sub
}

// note needs the store's mutex.
func (sub *Subscription) note(e keyedEvent) {
	switch e.Record().(type) {
	case nil, receipt, ticket, Epoch:
		return
	}
	if earlier, ok := sub.pending[e.key]; ok {
		e.Old = earlier.Old
	} else if sub.pending == nil {
		sub.pending = map[string]Event{}
	}
	sub.pending[e.key] = e.Event
}

// Ready delivers a value when a record or Quorate may have changed.
func (sub *Subscription) Ready() <-chan struct{} { return sub.ready }

// Take returns the last known state and, in no order, how it differs from
// that of the previous Take.
func (sub *Subscription) Take() (*Snapshot, []Event) {
	_, now, events := sub.TakeBoth()
	return now, events
}

// TakeBoth is Take, and also returns the earlier state.
func (sub *Subscription) TakeBoth() (before, now *Snapshot, events []Event) {
	sub.store.mu.Lock()
	before, now, pending := sub.seen, sub.store.snapshot, sub.pending
	sub.seen, sub.pending = now, nil
	sub.store.mu.Unlock()

	events = make([]Event, 0, len(pending))
	for _, event := range pending {
		if event.Record() != nil {
			events = append(events, event)
		}
	}
	return before, now, events
}

// Close ends the subscription.
func (sub *Subscription) Close() {
	sub.store.mu.Lock()
	defer sub.store.mu.Unlock()
	delete(sub.store.subscribers, sub)
}

// Record is the record as it is now or, if it was deleted, as it last was.
func (e Event) Record() any {
	if e.New != nil {
		return e.New
	}
	return e.Old
}
