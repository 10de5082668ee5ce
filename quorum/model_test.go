package quorum

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// This file models a pool and its etcd. It does its own counting and calls
// nothing in the engine, so that the two cannot share a mistake.

const (
	poolSize    = 7 // five voters and two spares
	maxLearners = 2 // the most that etcd must be set to allow
	peerIDs     = "abcdefg"
	nobody      = -1
)

// A peer is a role, a state and the leaving flag in one byte.
type peer uint8

const (
	client   peer = iota << 4
	starting      // a learner that has not caught up
	learner
	voter
	roleBits peer = 3 << 4
	leaving  peer = 1 << 3
)

const (
	working peer = iota
	frozen       // dead, while its last heartbeat still says Ready
	silent       // dead, and its heartbeat has run out
	refused      // dead, and known to be
	overdue      // dead for the whole grace period
	wiped        // its daemon answers, and its copy of the store is gone

	stateBits peer = 7
)

// absent is a peer without a seat that is dead, removed or yet to join. The
// engine sees none of those, and any of them may turn up as a spare.
const absent = client | refused

func (p peer) role() peer       { return p & roleBits }
func (p peer) state() peer      { return p & stateBits }
func (p peer) in(s peer) peer   { return p&^stateBits | s }
func (p peer) as(r peer) peer   { return p&^roleBits | r }
func (p peer) leaves() bool     { return p&leaving != 0 }
func (p peer) answers() bool    { return p.state() == working || p.state() == wiped }
func (p peer) healthy() bool    { return p.state() == working && p.role() >= learner }
func (p peer) isVoter() bool    { return p.role() == voter }
func (p peer) isLearner() bool  { return p.role() == starting || p.role() == learner }
func (p peer) votesNow() bool   { return p.isVoter() && p.healthy() }
func (p peer) keepsVote() bool  { return p.isVoter() && !p.leaves() }
func (p peer) dependable() bool { return p.votesNow() && !p.leaves() }
func (p peer) usable() bool     { return p.answers() && !p.leaves() }

func (p peer) String() string {
	s := [...]string{"working", "frozen", "silent", "refused", "overdue", "wiped"}[p.state()] +
		" " + [...]string{"client", "starting learner", "learner", "voter"}[p.role()>>4]
	if p.leaves() {
		s += " (leaving)"
	}
	return s
}

func (p peer) verdict() Verdict {
	switch p.state() {
	case silent:
		return Verdict{Status: Unknown, Reason: LeaseExpired}
	case refused, wiped:
		return Verdict{Status: NotReady, Reason: ProcessNotReady}
	case overdue:
		return Verdict{Status: NotReady, Reason: UnknownGracePeriodExceeded, Overdue: true}
	}
	return Verdict{Status: Ready, Reason: LeaseSucceeded}
}

// pool is one state of the model. Peers have no names, so pools that differ
// only in the order of their peers are one state: see sorted.
type pool struct {
	peers   [poolSize]peer
	desired uint8
}

func (w pool) String() string {
	var parts []string
	for i, p := range w.peers {
		if p != absent {
			parts = append(parts, fmt.Sprintf("%c: %v", peerIDs[i], p))
		}
	}
	return fmt.Sprintf("wants %d; %s", w.desired, strings.Join(parts, ", "))
}

func (w pool) sorted() pool {
	slices.Sort(w.peers[:])
	return w
}

func (w pool) with(i int, p peer) pool {
	w.peers[i] = p
	return w
}

func (w pool) tally(match func(peer) bool) int {
	n := 0
	for _, p := range w.peers {
		if match(p) {
			n++
		}
	}
	return n
}

// repeats reports whether peer i of a sorted pool is just like the one before.
func (w pool) repeats(i int) bool { return i > 0 && w.peers[i] == w.peers[i-1] }

func (w pool) quorate() bool { return 2*w.tally(peer.votesNow) > w.tally(peer.isVoter) }

// observe gives what a leader would see, listing the peers from first onwards
// and round again. Names follow that order.
func (w pool) observe(leader, first int) Cluster {
	c := Cluster{Desired: int(w.desired), Answers: w.quorate(), Seats: make([]Seat, 0, poolSize)}
	for k := range poolSize {
		i := (first + k) % poolSize
		switch p, id := w.peers[i], peerIDs[k:k+1]; {
		case p.role() != client:
			c.Seats = append(c.Seats, Seat{
				ID: id, Verdict: p.verdict(), Healthy: p.healthy() && c.Answers, Learner: p.isLearner(),
				Leader: i == leader, Leaving: p.leaves(), DataLost: p.state() == wiped,
			})
		case p != absent:
			c.Spares = append(c.Spares, Spare{ID: id})
		}
	}
	return c
}

// fates lists what can happen to a peer with no step of the engine's.
func (p peer) fates() []peer {
	switch {
	case p == absent:
		return []peer{client}
	case p.role() == client:
		return []peer{absent}
	case p == starting, p == starting|leaving:
		return []peer{p.as(learner), p.in(frozen), p.in(refused), p.in(wiped)}
	case p.role() == learner:
		p = p.as(starting) // whatever befalls it, it has to catch up again
		return []peer{p, p.in(frozen), p.in(refused), p.in(wiped)}
	}
	switch p.state() {
	case working:
		return []peer{p.in(frozen), p.in(refused), p.in(wiped)}
	case frozen:
		return []peer{p.in(working), p.in(silent), p.in(refused), p.in(wiped)}
	case silent:
		return []peer{p.in(working), p.in(refused), p.in(wiped)}
	case refused:
		return []peer{p.in(working), p.in(overdue), p.in(wiped)}
	case overdue:
		return []peer{p.in(working), p.in(wiped)}
	}
	return nil
}

// take carries out a step on peer i of a quorate pool. It fails if etcd would
// go on refusing the step, or if the step breaks a promise of the engine's.
func (w pool) take(verb Verb, i, leader int) (pool, error) {
	p := w.peers[i]
	voters, up := w.tally(peer.isVoter), w.tally(peer.votesNow)
	carriesNewcomer := voters == 1 || 2*up > voters+1
	switch verb {
	case AddLearner:
		switch {
		case p != client:
			return w, errors.New("adds a peer that is no spare")
		case !carriesNewcomer:
			return w, errors.New("etcd refuses the addition: unhealthy cluster")
		case w.tally(peer.isLearner) >= maxLearners:
			return w, errors.New("etcd refuses the addition: too many learners")
		case w.tally(func(q peer) bool { return q.role() == starting }) > 0:
			return w, errors.New("adds a learner before the last has started")
		}
		return w.with(i, starting), nil
	case Promote:
		switch {
		case p.role() != learner:
			return w, errors.New("etcd refuses the promotion: not a learner in sync")
		case p.leaves():
			return w, errors.New("promotes a peer that is leaving")
		case !carriesNewcomer:
			return w, errors.New("makes quorum rest on a newcomer")
		}
		return w.with(i, voter), nil
	case HandOver:
		if !p.dependable() || i == leader {
			return w, errors.New("hands over to a peer that cannot lead")
		}
		return w, nil
	case Remove:
		after := w.with(i, absent)
		if p.usable() {
			after = w.with(i, client)
		}
		return after, w.checkRemoval(i, leader, after)
	}
	return w, errors.New("takes a step that nothing calls for")
}

func (w pool) checkRemoval(i, leader int, after pool) error {
	p := w.peers[i]
	short := after.tally(peer.keepsVote) < int(w.desired)
	successors := w.tally(func(q peer) bool { return !q.isVoter() && q.usable() })
	switch {
	case p.role() == client:
		return errors.New("etcd refuses the removal: member not found")
	case p.isLearner():
		return nil
	case after.tally(peer.isVoter) == 0:
		return errors.New("removes the last voter")
	case i == leader:
		return errors.New("removes the leader")
	case !after.quorate():
		return errors.New("loses quorum")
	case p.healthy() && w.tally(peer.votesNow) < w.tally(peer.isVoter):
		return errors.New("removes a healthy voter from a degraded store")
	case p.dependable() && short:
		return errors.New("removes a healthy voter that is needed")
	case p.healthy() && short && successors > 0:
		return errors.New("removes a healthy voter before its successor votes")
	case !p.answers() && !p.leaves() && p.state() != overdue:
		return errors.New("removes a voter within its grace period")
	}
	return nil
}

// checkRest judges a quorate pool in which every grace has run out, every
// learner has started and the engine does nothing.
func (w pool) checkRest() error {
	desired, usable := int(w.desired), w.tally(peer.usable)
	voters, dependable := w.tally(peer.isVoter), w.tally(peer.dependable)
	switch {
	case usable >= desired && (voters != desired || dependable != desired || w.tally(peer.isLearner) > 0):
		return errors.New("rests at the wrong size with enough healthy peers")
	case usable < desired && dependable < usable && (voters != 1 || dependable != 1 || usable != 2):
		return errors.New("rests short of voters with a healthy peer unused")
	case w.tally(func(p peer) bool { return p.isLearner() && (p.leaves() || !p.healthy()) }) > 0:
		return errors.New("rests with a learner of no use")
	case w.tally(func(p peer) bool { return p.isVoter() && p.leaves() && !p.healthy() }) > 0:
		return errors.New("rests with a dead voter that was given up")
	case w.tally(peer.leaves) > 0 && dependable > 0 && w.tally(peer.votesNow) == voters:
		return errors.New("rests with a leaving voter that could go")
	}
	return nil
}
