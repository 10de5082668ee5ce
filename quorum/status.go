package quorum

import "time"

// Timing holds the waits between a member's last heartbeat and its repair.
type Timing struct {
	// Lease is how long a heartbeat keeps a member Ready.
	Lease time.Duration
	// UnknownGrace is how long a member then stays Unknown.
	UnknownGrace time.Duration
	// NotReadyGrace is how long it then stays NotReady before it is overdue.
	NotReadyGrace time.Duration
}

// Liveness is what an observer knows of a member's signs of life.
type Liveness struct {
	// Heard is when the member last showed that it works. For one that never
	// has, it is when the observer began to listen.
	Heard time.Time
	// Silent is set if the member has never been heard.
	Silent bool
	// Down is since when its process has been known not to run, or zero.
	Down time.Time
}

// Status says whether a member works.
type Status string

// The statuses.
const (
	Ready    Status = "Ready"
	Unknown  Status = "Unknown"
	NotReady Status = "NotReady"
)

// Reason says why a member has its status.
type Reason string

// The reasons.
const (
	LeaseSucceeded             Reason = "LeaseSucceeded"
	LeaseExpired               Reason = "LeaseExpired"
	UnknownGracePeriodExceeded Reason = "UnknownGracePeriodExceeded"
	ProcessNotReady            Reason = "ProcessNotReady"
)

// Verdict is the judgement of one member.
type Verdict struct {
	Status Status
	Reason Reason
	// Overdue is set once the member has been NotReady for the whole grace.
	// Until then it is given time to come back by itself.
	Overdue bool
}

// Judge gives a member's status at the time now.
func (t Timing) Judge(p Liveness, now time.Time) Verdict {
	unknownAt := p.Heard.Add(t.Lease)
	if p.Silent {
		unknownAt = p.Heard
	}
	notReadyAt := unknownAt.Add(t.UnknownGrace)
	overdue := func(since time.Time) bool { return now.Sub(since) >= t.NotReadyGrace }

	switch {
	case !p.Down.IsZero():
		return Verdict{Status: NotReady, Reason: ProcessNotReady, Overdue: overdue(p.Down) || overdue(notReadyAt)}
	case now.Before(unknownAt):
		return Verdict{Status: Ready, Reason: LeaseSucceeded}
	case now.Before(notReadyAt):
		return Verdict{Status: Unknown, Reason: LeaseExpired}
	}
	return Verdict{Status: NotReady, Reason: UnknownGracePeriodExceeded, Overdue: overdue(notReadyAt)}
}
