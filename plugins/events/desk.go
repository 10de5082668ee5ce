package events

import (
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

// patience is how long a peer leaves an event to each peer whose turn comes
// before its own.
const patience = 10 * time.Second

// quorumSubject stands for the store's quorum among the ids of peers.
const quorumSubject = "quorum"

// desk decides which events this peer announces. Most are noticed by all peers.
// The store's leader announces those at once. Each other peer holds them until
// it hears that they were announced, or else until its turn comes, so none is
// lost with a leader. The desk does no I/O and reads no clock.
type desk struct {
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
	// waits is set if its turn has come for an event, and it has yet to ask the others.
	waits bool
}

// notice is an event that this peer has noticed and nobody has announced.
type notice struct {
	api.Event
	at time.Time
}

// standing is this peer's place among those that could announce an event.
type standing struct {
	leader, cutOff bool
	// ahead counts the peers that answer and have a lower id.
	ahead int
	// informed is when this peer last began to ask them what they announced.
	informed time.Time
}

func newDesk(self uuid.UUID) *desk {
	return &desk{self: self, history: newHistory(), seen: map[string]bool{}, said: map[string]api.Event{}}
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
func (d *desk) stamp(e api.Event, now time.Time) api.Event {
	if d.stamped = d.stamped.Add(time.Nanosecond); now.After(d.stamped) {
		d.stamped = now.UTC()
	}
	if e.ID == uuid.Nil {
		e.ID = uuid.New()
	}
	e.Origin, e.Timestamp = d.self, d.stamped
	return e
}

// hear takes in an event that was announced, by this peer or another.
func (d *desk) hear(e api.Event) {
	d.history.add(e)
	if subject, _ := subjectOf(e); subject != "" && e.Timestamp.After(d.said[subject].Timestamp) {
		d.said[subject] = e
	}
}

func (d *desk) notice(e api.Event, now time.Time) {
	d.held = append(d.held, notice{d.stamp(e, now), now})
	d.held = d.held[max(0, len(d.held)-historySize):]
}

// observe notices an event about a subject if this peer saw it otherwise before.
// So each change that a peer sees makes at most one event, and two peers that
// disagree do not keep correcting each other.
func (d *desk) observe(e api.Event, now time.Time) {
	subject, up := subjectOf(e)
	if was, ok := d.seen[subject]; ok && was == up {
		return
	}
	d.seen[subject] = up
	d.drop(func(n notice) bool {
		other, _ := subjectOf(n.Event)
		return other == subject
	})
	d.notice(e, now)
}

func (d *desk) drop(unwanted func(notice) bool) { d.held = slices.DeleteFunc(d.held, unwanted) }

// keepOnly forgets what was seen and said of peers that have left.
func (d *desk) keepOnly(peers []state.Peer) {
	kept := make(map[string]bool, len(peers)+1)
	kept[quorumSubject] = true
	for _, p := range peers {
		kept[p.ID.String()] = true
	}
	maps.DeleteFunc(d.seen, func(subject string, _ bool) bool { return !kept[subject] })
	maps.DeleteFunc(d.said, func(subject string, _ api.Event) bool { return !kept[subject] })
}

// announced reports whether the pool has been told. A subject of which nothing
// was said counts as up.
func (d *desk) announced(n notice) bool {
	subject, up := subjectOf(n.Event)
	if subject == "" {
		return d.history.has[n.ID]
	}
	last, ok := d.said[subject]
	_, saidUp := subjectOf(last)
	return up == (saidUp || !ok)
}

// due returns the events that this peer is to announce now, and counts them as
// announced. It waits until it has asked the others since its turn came.
func (d *desk) due(s standing, now time.Time) (events []api.Event) {
	if !s.leader {
		d.leading = time.Time{}
	} else if d.leading.IsZero() {
		d.leading = now
	}
	d.waits = false
	d.drop(func(n notice) bool {
		if d.announced(n) {
			return true
		}
		if turn := d.turn(n, s); s.informed.Before(turn) {
			d.waits = d.waits || !now.Before(turn)
			return false
		}
		// It must sort after the event that it corrects, whose clock may be ahead.
		if subject, _ := subjectOf(n.Event); subject != "" && !n.Timestamp.After(d.said[subject].Timestamp) {
			n.Timestamp = d.said[subject].Timestamp.Add(time.Nanosecond)
		}
		d.hear(n.Event)
		events = append(events, n.Event)
		return true
	})
	return events
}

func (d *desk) turn(n notice, s standing) time.Time {
	if s.leader {
		return d.leading
	}
	// Without quorum there is no leader to wait for. A change of the records
	// shows that there was one, though this peer may not know that yet.
	if subject, _ := subjectOf(n.Event); subject != "" && s.cutOff {
		return n.at.Add(time.Duration(s.ahead) * patience)
	}
	return n.at.Add(time.Duration(s.ahead+1) * patience)
}
