package rebuild_test

// This file joins the model to the real code: it keeps the records, answers the
// questions and makes the commits. Since the code is pure, it is called once for
// each record and list of answers, however many states share those.

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func refOf(i int) state.BrickRef {
	return state.BrickRef{ID: uuid.UUID{0: 'b', 15: byte(i)}, PeerID: uuid.UUID{0: 'p', 15: byte(i)}}
}

func numberOf(id uuid.UUID) int { return int(id[15]) }

func slotName(slot int) string { return "v-client-" + strconv.Itoa(slot) }

// contents is what the store holds. It serves as rebuild.Txn.
type contents struct {
	state.Subvol
	// kept has the bricks that have records, of the Made so far.
	kept set
	Made int
}

func (c *contents) Pool() state.Pool          { return state.Pool{} }
func (c *contents) Orphaned(state.Brick) bool { return false }
func (c *contents) Keep(state.BrickRef)       {}
func (c *contents) Drop(ref state.BrickRef)   { c.kept &^= only(numberOf(ref.ID)) }
func (c *contents) Undo(ref state.BrickRef)   { c.Drop(ref) }
func (c *contents) Disown(ref state.BrickRef) { c.Drop(ref) }
func (c *contents) NewID() uuid.UUID          { return uuid.UUID{0: 'r', 1: byte(c.Made)} }

func (c *contents) Peer(id uuid.UUID) (state.Peer, bool) {
	return state.Peer{Presence: state.Presence{Name: "peer " + strconv.Itoa(numberOf(id))}}, true
}

func (c *contents) Brick(ref state.BrickRef) (state.Brick, bool) {
	kept := c.kept.has(numberOf(ref.ID))
	return state.Brick{BrickRef: ref, Provisioned: kept}, kept
}

func (c *contents) addBrick() state.BrickRef {
	c.kept |= only(c.Made)
	c.Made++
	return refOf(c.Made - 1)
}

// record is the one value for some contents, so that states can compare it by address.
type record struct {
	contents
	volfile *volfile
	// waiting and filling have slots; serving and joined have bricks.
	waiting, filling, serving, joined set

	// idle has the leader between two steps, by what it remembers of the backlogs.
	idle [longEmpty + 1]*node
	// replace has a request to replace each slot.
	replace [3]*node
}

// memory is what the leader remembers between steps.
type memory int

const (
	notEmpty memory = iota
	justEmpty
	longEmpty
)

// node is a view, and what the code makes of it.
type node struct {
	decide decider
	view   rebuild.View
	now    time.Time
	memory memory
	action rebuild.Action

	children  map[observation]*node
	committed *record
}

type decider func(rebuild.View, time.Time) rebuild.Action

func (n *node) idle() bool { return len(n.view.Rounds) == 0 }

// leaders holds all that the code under test has been asked.
type leaders struct {
	next     decider
	records  map[string]*record
	volfiles map[string]*volfile
}

func (l *leaders) recordOf(c contents) *record {
	c.Rebuild.Boots = maps.Clone(c.Rebuild.Boots)
	encoded, _ := json.Marshal(c)
	key := fmt.Sprint(string(encoded), c.kept)
	if l.records[key] != nil {
		return l.records[key]
	}
	r, v := &record{contents: c}, volfileOf(c.Subvol)
	if l.volfiles[fmt.Sprint(v)] == nil {
		l.volfiles[fmt.Sprint(v)] = &v
	}
	r.volfile = l.volfiles[fmt.Sprint(v)]
	for slot, s := range c.Slots {
		if s.Stage == state.Waiting {
			r.waiting |= only(slot)
			continue
		}
		if s.Stage == state.Filling {
			r.filling |= only(slot)
		}
		if s.MayServe() {
			r.serving |= only(numberOf(s.ID))
		}
		r.joined |= only(numberOf(s.ID))
	}
	l.records[key] = r
	return r
}

func (r *record) view() rebuild.View {
	volume := state.Volume{State: state.Started, Subvols: []state.Subvol{r.Subvol}}
	return rebuild.View{Seen: rebuild.SubvolView{Subvol: r.Subvol, Volume: volume, Records: &r.contents}}
}

func newNode(n node) *node {
	n.action = n.decide(n.view, n.now)
	for !n.action.Until.IsZero() {
		n.now = n.action.Until
		n.action = n.decide(n.view, n.now)
	}
	return &n
}

func (l *leaders) idle(r *record, m memory) *node {
	if r.idle[m] == nil {
		view, now := r.view(), time.Unix(1000, 0)
		view.EmptySince = [...]time.Time{justEmpty: now, longEmpty: now.Add(-time.Minute)}[m]
		r.idle[m] = newNode(node{decide: l.next, view: view, now: now, memory: m})
	}
	return r.idle[m]
}

// request is what the daemon does to replace a slot's brick, and any absent ones with it.
// For several it has only repair's leave: an operator may give up writes that only they took.
func request(r *record, slot int) *node {
	decide := func(v rebuild.View, now time.Time) rebuild.Action {
		if len(v.Rounds) == 0 {
			first := rebuild.Action{Verb: rebuild.Ask}
			for _, s := range r.Slots {
				first.Peers = append(first.Peers, s.PeerID)
			}
			return first
		}
		v.Seen.Answers, v.Rounds = v.Rounds[0].Answers, v.Rounds[1:]
		leaving, by := v.Seen.WithAbsent(r.Slots[slot:slot+1]), rebuild.ByOperator
		if len(leaving) > 1 {
			by = rebuild.ByRepair
		}
		seen, next := rebuild.Examine(v, leaving, now)
		if next != nil {
			return *next
		}
		if err := seen.Permit(leaving, by); err != nil {
			return rebuild.Action{Verb: rebuild.Wait, Blocked: err}
		}
		return rebuild.Action{Verb: rebuild.Commit, Change: func(sv *state.Subvol, txn rebuild.Txn) {
			replacement := rebuild.Replacement{Seen: seen, Leaving: leaving, By: by}
			replacement.Retire(sv, txn)
			var bricks []state.BrickRef
			for range replacement.Slots() {
				bricks = append(bricks, txn.(*contents).addBrick())
			}
			replacement.Install(sv, bricks, txn)
		}}
	}
	if r.replace[slot] == nil {
		r.replace[slot] = newNode(node{decide: decide, view: r.view()})
	}
	return r.replace[slot]
}

func (l *leaders) changed(r *record, change func(*state.Subvol, rebuild.Txn)) *record {
	c := r.contents
	c.Slots, c.Rebuild.Former = slices.Clone(c.Slots), slices.Clone(c.Rebuild.Former)
	change(&c.Subvol, &c)
	return l.recordOf(c)
}

// commit makes a node's commit.
func (l *leaders) commit(w *world, n *node) {
	if n.committed == nil {
		n.committed = l.changed(w.record, n.action.Change)
	}
	l.install(w, n.committed)
}

// install gives a world a new record. A step that was under way can no longer commit.
func (l *leaders) install(w *world, r *record) {
	before := w.record
	w.record, w.leader = r, l.idle(r, notEmpty)
	w.relisted = w.relisted && r.Rebuild.ID == before.Rebuild.ID
	if w.old == nil {
		w.old = before.volfile
	}
	if slices.Equal(w.old.bricks, r.volfile.bricks) {
		w.old = nil
	}
}

// step takes the leader's next action. With undone, running bricks undo any marks that it makes.
func (l *leaders) step(w *world, undone bool) {
	n := w.leader
	switch n.action.Verb {
	case rebuild.Commit:
		l.commit(w, n)
		return
	case rebuild.Ask:
		n = n.ask(w, undone)
	case rebuild.Wait:
	}
	switch since := n.action.EmptySince; {
	case n.action.Verb != rebuild.Wait:
		w.leader = n
	case since.IsZero():
		w.leader = l.idle(w.record, notEmpty)
	case since.Equal(n.view.EmptySince):
		w.leader = l.idle(w.record, n.memory)
	default:
		w.leader = l.idle(w.record, justEmpty)
	}
}

// replace asks for a slot's replacement, and returns the refusal if there is one.
func (l *leaders) replace(w *world, slot int) error {
	n := request(w.record, slot)
	for n.action.Verb == rebuild.Ask {
		n = n.ask(w, false)
	}
	if n.action.Verb == rebuild.Commit {
		l.commit(w, n)
	}
	return n.action.Blocked
}

// addSlot raises the replica count.
func (l *leaders) addSlot(w *world) {
	l.install(w, l.changed(w.record, func(sv *state.Subvol, txn rebuild.Txn) {
		sv.Slots = append(sv.Slots, state.Slot{Name: slotName(len(sv.Slots)), BrickRef: txn.(*contents).addBrick(), Stage: state.Queued})
		rebuild.BeginQueued(sv, txn.NewID())
	}))
}

// observation is the answers to one question, by brick.
type observation [maxBricks]struct {
	answered, running, lost, backlog bool
	boot                             uint8
	blames                           set

	done, outdated, marked, rechecked, relisted, versioned bool
	version                                                set
}

// ask has the peers answer a node's question, and do what it orders.
func (n *node) ask(w *world, undone bool) *node {
	var seen observation
	q, r := n.action.Query, w.record
	for _, peer := range n.action.Peers {
		i := numberOf(peer)
		b, o := &w.bricks[i], &seen[i]
		if b.peer != on {
			continue
		}
		if q.Converge && !r.serving.has(i) {
			b.running = false
		}
		o.answered, o.running, o.lost = true, b.running, b.lost
		if q.DevicesOnly {
			continue
		}
		o.boot, o.backlog = b.boot, (b.listed && !w.between) || b.rootBlames != 0
		if q.Blame && !w.dispersed() {
			o.blames = b.rootBlames
			if b.listed {
				o.blames |= b.blames
			}
		}
		if q.Probe.Subvol == "" || !r.joined.has(i) || b.lost {
			continue
		}
		o.done = true
		o.outdated = q.Probe.Clients && b.running && w.old != nil && !w.cutOff &&
			w.old.rebuild != r.volfile.rebuild && slices.Contains(w.old.bricks, i)
		o.relisted = q.Probe.Relist != uuid.Nil && b.running && w.relisted
		if q.Probe.Versions && (b.listed || q.Probe.Files != nil) {
			o.versioned, o.version = true, b.writes
		}
		if q.Probe.Flush && r.filling.has(slices.Index(r.volfile.bricks, i)) {
			b.flush()
		}
		if q.Probe.Recheck != uuid.Nil && slices.ContainsFunc(r.Recheckers(), func(s state.Slot) bool { return numberOf(s.ID) == i }) {
			o.rechecked = b.blameAll(r.filling)
		}
		if q.Probe.Mark == r.Rebuild.ID && r.Rebuild.Active() {
			o.marked = b.rootBlames&r.waiting == r.waiting
			if !undone {
				b.rootBlames |= r.waiting
			}
		}
	}
	if n.children == nil {
		n.children = map[observation]*node{}
	}
	if n.children[seen] == nil {
		view := n.view
		view.Rounds = append(slices.Clone(view.Rounds), rebuild.Round{Answers: seen.answers(n.action.Peers), Began: n.now, Ended: n.now})
		n.children[seen] = newNode(node{decide: n.decide, view: view, now: n.now, memory: n.memory})
	}
	return n.children[seen]
}

// blameAll orders a second heal. It waits for a file that blames a third brick.
func (b *brick) blameAll(slots set) (done bool) {
	b.rootBlames |= slots
	b.listed = b.named
	if b.blames&^slots != 0 {
		return false
	}
	if b.named {
		b.blames |= slots
	}
	b.flush()
	return true
}

func (seen observation) answers(peers []uuid.UUID) rebuild.Answers {
	answers := rebuild.Answers{}
	for _, peer := range peers {
		o, id := seen[numberOf(peer)], refOf(numberOf(peer)).ID
		if !o.answered {
			answers[peer] = rebuild.Answer{Err: errors.New("it is offline"), Offline: true}
			continue
		}
		b := wire.BrickReport{Provisioned: true, Online: o.running, Usage: wire.Usage{Capacity: 1}}
		b.Findings = wire.Findings{Done: o.done, Marked: o.marked, Rechecked: o.rechecked, Relisted: o.relisted}
		if o.backlog {
			b.HealBacklog = 1
		}
		for slot := range 3 {
			if o.blames.has(slot) {
				b.Blames = append(b.Blames, slotName(slot))
			}
		}
		if o.outdated {
			b.Findings.Outdated = []wire.Client{{Host: "client"}}
		}
		if o.versioned {
			b.Findings.Versions = map[uuid.UUID]string{{0: 'f'}: fmt.Sprint(o.version)}
		}
		report := wire.Report{Boot: uuid.UUID{0: o.boot}, Bricks: map[uuid.UUID]wire.BrickReport{id: b}}
		if o.running {
			report.Running = []uuid.UUID{id}
		}
		if o.lost {
			report.Faults = map[uuid.UUID]wire.Fault{id: {Kind: wire.StorageGone}}
		}
		answers[peer] = rebuild.Answer{Report: report}
	}
	return answers
}
