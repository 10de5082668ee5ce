package quorum

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// search visits every state that the model can reach, breadth first.
//
// The leader is no part of a state: every healthy voter is tried as the leader
// of each, which covers all leader changes. The engine breaks ties by taking
// the first or last of the peers that qualify, so each kind of peer is given a
// turn at both ends of the list, which covers all namings.
type search struct {
	next func(Cluster) Step
	// parent has every state seen, and the one from which it was first reached.
	parent  map[pool]pool
	endings map[reign]*ending
	depth   int
	quorate int
}

// reign is a pool under one kind of leader.
type reign struct {
	pool   pool
	leader peer
}

// ending is the worst of the ways in which the engine can come to rest.
type ending struct {
	kept, dependable int
	atTwo            bool
}

func explore(next func(Cluster) Step) (*search, error) {
	s := &search{next: next, parent: map[pool]pool{}, endings: map[reign]*ending{}}
	founder := pool{desired: 1, peers: [poolSize]peer{absent, absent, absent, absent, absent, absent, voter}}
	s.parent[founder] = founder
	for level := []pool{founder}; ; s.depth++ {
		var found []pool
		for _, w := range level {
			reach := func(to pool) {
				to = to.sorted()
				if _, seen := s.parent[to]; !seen {
					s.parent[to] = w
					found = append(found, to)
				}
			}
			if err := s.visit(w, reach); err != nil {
				return s, fmt.Errorf("%w\nreached by:\n%s", err, s.history(w))
			}
		}
		if len(found) == 0 {
			return s, nil
		}
		level = found
	}
}

func (s *search) history(w pool) string {
	if s.parent[w] == w {
		return "  " + w.String()
	}
	return s.history(s.parent[w]) + "\n  " + w.String()
}

func (s *search) visit(w pool, reach func(pool)) error {
	for i, p := range w.peers {
		if !w.repeats(i) {
			for _, fate := range p.fates() {
				reach(w.with(i, fate))
			}
		}
	}
	if !w.quorate() {
		return s.checkWithoutQuorum(w)
	}
	s.quorate++
	for _, n := range []uint8{1, 3, 5} {
		reach(pool{w.peers, n})
	}
	seen := w.observe(nobody, 0)
	for i, p := range w.peers {
		if w.repeats(i) {
			continue
		}
		// For a dead peer this is the forced removal.
		if p.role() != client && !p.leaves() && seen.MayRemove(peerIDs[i:i+1]) == nil {
			reach(w.with(i, p|leaving))
		}
		if !p.votesNow() {
			continue
		}
		moves, err := s.moves(w, i)
		if err != nil {
			return err
		}
		for _, m := range moves {
			reach(m.pool)
		}
		if err := s.checkSettles(reign{w, p}); err != nil {
			return err
		}
		if err := s.checkFalseAlarms(w, i); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) checkWithoutQuorum(w pool) error {
	want := Wait
	gone := w.tally(func(p peer) bool { return p.isVoter() && (p.state() == overdue || p.state() == wiped) })
	if 2*gone >= w.tally(peer.isVoter) {
		want = AwaitRecovery
	}
	if got := s.next(w.observe(nobody, 0)).Verb; got != want {
		return fmt.Errorf("says %q without quorum, and not %q", got, want)
	}
	return nil
}

// checkFalseAlarms shows the engine bad news of members that work: verdicts
// that lag behind a return, and then a failed probe of the leader itself.
func (s *search) checkFalseAlarms(w pool, leader int) error {
	want := s.next(w.observe(leader, 0))
	lagging := func() Cluster {
		c := w.observe(leader, 0)
		for i, seat := range c.Seats {
			if seat.Healthy {
				c.Seats[i].Verdict = overdue.verdict()
			}
		}
		return c
	}
	if got := s.next(lagging()); got != want {
		return fmt.Errorf("heeds an old verdict over a probe: %v, in: %v", got, w)
	}
	c := lagging()
	c.Seats[slices.IndexFunc(c.Seats, func(s Seat) bool { return s.Leader })].Healthy = false
	switch got := s.next(c); {
	case got.Verb == Remove && got.ID == peerIDs[leader:leader+1]:
		return fmt.Errorf("removes the leader when its probe fails, in: %v", w)
	case got.Verb == AwaitRecovery:
		return fmt.Errorf("asks to recover a store that answers, in: %v", w)
	}
	return nil
}

// moves gives the results of the steps that a leader may take, however the
// peers are named. Names decide whom a step concerns, never whether to wait.
func (s *search) moves(w pool, leader int) ([]reign, error) {
	var moves []reign
	for first := range poolSize {
		if w.repeats(first) && first != leader+1 { // the leader is a kind of its own
			continue
		}
		step := s.next(w.observe(leader, first))
		if step.Verb == Wait {
			break
		}
		if len(step.ID) != 1 || !strings.Contains(peerIDs, step.ID) {
			return nil, fmt.Errorf("names no peer: %v, in: %v", step, w)
		}
		i := (first + strings.Index(peerIDs, step.ID)) % poolSize
		after, err := w.take(step.Verb, i, leader)
		if err != nil {
			return nil, fmt.Errorf("%w: %s %c, led by %c, in: %v", err, step.Verb, peerIDs[i], peerIDs[leader], w)
		}
		move := reign{after.sorted(), w.peers[leader]}
		if step.Verb == HandOver {
			move.leader = w.peers[i]
		}
		moves = append(moves, move)
	}
	return moves, nil
}

func (s *search) checkSettles(r reign) error {
	end, err := s.settle(r)
	if err != nil {
		return err
	}
	w := r.pool
	switch desired := int(w.desired); {
	case end.kept < min(desired, w.tally(peer.keepsVote)):
		err = errors.New("gives up a seat with nobody to take it")
	case end.dependable < min(desired, w.tally(peer.dependable)):
		err = errors.New("ends with fewer healthy voters")
	// A sole voter that leaves a pool of three is a removal like any other.
	case end.atTwo && w.tally(peer.isVoter) == 1 && (w.tally(peer.keepsVote) == 1 || desired == 1):
		err = errors.New("rests at two voters, coming from one")
	default:
		return nil
	}
	return fmt.Errorf("%w, from: %v", err, w)
}

// settle follows every order of steps, learners' starts and graces running out
// to its end. Nobody fails and nobody returns.
func (s *search) settle(r reign) (*ending, error) {
	w := r.pool
	if end, seen := s.endings[r]; seen {
		if end == nil {
			return nil, fmt.Errorf("loops through: %v", w)
		}
		return end, nil
	}
	s.endings[r] = nil
	moves, err := s.moves(w, slices.Index(w.peers[:], r.leader))
	if err != nil {
		return nil, err
	}
	for i, p := range w.peers {
		switch {
		case p.role() == starting && p.state() == working:
			moves = append(moves, reign{w.with(i, p.as(learner)).sorted(), r.leader})
		case p.role() != client && !p.answers() && p.state() != overdue:
			moves = append(moves, reign{w.with(i, p.in(overdue)).sorted(), r.leader})
		}
	}
	end := &ending{kept: poolSize, dependable: poolSize}
	if len(moves) == 0 {
		if err := w.checkRest(); err != nil {
			return nil, fmt.Errorf("%w: %v", err, w)
		}
		end = &ending{w.tally(peer.keepsVote), w.tally(peer.dependable), w.tally(peer.isVoter) == 2}
	}
	for _, m := range moves {
		e, err := s.settle(m)
		if err != nil {
			return nil, err
		}
		*end = ending{min(end.kept, e.kept), min(end.dependable, e.dependable), end.atTwo || e.atTwo}
	}
	s.endings[r] = end
	return end, nil
}

func TestEveryOrderOfEventsKeepsQuorumAndSettles(t *testing.T) {
	s, err := explore(Cluster.Next)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("fixed point at depth %d: %d states, %d of them quorate", s.depth, len(s.parent), s.quorate)

	// A search that never came to these would show little.
	for _, w := range []pool{
		{[poolSize]peer{client, client, voter, voter, voter, voter | overdue, voter | frozen}, 5},
		{[poolSize]peer{voter, voter, voter, voter, voter, voter | leaving, voter | leaving}, 5},
		{[poolSize]peer{absent, absent, absent, learner, voter, voter | leaving, voter | wiped}, 1},
		{[poolSize]peer{absent, absent, absent, absent, learner, starting | frozen, voter}, 3},
	} {
		if _, seen := s.parent[w.sorted()]; !seen {
			t.Errorf("never reached: %v", w)
		}
	}
}
