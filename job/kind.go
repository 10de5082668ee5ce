// Package job keeps the records of work that takes longer than a request.
//
// What is to be done, and the cursor from which any peer goes on, are in the record
// that the work is about: a volume, a peer. The job's record gives the work an id, its
// progress, a pause and an outcome that outlasts it. It changes in the same commit.
package job

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Kind is what a feature tells about its long work. All but Describe are pure.
type Kind interface {
	Name() state.JobKind
	// Changed lists the subjects whose work may differ, because a record does.
	Changed(before, after *store.Snapshot, record any) []Subject
	// Subjects lists all subjects that may have work.
	Subjects(*store.Snapshot) []Subject
	// Work says how a subject's work stands.
	Work(*store.Snapshot, Subject) Work
	// Outcome says how work ended that is no longer under way after a commit.
	Outcome(before, after *store.Snapshot, s Subject) state.JobOutcome
	// Unit is what Work.Left counts, in the plural.
	Unit() string
	// Describe returns a Status for each of the subjects, whose work is under way.
	// It may ask the peers.
	Describe(ctx context.Context, snap *store.Snapshot, stale bool, subjects []Subject) []Status
}

// Failure is the outcome of work that was left unfinished.
func Failure(why string) state.JobOutcome { return state.JobOutcome{Failed: true, Message: why} }

// Subject is the record that work is about.
type Subject struct {
	ID uuid.UUID
	// Target is the name of the volume or peer.
	Target string
}

// Phase says whether there is work.
type Phase int

// The phases.
const (
	// Absent is work that no record asks for.
	Absent Phase = iota
	// UnderWay is work of which some is left.
	UnderWay
	// Finished is work that a record still asks for, and of which nothing is left.
	Finished
)

// Work is how a subject's work stands, by the records alone.
type Work struct {
	Phase Phase
	// Left counts the steps that remain.
	Left int
}

// Status is what is seen of work under way. It is never stored.
type Status struct {
	Blocked bool
	// Message says what is being done, or why nothing can be.
	Message string
	// Owner is the name of the peer that does the work now, if one does.
	Owner string
	// Target, unless empty, is shown in place of the subject's.
	Target string
	// Measure, unless its Total is 0, is finer progress than the record has.
	Measure Measure
}

// Measure is progress in some unit.
type Measure struct {
	Done, Total uint64
	Unit        string
}
