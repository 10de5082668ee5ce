package voters

import (
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// learnerTimeout is how long a learner may follow the leader without serving. One
// that never gets its copy would otherwise keep every other spare out.
const learnerTimeout = 5 * time.Minute

// liveness remembers what the probes have shown of each seat. Every peer keeps
// its own, so each can judge the members with or without quorum.
type liveness struct {
	mu    sync.Mutex
	seats map[state.Seat]history
}

type history struct {
	live quorum.Liveness
	// since is when this peer first saw the seat as it is.
	since time.Time
}

// observe takes in the latest statuses and returns each seat's history.
func (l *liveness) observe(seats []state.Seat, statuses map[uuid.UUID]mesh.PeerStatus, now time.Time) map[state.Seat]history {
	led := false
	for _, s := range statuses {
		led = led || (s.Prompt && s.Member.Leader != 0)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	next := make(map[state.Seat]history, len(seats))
	for _, seat := range seats {
		h, ok := l.seats[seat]
		if !ok {
			// A new learner has one lease in which to show itself.
			h = history{live: quorum.Liveness{Heard: now, Silent: !seat.Learner}, since: now}
		}
		next[seat] = h.advance(seat, statuses[seat.PeerID], led, now)
	}
	l.seats = next
	return next
}

// advance counts a member as heard only while it works. If any member has a
// leader, one that has none is cut off, however well its daemon answers.
func (h history) advance(seat state.Seat, s mesh.PeerStatus, led bool, now time.Time) history {
	m := s.Member
	if m.ID != seat.MemberID {
		m = mesh.Member{}
	}
	following := m.Leader != 0 && (m.Serving || (seat.Learner && now.Sub(h.since) < learnerTimeout))
	works := (m.Phase == mesh.Running && (following || !led)) || (m.Phase == mesh.Starting && seat.Learner)
	if works && (h.live.Silent || s.Heard.After(h.live.Heard)) {
		h.live.Heard, h.live.Silent = s.Heard, false
	}

	// An answer from before the seat existed says nothing against it.
	stopped := m.Phase == mesh.Lost || (m.Phase == "" && !seat.Learner && s.Heard.After(h.since))
	switch down := s.Refused || (s.Reachable && stopped); {
	case !down:
		h.live.Down = time.Time{}
	case h.live.Down.IsZero():
		h.live.Down = now
	}
	return h
}
