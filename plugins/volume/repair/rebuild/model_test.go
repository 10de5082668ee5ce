package rebuild_test

// The model is one subvolume of a started volume, with one file in its root.
// Each brick has a peer of its own. Each write is synced, and goes to a part of
// the file that no other write touches, so a copy is the set of writes it holds.
// One client always has the present volfile. Another keeps an earlier one for as
// long as it likes. Either can heal, as a self-heal daemon does.
//
// What the model leaves out:
//   - Names: no create, rename or unlink, and no directory but the root.
//   - Reads, and writes that are cut short or refused after they reached a brick.
//   - What a power cut does outside a rebuild, or to fragments. It takes only what
//     the first heal of a new replica left unflushed. The bricks see to the rest.
//   - Networks that let a client reach some running bricks and not others.
//   - Time within a question: all peers answer at one instant, and a walk that
//     blames every file takes no time.
//   - A client that is late only with its quorum options.
//   - Force, named directories, deferred bricks, stopped volumes, restored records,
//     placement, and sets of more than three bricks.
//   - Four known limits, which TestSearchFindsTheKnownLimits shows. See limits.

import (
	"math/bits"
	"slices"

	"github.com/bricklayer-storage/bricklayer/state"
)

// maxBricks is enough for three slots and every replacement within the bounds.
const maxBricks = 7

// set holds writes, slots or bricks, by number.
type set uint8

func only(i int) set         { return 1 << i }
func (s set) has(i int) bool { return s&only(i) != 0 }
func (s set) size() int      { return bits.OnesCount8(uint8(s)) }

type peerStatus uint8

const (
	on peerStatus = iota
	// silent is a peer whose daemon is down. Its brick runs on, or stays stopped.
	silent
	// down is a peer that nobody reaches.
	down
)

type brick struct {
	peer    peerStatus
	boot    uint8
	running bool
	lost    bool

	// named is set if the brick has the file.
	named  bool
	writes set
	// blames has the slots that the file blames. Fragments blame nobody.
	blames set
	// listed is set if the file is in the backlog.
	listed bool
	// rootBlames has the slots that the root blames, or that made it dirty.
	rootBlames set

	// A power cut takes these.
	unflushedFile   bool
	unflushedBlames set
}

func (b brick) reachable() bool { return b.running && b.peer != down }

// volfile is what a client knows of the subvolume.
type volfile struct {
	// bricks has each slot's brick.
	bricks  []int
	rebuild string
	// A write needs so many bricks, and the first if needsFirst is set.
	quorum     int
	needsFirst bool
}

// volfileOf follows package volfile's rules for quorum.
func volfileOf(sv state.Subvol) volfile {
	sv = sv.WithoutQueued()
	n, filling := len(sv.Slots), len(sv.At(state.Filling))
	v := volfile{rebuild: sv.Rebuild.ID.String(), quorum: 2}
	for _, slot := range sv.Slots {
		v.bricks = append(v.bricks, numberOf(slot.ID))
	}
	if n == 2 {
		v.quorum, v.needsFirst = 1, sv.Slots[0].Stage == state.StageHealed && sv.Slots[1].Stage != state.StageHealed
	}
	if 2*filling > n || (2*filling == n && sv.Slots[0].Stage == state.Filling) {
		v.quorum, v.needsFirst = filling+1, false
	}
	return v
}

// world is one state of the model.
type world struct {
	record *record
	// leader is how far the leader has come in its step.
	leader *node
	// old is the second client's volfile, if that has other bricks than the record.
	old *volfile

	bricks [maxBricks]brick
	// acked has the writes that a client was told are synced.
	acked set
	// cutOff is set while the second client reaches nothing, and cameBack afterwards.
	cutOff, cameBack bool
	// relisted is set once the whole replicas have looked for files that are in no backlog.
	relisted bool
	// between is set while a heal is between the root and the file, so that the
	// backlogs look empty. That never lasts for seconds.
	between bool

	faults, replacements uint8
}

func (w *world) dispersed() bool { return w.record.Kind == state.Disperse }

func (w *world) isArbiter(slot int) bool { return w.record.Slots[slot].Arbiter }

// reached has the slots whose bricks a client with the volfile reaches.
func (w *world) reached(v *volfile) (slots set) {
	for slot, i := range v.bricks {
		if w.bricks[i].reachable() {
			slots |= only(slot)
		}
	}
	return slots
}

func (v *volfile) slots() set { return only(len(v.bricks)) - 1 }

// blamed has the slots that the file blames on the given slots' bricks.
func (w *world) blamed(v *volfile, by set) (slots set) {
	for slot, i := range v.bricks {
		if by.has(slot) {
			slots |= w.bricks[i].blames
		}
	}
	return slots & v.slots()
}

// source is the fullest copy among the slots that none of them blames, or -1.
func (w *world) source(v *volfile, among set) int {
	best, blamed := -1, w.blamed(v, among)
	for slot, i := range v.bricks {
		b := w.bricks[i]
		if !among.has(slot) || blamed.has(slot) || w.isArbiter(slot) || !b.named {
			continue
		}
		if best < 0 || b.writes.size() > w.bricks[best].writes.size() {
			best = i
		}
	}
	return best
}

// alike has those of the slots whose fragments are of one version, if they are enough to read.
func (w *world) alike(v *volfile, among set) set {
	for _, i := range v.bricks {
		var group set
		for slot, j := range v.bricks {
			if among.has(slot) && w.bricks[j].writes != 0 && w.bricks[j].writes == w.bricks[i].writes {
				group |= only(slot)
			}
		}
		if group.size() >= w.record.DataBricks() {
			return group
		}
	}
	return 0
}

// makeName gives a slot's brick an empty file, and has the other reached ones note that.
func (w *world) makeName(v *volfile, slot int, reached set) {
	for other, i := range v.bricks {
		switch b := &w.bricks[i]; {
		case !reached.has(other) || !b.named:
		case w.dispersed():
			b.listed = true
		case !b.blames.has(slot):
			// A blame that is in place does not put the file back into the backlog.
			b.blames, b.unflushedBlames, b.listed = b.blames|only(slot), b.unflushedBlames|only(slot), true
		}
	}
	made := &w.bricks[v.bricks[slot]]
	made.named, made.unflushedFile = true, !w.dispersed()
}

// write reports whether the write was acknowledged.
func (w *world) write(v *volfile) bool {
	takers := w.reached(v)
	if takers.size() < v.quorum || (v.needsFirst && !takers.has(0)) {
		return false
	}
	if w.dispersed() {
		takers = w.alike(v, takers)
	} else if w.source(v, takers) < 0 {
		return false
	}
	for slot, i := range v.bricks {
		if takers.has(slot) && !w.bricks[i].named {
			w.makeName(v, slot, takers)
		}
	}
	write, missed := only(w.acked.size()), v.slots()&^takers
	for slot, i := range v.bricks {
		if !takers.has(slot) {
			continue
		}
		b := &w.bricks[i]
		b.flush()
		if !w.isArbiter(slot) {
			b.writes |= write
		}
		if w.dispersed() {
			b.listed = b.listed || missed != 0
			continue
		}
		// The file leaves the backlog if it blames none of the slots that this client knows.
		b.blames |= missed
		b.listed = b.blames&v.slots() != 0
	}
	w.acked |= write
	return takers != 0
}

func (b *brick) flush() { b.unflushedFile, b.unflushedBlames = false, 0 }

// healRoot heals the root from one slot's brick, and reports whether it could.
// Nothing heals unless every brick answers.
func (w *world) healRoot(v *volfile, source int) bool {
	var sinks set
	for _, i := range v.bricks {
		sinks |= w.bricks[i].rootBlames & v.slots()
	}
	if w.reached(v) != v.slots() || sinks == 0 || sinks.has(source) {
		return false
	}
	exists := w.bricks[v.bricks[source]].named
	for slot, i := range v.bricks {
		b := &w.bricks[i]
		b.rootBlames &^= sinks
		switch {
		case !sinks.has(slot) || b.named == exists:
		case exists:
			w.makeName(v, slot, v.slots()&^sinks)
			w.between = true
		default:
			b.removeFile()
		}
	}
	return true
}

func (b *brick) removeFile() {
	b.named, b.writes, b.blames, b.listed = false, 0, 0, false
	b.flush()
}

// healFile reports whether the file could be healed.
func (w *world) healFile(v *volfile) bool {
	all := v.slots()
	if w.reached(v) != all || !slices.ContainsFunc(v.bricks, func(i int) bool { return w.bricks[i].listed }) {
		return false
	}
	source, sinks := w.source(v, all), w.blamed(v, all)
	if w.dispersed() {
		good := w.alike(v, all)
		if good == 0 {
			return false
		}
		source, sinks = v.bricks[bits.TrailingZeros8(uint8(good))], all&^good
	}
	if source < 0 {
		return false
	}
	for slot, i := range v.bricks {
		b := &w.bricks[i]
		if sinks.has(slot) && !b.named {
			b.named, b.unflushedFile = true, !w.dispersed()
		}
		if sinks.has(slot) && !w.isArbiter(slot) {
			b.writes = w.bricks[source].writes
		}
		b.blames, b.unflushedBlames, b.listed = b.blames&^all, b.unflushedBlames&^all, false
	}
	w.between = false
	return true
}

// relist puts the file back into the backlogs of the whole replicas on which it blames a filling slot.
func (w *world) relist() bool {
	if w.relisted || w.record.filling == 0 || w.record.waiting != 0 {
		return false
	}
	for slot, i := range w.record.volfile.bricks {
		if b := &w.bricks[i]; !w.record.filling.has(slot) {
			if b.peer != on || !b.running {
				return false
			}
			b.listed = b.listed || b.blames&w.record.filling != 0
		}
	}
	w.relisted = true
	return true
}

func (w *world) cutPower(i int) {
	b := &w.bricks[i]
	b.peer, b.running = down, false
	b.boot++
	if b.unflushedFile {
		b.removeFile()
	}
	if b.unflushedBlames != 0 {
		b.blames &^= b.unflushedBlames
		b.listed = b.listed && b.blames != 0
	}
	b.flush()
}

// loseDisk reports false if the loss would be beyond the subvolume's redundancy.
func (w *world) loseDisk(i int) bool {
	b := &w.bricks[i]
	if b.lost {
		return false
	}
	*b = brick{peer: b.peer, boot: b.boot, lost: true}
	whole := 0
	for slot, j := range w.record.volfile.bricks {
		if w.record.Slots[slot].Stage == state.StageHealed && w.bricks[j].writes == w.acked {
			whole++
		}
	}
	return whole >= w.record.DataBricks()
}

// settle starts the bricks that may serve, and forgets what no longer matters.
func (w *world) settle() {
	for i := range w.bricks {
		switch b := &w.bricks[i]; {
		case w.record.serving.has(i) && b.peer == on && !b.lost:
			b.running = true
		case !w.record.kept.has(i) && !b.running:
			*b = brick{}
		}
	}
	if w.old == nil {
		w.cutOff, w.cameBack = false, false
	}
	// Only a volfile that lacks a slot can hide a file from the backlogs.
	w.relisted = w.relisted || !w.record.Rebuild.Widening
}

// splitBrain reports whether every copy is blamed, though together they hold every write.
func (w *world) splitBrain() bool {
	v := w.record.volfile
	var held set
	for _, i := range v.bricks {
		held |= w.bricks[i].writes
	}
	return !w.dispersed() && w.source(v, v.slots()) < 0 && held == w.acked
}

// healthy is what the pool would tell an operator.
func (w *world) healthy() bool {
	r := w.record
	return !r.Rebuild.Active() && len(r.Moves) == 0 && !slices.ContainsFunc(r.volfile.bricks, func(i int) bool {
		b := w.bricks[i]
		return b.peer != on || !b.running || b.listed || b.rootBlames != 0
	})
}

// breach says which rule a state breaks, or returns "".
func (w *world) breach() string {
	var held set
	whole := 0
	for i, b := range w.bricks {
		if w.record.kept.has(i) {
			held |= b.writes
			if b.writes == w.acked {
				whole++
			}
		}
	}
	if held != w.acked || (w.dispersed() && whole < w.record.DataBricks()) {
		return "the last good copy of a write is gone"
	}
	if !w.healthy() {
		return ""
	}
	for slot, i := range w.record.volfile.bricks {
		if b := w.bricks[i]; !b.named || (!w.isArbiter(slot) && b.writes != w.acked) {
			return "the subvolume is healthy, and a brick lacks a write"
		}
	}
	return ""
}

// breachByStart says whether a commit lets an empty brick in that a heal could take for a source.
func (w *world) breachByStart(before *record) string {
	started := before.waiting & w.record.filling
	if !w.sameBricks(before) {
		return ""
	}
	for slot, i := range w.record.volfile.bricks {
		if b := w.bricks[i]; !started.has(slot) && !b.lost && b.rootBlames&started != started {
			return "an empty brick starts, and another does not blame it"
		}
	}
	return ""
}

func (w *world) sameBricks(before *record) bool {
	return slices.Equal(before.volfile.bricks, w.record.volfile.bricks)
}
