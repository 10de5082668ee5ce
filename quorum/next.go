package quorum

import (
	"cmp"
	"slices"
)

// Verb is a kind of step.
type Verb string

// The kinds of step.
const (
	// Wait means that nothing is needed, or that nothing is safe yet.
	Wait Verb = "wait"
	// AwaitRecovery means that quorum is lost and does not seem to be coming
	// back. Only an operator may decide to recover.
	AwaitRecovery Verb = "await recovery"
	// DropRecord forgets a seat that the store's member list lacks.
	DropRecord Verb = "drop record"
	// UpdateAddress tells the store where a member is now.
	UpdateAddress Verb = "update address"
	AddLearner    Verb = "add learner"
	Promote       Verb = "promote"
	Remove        Verb = "remove"
	// HandOver makes the named voter the leader.
	HandOver Verb = "hand over"
)

// Step is one change to a cluster.
type Step struct {
	Verb Verb
	ID   string
	Why  string
}

// Next returns the smallest step towards Desired healthy voters. The caller
// takes that one step and then looks again.
//
// No step leaves fewer healthy voters than a majority. A member joins as a
// learner, which does not count towards quorum, and votes only once it is
// healthy.
func (c Cluster) Next() Step {
	if !c.Answers || !c.Voters().Quorate() {
		return c.withoutQuorum()
	}
	c = c.drained()
	for _, rule := range []func() (Step, bool){c.tidy, c.dropLearner, c.dropFailedVoter, c.promote, c.add, c.dropHealthyVoter} {
		if step, ok := rule(); ok {
			return step
		}
	}
	return Step{Verb: Wait}
}

// withoutQuorum never advises recovery for a store that answers, whatever the
// probes say: that would found a second store beside a working one.
func (c Cluster) withoutQuorum() Step {
	if c.Answers {
		return Step{Verb: Wait, Why: "too few voters answer their probes"}
	}
	voters := c.voters()
	mayReturn := count(voters, func(s Seat) bool { return s.Healthy || !s.Overdue && !s.DataLost })
	if len(voters) > 0 && mayReturn < c.Voters().Needed() {
		return Step{Verb: AwaitRecovery, Why: "too many voters are gone for the store to recover by itself"}
	}
	return Step{Verb: Wait, Why: "the store has no quorum"}
}

// tidy makes the records agree. It changes no vote, so nothing holds it back.
func (c Cluster) tidy() (Step, bool) {
	if len(c.Vacated) > 0 {
		return Step{DropRecord, c.Vacated[0], "it is not a member of the store"}, true
	}
	if moved := c.where(func(s Seat) bool { return s.Moved && !s.unwanted() }); len(moved) > 0 {
		return Step{UpdateAddress, moved[0].ID, "its peer has a new address"}, true
	}
	return Step{}, false
}

// vacancies is the number of voters to find, those on their way out not
// counted. A failed voter that keeps its seat is counted: it may come back.
func (c Cluster) vacancies() int {
	return c.Desired - count(c.voters(), func(s Seat) bool { return !s.unwanted() })
}

// dropLearner is always safe, because a learner has no vote.
func (c Cluster) dropLearner() (Step, bool) {
	learners := c.learners()
	for _, s := range learners {
		switch {
		case s.unwanted():
			return Step{Remove, s.ID, s.whyUnwanted()}, true
		case !s.Healthy && s.Status != Ready:
			return Step{Remove, s.ID, "the learner stopped answering"}, true
		}
	}
	// A learner that waits for a failed voter's seat stays.
	if len(learners) > max(0, c.vacancies()+count(c.voters(), Seat.givenUp)) {
		surplus := learners[len(learners)-1]
		if i := slices.IndexFunc(learners, func(s Seat) bool { return !s.Healthy }); i >= 0 {
			surplus = learners[i]
		}
		return Step{Remove, surplus.ID, "no further voter is wanted"}, true
	}
	return Step{}, false
}

func (s Seat) givenUp() bool { return !s.Healthy && s.Overdue && !s.unwanted() }

func (s Seat) whyUnwanted() string {
	switch {
	case s.Leaving && s.Draining:
		return "its peer is being drained"
	case s.Leaving:
		return "its peer is leaving the pool"
	case s.DataLost:
		return "its copy of the store is lost"
	}
	return "it belongs to no peer"
}

// dropFailedVoter comes before any addition: the store takes no member that
// would raise its quorum above the healthy voters. Removing a failed voter
// keeps them all, and never raises the quorum.
//
// A voter that only failed goes only if it is not needed or can be replaced.
// Otherwise its return is the one way back to fault tolerance. The leader has
// not failed, whatever became of its probe: the store has just answered.
func (c Cluster) dropFailedVoter() (Step, bool) {
	failed := c.where(func(s Seat) bool { return !s.Learner && !s.Healthy && !s.Leader })
	for _, s := range failed {
		if s.unwanted() {
			return Step{Remove, s.ID, s.whyUnwanted()}, true
		}
	}
	successors := len(c.Spares) + count(c.learners(), func(s Seat) bool { return s.Healthy })
	for _, s := range failed {
		// Successors fill the vacancies that exist already, unless this
		// voter's failure is what keeps them out.
		if s.givenUp() && (successors > c.vacancies() || (successors > 0 && !c.roomToGrow())) {
			return Step{Remove, s.ID, "it has not been ready for the whole grace period"}, true
		}
	}
	return Step{}, false
}

// roomToGrow reports whether the healthy voters alone would be a quorum of one
// voter more, so that a newcomer's failure costs nothing. That cannot hold for
// a sole voter, which has to grow all the same.
func (c Cluster) roomToGrow() bool {
	voters := c.Voters()
	return len(voters.Members) == 1 || voters.Up() >= voters.Rule.Needed(len(voters.Members)+1)
}

// worthGrowing keeps a sole voter from becoming two for long, since either of
// two can stop the store. It grows only with enough newcomers to go on to
// three, or to hand its seat over.
func (c Cluster) worthGrowing(newcomers int) bool {
	voters := c.voters()
	return len(voters) > 1 || newcomers >= 2 || voters[0].unwanted()
}

func (c Cluster) promote() (Step, bool) {
	ready := c.where(func(s Seat) bool { return s.Learner && s.Healthy })
	if len(ready) == 0 || c.vacancies() <= 0 || !c.roomToGrow() || !c.worthGrowing(len(ready)) {
		return Step{}, false
	}
	return Step{Promote, ready[0].ID, "the learner has caught up"}, true
}

// add takes one learner at a time, and the next only once that one is healthy:
// two members that have not started break each other's list of members.
func (c Cluster) add() (Step, bool) {
	learners := c.learners()
	starting := slices.ContainsFunc(learners, func(s Seat) bool { return !s.Healthy })
	if starting || len(c.Spares) == 0 || len(learners) >= c.vacancies() ||
		!c.roomToGrow() || !c.worthGrowing(len(learners)+len(c.Spares)) {
		return Step{}, false
	}
	spare := slices.MinFunc(c.Spares, func(a, b Spare) int {
		return cmp.Or(cmp.Compare(c.crowd(a.ID, a.Zone), c.crowd(b.ID, b.Zone)), cmp.Compare(a.ID, b.ID))
	})
	return Step{AddLearner, spare.ID, "the store has fewer voters than it should"}, true
}

// dropHealthyVoter comes last, so that a successor votes before it goes, and
// needs every voter healthy.
func (c Cluster) dropHealthyVoter() (Step, bool) {
	voters := c.voters()
	successorStarting := slices.ContainsFunc(c.learners(), func(s Seat) bool { return !s.Healthy })
	staying := c.where(func(s Seat) bool { return !s.Learner && !s.unwanted() })
	if c.Voters().Health() != Healthy || successorStarting || len(staying) == 0 {
		return Step{}, false
	}
	if i := slices.IndexFunc(voters, func(s Seat) bool { return s.unwanted() && !s.Leader }); i >= 0 {
		return Step{Remove, voters[i].ID, voters[i].whyUnwanted()}, true
	}
	if len(staying) < len(voters) {
		return Step{HandOver, staying[0].ID, "the leader is leaving"}, true
	}
	if len(voters) <= c.Desired {
		return Step{}, false
	}
	followers := slices.DeleteFunc(voters, func(s Seat) bool { return s.Leader })
	surplus := slices.MaxFunc(followers, func(a, b Seat) int {
		return cmp.Or(cmp.Compare(c.crowd(a.ID, a.Zone), c.crowd(b.ID, b.Zone)), cmp.Compare(a.ID, b.ID))
	})
	return Step{Remove, surplus.ID, "the store has more voters than it should"}, true
}
