package events

import (
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

// announceTimeout is how long a peer leaves an event to each peer that comes
// before it.
const announceTimeout = 10 * time.Second

// quorumSubject stands for the store's quorum among the ids of peers.
const quorumSubject = "quorum"

// announcer decides which events this peer announces. Most are noticed by all peers.
// The store's leader announces those at once. Each other peer holds them until
// it hears that they were announced, or else until its own time comes, so none is
// lost with a leader. The announcer does no I/O and reads no clock.
type announcer struct {
	self    uuid.UUID
	history *history
	held    []notice
	// seen is whether each subject was up when this peer last looked.
	seen map[string]bool
	// said is the latest event that anyone has announced about each.
	said map[string]api.Event
	// stamped is the latest time that this peer has given an event.
	stamped time.Time
	// leading is since when this peer has led the store, or zero.
	leading time.Time
	// waits is set if the time has come for it to announce an event, and it has yet to ask the others.
	waits bool
}

// notice is an event that this peer has noticed and nobody has announced.
type notice struct {
	api.Event
	at time.Time
}

// position is this peer's place among those that could announce an event.
type position struct {
	leader, cutOff bool
	// ahead counts the peers that answer and have a lower id.
	ahead int
	// informed is when this peer last began to ask them what they announced.
	informed time.Time
}

func newAnnouncer(self uuid.UUID) *announcer {
	return &announcer{self: self, history: newHistory(), seen: map[string]bool{}, said: map[string]api.Event{}}
}

// subjectOf returns what an event says to be up or down, or "" for an event
// of another kind.
func subjectOf(e api.Event) (subject string, up bool) {
	switch e.Name {
	case api.EventPeerOnline, api.EventPeerOffline:
		return e.Data[api.DataPeerID], e.Name == api.EventPeerOnline
	case api.EventQuorumRegained, api.EventQuorumLost:
		return quorumSubject, e.Name == api.EventQuorumRegained
	}
	return "", false
}

// stamp makes an event this peer's. Its times rise, whatever the clock does.
func (a *announcer) stamp(e api.Event, now time.Time) api.Event {
	a.stamped = a.stamped.Add(time.Nanosecond)
	if now.After(a.stamped) {
		a.stamped = now.UTC()
	}
	if e.ID == uuid.Nil {
		e.ID = uuid.New()
	}
	e.Origin, e.Timestamp = a.self, a.stamped
	return e
}

// hear takes in an event that was announced, by this peer or another.
func (a *announcer) hear(e api.Event) {
	a.history.add(e)
	if subject, _ := subjectOf(e); subject != "" && e.Timestamp.After(a.said[subject].Timestamp) {
		a.said[subject] = e
	}
}

func (a *announcer) notice(e api.Event, now time.Time) {
	a.held = append(a.held, notice{a.stamp(e, now), now})
	a.held = a.held[max(0, len(a.held)-historySize):]
}

// observe notices an event about a subject if this peer saw it otherwise before.
// So each change that a peer sees makes at most one event, and two peers that
// disagree do not keep correcting each other.
func (a *announcer) observe(e api.Event, now time.Time) {
	subject, up := subjectOf(e)
	if was, ok := a.seen[subject]; ok && was == up {
		return
	}
	a.seen[subject] = up
	a.drop(func(n notice) bool {
		other, _ := subjectOf(n.Event)
		return other == subject
	})
	a.notice(e, now)
}

func (a *announcer) drop(unwanted func(notice) bool) { a.held = slices.DeleteFunc(a.held, unwanted) }

// keepOnly forgets what was seen and said of peers that have left.
func (a *announcer) keepOnly(peers []state.Peer) {
	kept := make(map[string]bool, len(peers)+1)
	kept[quorumSubject] = true
	for _, p := range peers {
		kept[p.ID.String()] = true
	}
	maps.DeleteFunc(a.seen, func(subject string, _ bool) bool { return !kept[subject] })
	maps.DeleteFunc(a.said, func(subject string, _ api.Event) bool { return !kept[subject] })
}

// announced reports whether the pool has been told. A subject of which nothing
// was said counts as up.
func (a *announcer) announced(n notice) bool {
	subject, up := subjectOf(n.Event)
	if subject == "" {
		return a.history.has[n.ID]
	}
	last, ok := a.said[subject]
	_, saidUp := subjectOf(last)
	return up == (saidUp || !ok)
}

// due returns the events that this peer is to announce now, and counts them as
// announced. It waits until it has asked the others since the time came.
func (a *announcer) due(s position, now time.Time) (events []api.Event) {
	if !s.leader {
		a.leading = time.Time{}
	} else if a.leading.IsZero() {
		a.leading = now
	}
	a.waits = false
	a.drop(func(n notice) bool {
		if a.announced(n) {
			return true
		}
		if at := a.announceAt(n, s); s.informed.Before(at) {
			a.waits = a.waits || !now.Before(at)
			return false
		}
		// It must sort after the event that it corrects, whose clock may be ahead.
		if subject, _ := subjectOf(n.Event); subject != "" && !n.Timestamp.After(a.said[subject].Timestamp) {
			n.Timestamp = a.said[subject].Timestamp.Add(time.Nanosecond)
		}
		a.hear(n.Event)
		events = append(events, n.Event)
		return true
	})
	return events
}

// announceAt is when it falls to this peer to announce an event.
func (a *announcer) announceAt(n notice, s position) time.Time {
	if s.leader {
		return a.leading
	}
	// Without quorum there is no leader to wait for. A change of the records
	// shows that there was one, though this peer may not know that yet.
	if subject, _ := subjectOf(n.Event); subject != "" && s.cutOff {
		return n.at.Add(time.Duration(s.ahead) * announceTimeout)
	}
	return n.at.Add(time.Duration(s.ahead+1) * announceTimeout)
}
