package health

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// SplitBrains counts the files of a subvolume that have no copy from which
// GlusterFS would heal the others. It sees only the bricks' samples, so the
// count is a lower limit; a file that is merely behind somewhere never counts.
func SplitBrains(sv state.Subvol, answers transaction.Answers) int {
	files := map[uuid.UUID]copies{}
	for _, slot := range sv.Slots {
		report, _ := answers.Brick(slot.BrickRef)
		for _, m := range report.Marks {
			if files[m.GFID] == nil {
				files[m.GFID] = copies{}
			}
			files[m.GFID][slot.Name] = m
		}
	}
	count := 0
	for _, c := range files {
		if InSplitBrain(sv, c) {
			count++
		}
		count += c.namesSplit(sv)
	}
	return count
}

// InSplitBrain reports whether one file's contents or attributes are in
// split-brain, from its marks by the name of the slot that has them.
func InSplitBrain(sv state.Subvol, marks map[string]wire.Marks) bool {
	return copies(marks).contentsSplit(sv) || copies(marks).attributesSplit(sv)
}

// copies holds the marks of one file, by the slot that has them.
type copies map[string]wire.Marks

// noSource reports whether every candidate is blamed. As in GlusterFS, the word
// of a replica that blames itself does not count.
func (c copies) noSource(candidates []state.Slot, blames func(wire.Marks) []string) bool {
	var blamed []string
	for slot, m := range c {
		if !slices.Contains(blames(m), slot) {
			blamed = append(blamed, blames(m)...)
		}
	}
	return !slices.ContainsFunc(candidates, func(s state.Slot) bool { return !slices.Contains(blamed, s.Name) })
}

// empty reports whether no copy has contents, which lets GlusterFS choose.
func (c copies) empty() bool {
	for _, m := range c {
		if !m.Empty {
			return false
		}
	}
	return true
}

func (c copies) contentsSplit(sv state.Subvol) bool {
	holders := slices.DeleteFunc(slices.Clone(sv.Slots), func(s state.Slot) bool { return s.Arbiter })
	return !c.empty() && c.noSource(holders, func(m wire.Marks) []string { return m.Data })
}

// attributesSplit leaves out directories and empty files that differ only in
// their times, which GlusterFS settles by itself.
func (c copies) attributesSplit(sv state.Subvol) bool {
	digests := map[uint64]bool{}
	for _, m := range c {
		if len(m.Metadata) > 0 {
			digests[m.Attributes] = true
		}
	}
	return (len(digests) > 1 || !c.empty()) && c.noSource(sv.Slots, func(m wire.Marks) []string { return m.Metadata })
}

// namesSplit counts the names of a directory that stand for different files.
// Directories that blame each other are otherwise just merged.
func (c copies) namesSplit(sv state.Subvol) int {
	if !c.noSource(sv.Slots, func(m wire.Marks) []string { return m.Entries }) {
		return 0
	}
	meanings := map[uint64][]uuid.UUID{}
	for _, m := range c {
		for name, file := range m.Names {
			if !slices.Contains(meanings[name], file) {
				meanings[name] = append(meanings[name], file)
			}
		}
	}
	// Among three replicas, GlusterFS lets two that agree overrule the third.
	undecided := 2
	if len(sv.Slots) == 3 {
		undecided = 3
	}
	count := 0
	for _, files := range meanings {
		if len(files) >= undecided {
			count++
		}
	}
	return count
}
