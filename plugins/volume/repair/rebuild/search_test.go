package rebuild_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
)

// shape is a subvolume to begin with.
type shape struct {
	name    string
	kind    state.SubvolKind
	slots   int
	arbiter bool
	// first has the slots that may be replaced first. The others are like one of those.
	// With none, the subvolume gains a slot instead.
	first set
}

func replica2() shape { return shape{name: "replica 2", kind: state.Replicate, slots: 2, first: 0b11} }
func replica3() shape { return shape{name: "replica 3", kind: state.Replicate, slots: 3, first: 0b1} }
func dispersed() shape {
	return shape{name: "disperse 2+1", kind: state.Disperse, slots: 3, first: 0b1}
}
func widened() shape { return shape{name: "replica 2 to 3", kind: state.Replicate, slots: 2} }

func arbiter() shape {
	return shape{name: "arbiter", kind: state.Replicate, slots: 3, arbiter: true, first: 0b101}
}

// bounds limit what happens on one path. All else can happen any number of times.
type bounds struct{ writes, faults, replacements int }

// limits admits what the pool is known not to survive. All but the last need a
// client with an earlier volfile that no survivor saw when the new brick started.
type limits struct {
	// briefVisit lets that client come back, and take the present volfile before
	// the leader has seen it.
	briefVisit bool
	// lateVisit lets it come back in the middle of a step, or after the rebuild.
	lateVisit bool
	// emptyAfterCut lets a client write to an empty copy whose blame a power cut took.
	emptyAfterCut bool
}

type search struct {
	shape
	bounds
	limits
	leaders

	// states are in the order in which they were found, so each trace is a shortest one.
	states []found
	index  map[world]int32
	// finishes has states from which the rebuild is known to end.
	finishes map[world]struct{}
}

type found struct {
	world
	parent int32
	event
}

type event struct {
	what string
	// which fills in what, if that takes a number.
	which int8
}

func (s *search) start() world {
	c := contents{Subvol: state.Subvol{Name: "v", Kind: s.kind}}
	if s.kind == state.Disperse {
		c.Redundancy = 1
	}
	w := world{acked: 1}
	for slot := range s.slots {
		isArbiter := s.arbiter && slot == s.slots-1
		c.Slots = append(c.Slots, state.Slot{Name: slotName(slot), Arbiter: isArbiter, BrickRef: c.addBrick()})
		w.bricks[slot].named = true
		if !isArbiter {
			w.bricks[slot].writes = w.acked
		}
	}
	w.record = s.recordOf(c)
	w.leader = s.idle(w.record, notEmpty)
	w.settle()
	return w
}

// try is given each event, and a function that makes it happen if it can.
type try func(what string, which int, happen func(*world) bool)

func always(happen func(*world)) func(*world) bool {
	return func(w *world) bool {
		happen(w)
		return true
	}
}

func (s *search) clientEvents(w *world, try try) {
	for i, v := range []*volfile{w.record.volfile, w.old} {
		if v == nil || (i == 1 && w.cutOff) {
			continue
		}
		if w.acked.size() <= s.writes && s.admitsWrite(w, v) {
			try("client %d writes", i, func(w *world) bool { return w.write(v) })
		}
		for source := range v.bricks {
			try("client %d heals the root", i, func(w *world) bool { return w.healRoot(v, source) })
		}
		try("client %d heals the file", i, func(w *world) bool { return w.healFile(v) })
	}
	try("the heal reaches the file", -1, always(func(w *world) { w.between = false }))
	try("the whole replicas relist", -1, (*world).relist)
	try("client 1 takes the present volfile", -1, s.catchUp)
	if w.cutOff && (s.lateVisit || w.leader.idle()) {
		try("client 1 comes back", -1, always(func(w *world) { w.cutOff, w.cameBack = false, true }))
	}
}

func (s *search) admitsWrite(w *world, v *volfile) bool {
	source := w.source(v, w.reached(v))
	afterCut := slices.ContainsFunc(w.bricks[:], func(b brick) bool { return b.boot > 0 })
	return source < 0 || w.bricks[source].writes != 0 || !afterCut || s.emptyAfterCut
}

// visiting reports whether a client is back whose writes can bypass a brick that serves.
func (w *world) visiting() bool {
	r := w.record
	if !w.cameBack || r.Rebuild.Contained() || r.waiting != 0 {
		return false
	}
	return slices.ContainsFunc(r.Slots, func(slot state.Slot) bool { return slot.Stage == state.Filling && !slot.Stale })
}

func (s *search) catchUp(w *world) bool {
	if w.old == nil || (w.visiting() && !s.briefVisit) {
		return false
	}
	w.old = nil
	return true
}

func (s *search) peerEvents(w *world, try try) {
	for i, b := range w.bricks {
		if b.peer != on {
			try("peer %d returns", i, always(func(w *world) { w.bricks[i].peer = on }))
		} else if b.running && !w.record.serving.has(i) {
			try("brick %d is stopped", i, always(func(w *world) { w.bricks[i].running = false }))
		}
	}
}

func (s *search) faultEvents(w *world, try try) {
	fault := func(what string, which int, happen func(*world) bool) {
		try(what, which, func(w *world) bool {
			w.faults++
			return happen(w)
		})
	}
	for i, b := range w.bricks {
		if b.peer != on || (!w.record.kept.has(i) && !b.running) {
			continue
		}
		// The next two are the same as this one, except under their conditions.
		fault("peer %d is cut off", i, always(func(w *world) { w.bricks[i].peer = down }))
		if b.running {
			fault("the daemon of peer %d falls silent", i, always(func(w *world) { w.bricks[i].peer = silent }))
		}
		if b.unflushedFile || (!w.dispersed() && w.record.filling != 0 && w.record.joined.has(i)) {
			fault("peer %d loses power", i, always(func(w *world) { w.cutPower(i) }))
		}
		if slices.Contains(w.record.volfile.bricks, i) {
			fault("the disk of brick %d is lost", i, func(w *world) bool { return w.loseDisk(i) })
		}
	}
	if w.old != nil && !w.cutOff && !w.cameBack {
		fault("client 1 is cut off", -1, always(func(w *world) { w.cutOff = true }))
	}
	if w.leader.action.Query.Probe.Mark != uuid.Nil {
		fault("the leader asks for marks, and the bricks undo them", -1, always(func(w *world) { s.step(w, true) }))
	}
}

func (s *search) leaderEvents(w *world, try try) {
	try("the leader", -1, always(func(w *world) { s.step(w, false) }))
	try("another peer becomes the leader", -1, always(func(w *world) { w.leader = s.idle(w.record, notEmpty) }))
	try("seconds pass", -1, s.age)
	if int(w.replacements) == s.replacements {
		return
	}
	if s.first == 0 && w.replacements == 0 {
		try("the replica count is raised", -1, func(w *world) bool {
			if slices.ContainsFunc(w.bricks[:s.slots], func(b brick) bool { return b.peer != on || b.lost }) {
				return false
			}
			w.replacements++
			s.addSlot(w)
			return true
		})
	}
	for slot := range w.record.Slots {
		if w.replacements > 0 || s.first.has(slot) {
			try("slot %d gets a new brick", slot, func(w *world) bool {
				w.replacements++
				return s.replace(w, slot) == nil
			})
		}
	}
}

func (s *search) age(w *world) bool {
	if !w.leader.idle() || w.leader.memory != justEmpty || w.between {
		return false
	}
	w.leader = s.idle(w.record, longEmpty)
	return true
}

// explore visits every state within the bounds, and returns the first finding with its trace.
func (s *search) explore(next decider) error {
	s.leaders = leaders{next: next, records: map[string]*record{}, volfiles: map[string]*volfile{}}
	s.states, s.finishes = []found{{world: s.start(), parent: -1}}, map[world]struct{}{}
	s.index = map[world]int32{s.states[0].world: 0}
	var finding error
	var from, to world
	var at int32
	try := func(what string, which int, happen func(*world) bool) {
		to = from
		if finding != nil || !happen(&to) || to == from {
			return
		}
		if to.cutOff && !to.record.Rebuild.Active() && !s.lateVisit {
			to.old = nil
		}
		to.settle()
		if _, known := s.index[to]; known {
			return
		}
		s.index[to] = int32(len(s.states))
		s.states = append(s.states, found{to, at, event{what, int8(which)}})
		if why := to.breach() + to.breachByStart(from.record); why != "" {
			finding = s.trace(why, len(s.states)-1)
		}
	}
	for ; finding == nil && int(at) < len(s.states); at++ {
		from = s.states[at].world
		s.clientEvents(&from, try)
		s.peerEvents(&from, try)
		s.leaderEvents(&from, try)
		if int(from.faults) < s.faults && !s.over(&from) {
			s.faultEvents(&from, try)
		}
	}
	for i := 0; finding == nil && i < len(s.states); i++ {
		if !s.finish(s.states[i].world) {
			finding = s.trace("the rebuild never ends, though all is well from here on", i)
		}
	}
	return finding
}

// over reports whether the last rebuild has ended and left nothing that a fault could bring to light.
func (s *search) over(w *world) bool {
	return int(w.replacements) == s.replacements && !w.record.Rebuild.Active() &&
		!slices.ContainsFunc(w.bricks[:], func(b brick) bool { return b.unflushedFile })
}

// finish reports whether a state's rebuild ends if nothing more goes wrong, or
// else waits for an operator with good cause.
func (s *search) finish(w world) bool {
	const enough = 100
	var path []world
	for w.record.Rebuild.Active() {
		if _, known := s.finishes[w]; known {
			break
		}
		if len(path) == enough {
			return false
		}
		path = append(path, w)
		if needsOperator := s.improve(&w); needsOperator {
			break
		}
		w.settle()
	}
	for _, w := range path {
		s.finishes[w] = struct{}{}
	}
	return true
}

// improve makes the first good thing happen that can.
func (s *search) improve(w *world) (needsOperator bool) {
	v := w.record.volfile
	if i := slices.IndexFunc(w.bricks[:], func(b brick) bool { return b.peer != on }); i >= 0 {
		w.bricks[i].peer = on
		return false
	}
	w.between = false
	if s.catchUp(w) || w.relist() || w.healFile(v) {
		return false
	}
	for source := range v.bricks {
		if w.healRoot(v, source) {
			return false
		}
	}
	if w.splitBrain() && w.record.waiting == 0 {
		return true
	}
	for slot, i := range v.bricks {
		if w.bricks[i].lost || w.record.Slots[slot].Stale {
			refusal, _ := errors.AsType[rebuild.BlockedError](s.replace(w, slot))
			return refusal.Code == string(api.ReasonSurvivorsIncomplete)
		}
	}
	s.age(w)
	s.step(w, false)
	return false
}

func (s *search) trace(why string, last int) error {
	var lines []string
	for f := s.states[last]; f.parent >= 0; f = s.states[f.parent] {
		line := f.what
		if f.which >= 0 {
			line = fmt.Sprintf(f.what, f.which)
		} else if line == "the leader" {
			line += " " + describe(s.states[f.parent].leader.action, f.record)
		}
		lines = append(lines, "  "+line)
	}
	slices.Reverse(lines)
	return fmt.Errorf("%s, after:\n%s", why, strings.Join(lines, "\n"))
}

func describe(a rebuild.Action, after *record) string {
	if a.Verb == rebuild.Commit {
		var slots []string
		for _, slot := range after.Slots {
			slots = append(slots, fmt.Sprintf("%d%s", numberOf(slot.ID), slot.Stage))
		}
		return fmt.Sprintf("commits %v, contained: %t, moves: %d %s", slots, after.Rebuild.Contained(), len(after.Moves), a.Log.Message)
	}
	var topics []string
	q := a.Query
	for topic, asked := range map[string]bool{
		"stop": q.Running, "blame": q.Blame, "clients": q.Probe.Clients, "versions": q.Probe.Versions, "flush": q.Probe.Flush,
		"marks": q.Probe.Mark != uuid.Nil, "second heal": q.Probe.Recheck != uuid.Nil,
	} {
		if asked {
			topics = append(topics, topic)
		}
	}
	slices.Sort(topics)
	return fmt.Sprint("asks ", topics)
}

func TestNoRebuildLosesAWriteOrFailsToEnd(t *testing.T) {
	for _, shape := range []shape{replica2(), replica3(), arbiter(), dispersed(), widened()} {
		for _, b := range []bounds{
			{writes: 2, faults: 1, replacements: 1},
			{writes: 1, faults: 2, replacements: 1},
			{writes: 1, faults: 1, replacements: 2},
		} {
			t.Run(fmt.Sprintf("%s %+v", shape.name, b), func(t *testing.T) {
				s := search{shape: shape, bounds: b}
				require.NoError(t, s.explore(rebuild.Next))
				t.Logf("%d states, %d records", len(s.states), len(s.records))
			})
		}
	}
}
