// Package rebuild decides whether a subvolume's bricks may be replaced, and
// each step of the rebuild that then fills the new ones. Everything here is a
// pure function of records, the peers' answers and a time.
//
// A client with an earlier volfile that still reaches a former brick makes
// writes that blame nobody, and a heal cannot find them afterwards: a file that
// was overwritten in place looks the same. So a new brick stays stopped and
// empty until there is no such client. Only then are the marks made, which such
// a client could have cleared, and the heal that follows copies every file.
package rebuild

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// AskTimeout bounds one question to the peers of a subvolume.
const AskTimeout = 12 * time.Second

// View is all that one step of a rebuild is decided from.
type View struct {
	// Seen has the records, and the answers to a question with no probe. Those
	// explain a wait and spare a probe; no commit rests on them.
	Seen SubvolView
	// Rounds has the answers to this step's questions so far, in order.
	Rounds []Round
	// EmptySince is that of the last step's final Action. It is the only memory
	// between steps, and to lose it only makes the rebuild wait longer.
	EmptySince time.Time
	// SelfHealOff is set if the volume's options keep the self-heal daemon off it.
	SelfHealOff bool
	// Paused is set while an operator has paused the rebuild.
	Paused bool
}

// Round is the outcome of one Ask.
type Round struct {
	Answers      Answers
	Began, Ended time.Time
}

// Verb is a kind of action.
type Verb string

// The kinds of action.
const (
	// Ask has the caller put a question, add the Round to the view and call again.
	Ask Verb = "ask"
	// Commit has it change the subvolume's record, if that is still as in the
	// view. This ends the step, and the next begins with a zero EmptySince.
	Commit Verb = "commit"
	// Wait ends the step, unless Until is set.
	Wait Verb = "wait"
)

// Action is what to do next.
type Action struct {
	Verb Verb

	// Peers are asked the Query all at once, as of the revision of the view's
	// records, and have Timeout to answer.
	Peers   []uuid.UUID
	Query   wire.Query
	Timeout time.Duration

	// Change makes the commit, on a copy of the record that shares no slots or
	// former bricks with the view.
	Change func(sv *state.Subvol, txn Txn)
	Log    Log

	// Until is when to call again with the same view.
	Until time.Time
	// Blocked is a BlockedError for the subvolume's record, or nil if the
	// rebuild only needs time.
	Blocked error
	// EmptySince is since when the backlogs have been seen empty, or zero.
	EmptySince time.Time
}

// Log is what a commit adds to the daemon's log, if Message is set.
type Log struct {
	Message string
	Warning bool
	Slots   []string
}

// Next returns the next action of a subvolume's rebuild. A step asks the peers
// some questions and makes at most one commit, so any daemon can take the next.
func Next(v View, now time.Time) Action {
	s := v.Seen
	st := &step{SubvolView: s, rounds: v.Rounds, now: now, emptySince: v.EmptySince}
	var a Action
	switch {
	case !s.Rebuild.Active() || slices.ContainsFunc(s.Joined(), func(slot state.Slot) bool { return slot.Stale }):
		// A stale brick must be replaced first.
		return Action{Verb: Wait, EmptySince: v.EmptySince}
	case v.Paused && len(s.Tentative()) == 0:
		// A tentative move is still judged: the subvolume may need its old brick back.
		return st.whilePaused()
	case len(s.At(state.Waiting)) > 0:
		st.emptySince = time.Time{}
		a = st.whileWaiting()
	default:
		a = st.whileFilling()
	}
	if a.Verb == Wait && a.Blocked == nil {
		a.Blocked = whyNoHeal(v)
	}
	a.EmptySince = st.emptySince
	return a
}

// whyNoHeal says what keeps a rebuild from ending, or returns nil.
func whyNoHeal(v View) error {
	s := v.Seen
	if v.SelfHealOff {
		return Blocked(api.ReasonRepairHeld, "the new brick of %s is healed only once cluster.self-heal-daemon is on again", s.Name)
	}
	if absent := Where(s.Joined(), s.Absent); len(absent) > 0 {
		return Blocked(api.ReasonRepairHeld,
			"subvolume %s heals only while all its bricks answer, and the one on %s does not; bring it back, or replace it",
			s.Name, s.PeersOf(absent))
	}
	return nil
}

// step goes through one step from its beginning, and takes each answer from the
// view's rounds. Where they run out, the question is the next action. So its
// methods return a non-nil *Action to say that the step gets no further.
type step struct {
	// SubvolView has the answers to the latest question.
	SubvolView
	// rounds are those that have not been used yet.
	rounds     []Round
	now        time.Time
	emptySince time.Time
}

// ask returns the answers to a question, or the action that gets them.
func (st *step) ask(peers []uuid.UUID, q wire.Query, timeout time.Duration) (Round, *Action) {
	if len(st.rounds) == 0 {
		q.VolumeID = st.Volume.ID
		return Round{}, &Action{Verb: Ask, Peers: peers, Query: q, Timeout: timeout}
	}
	round := st.rounds[0]
	st.rounds = st.rounds[1:]
	return round, nil
}

// askBricks puts a probe to the peers of the subvolume's slots.
func (st *step) askBricks(q wire.Query) (Round, *Action) {
	var peers []uuid.UUID
	for _, slot := range st.Slots {
		if !slices.Contains(peers, slot.PeerID) {
			peers = append(peers, slot.PeerID)
		}
	}
	q.Probe.Subvol = st.Name
	return st.ask(peers, q, AskTimeout)
}

// look is askBricks, and makes the answers the step's.
func (st *step) look(q wire.Query) *Action {
	round, next := st.askBricks(q)
	st.Answers = round.Answers
	return next
}

func wait(blocked error) Action { return Action{Verb: Wait, Blocked: blocked} }

func commit(log Log, change func(*state.Subvol, Txn)) Action {
	return Action{Verb: Commit, Log: log, Change: change}
}
