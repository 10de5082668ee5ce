package quorum

import (
	"fmt"
	"strings"
	"time"
)

// Truth says whether a condition holds.
type Truth string

// The truth values.
const (
	True      Truth = "True"
	False     Truth = "False"
	Undecided Truth = "Unknown"
)

// Condition is a statement about the store. Conditions are derived afresh from
// each observation and never stored, so they exist without quorum too.
type Condition struct {
	Type    string
	Status  Truth
	Reason  string
	Message string
}

// Ready says whether the store has quorum. Heartbeats alone would keep it true
// for minutes after quorum has gone, so it needs an answer from the store too.
func (c Cluster) Ready() Condition {
	const kind = "Ready"
	voters := c.voters()
	if len(voters) == 0 {
		return noMembers(kind)
	}
	needed := c.Voters().Needed()
	tally := fmt.Sprintf("%d of %d voters are ready, and %d are needed", count(voters, Seat.ready), len(voters), needed)
	if missing := c.Missing(); len(missing) > 0 {
		tally += "; waiting for " + strings.Join(missing, ", ")
	}
	switch {
	case c.Answers && count(voters, func(s Seat) bool { return s.Status != NotReady }) >= needed:
		return Condition{kind, True, "Quorate", tally}
	case c.Answers:
		return Condition{kind, False, "QuorumLost", "the store answers, but " + tally}
	case c.withoutQuorum().Verb == AwaitRecovery:
		const advice = "; bring the others back or, if they are gone for good, run `glusterd2 recover` on a survivor"
		return Condition{kind, False, "QuorumLost", tally + advice}
	}
	return Condition{kind, False, "QuorumLost", "the store does not answer; " + tally}
}

// AllMembersReady says whether every member, learners included, is Ready.
func (c Cluster) AllMembersReady() Condition {
	const kind = "AllMembersReady"
	if len(c.Seats) == 0 {
		return noMembers(kind)
	}
	ready := count(c.Seats, Seat.ready)
	tally := fmt.Sprintf("%d of %d members are ready", ready, len(c.Seats))
	if ready < len(c.Seats) {
		return Condition{kind, False, "NotAllMembersReady", tally}
	}
	return Condition{kind, True, "AllMembersReady", tally}
}

func (s Seat) ready() bool { return s.Status == Ready }

func noMembers(kind string) Condition {
	return Condition{kind, Undecided, "NoMembersInStatus", "this peer does not know the store's members yet"}
}

// Backups is what is known of the store's backups, on any voter.
type Backups struct {
	Interval time.Duration
	// Newest is when the latest good backup was made, or zero.
	Newest time.Time
	// Failure is why a voter's latest attempt failed, or empty.
	Failure string
}

// Ready says whether a recent backup exists. A backup may be half an interval
// late, so that the condition does not flicker while the next is being made.
func (b Backups) Ready(now time.Time) Condition {
	const kind = "BackupReady"
	age := now.Sub(b.Newest)
	newest := "there is no backup yet"
	if !b.Newest.IsZero() {
		newest = "the newest backup was made at " + b.Newest.UTC().Format(time.RFC3339)
	}
	switch {
	case !b.Newest.IsZero() && age <= b.Interval+b.Interval/2:
		return Condition{kind, True, "BackupSucceeded", newest}
	case b.Failure != "":
		return Condition{kind, False, "BackupFailed", newest + "; the latest attempt failed: " + b.Failure}
	case !b.Newest.IsZero():
		return Condition{kind, False, "BackupFailed", newest + ", which is too long ago"}
	}
	return Condition{kind, Undecided, "Unknown", newest}
}
