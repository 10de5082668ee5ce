// Package ec repairs the fragments of dispersed files that GlusterFS's erasure coding,
// EC, cannot heal or does not know to be behind. Package ecdir does so for their names.
//
// Throughout, k is the number of data bricks, and a place is a slot's position in its subvolume.
package ec

import (
	"cmp"
	"slices"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// chunk is what each fragment holds of one stripe.
	chunk = 512
	// SinkBit is set in the version of a fragment that a heal is rewriting.
	SinkBit = 1 << 62
)

// verdict is what is to become of a dispersed file that waits for a heal.
type verdict string

const (
	// leave is for a file that GlusterFS can heal, or that is being written.
	leave verdict = "leave"
	// The next five make a file healable.
	trimmed  verdict = "trimmed"
	complete verdict = "completed"
	empty    verdict = "emptied"
	undo     verdict = "undone"
	shorten  verdict = "shortened"
	// stuck is for a file whose contents only a guess could choose.
	stuck verdict = "stuck"
)

// stripes is the fragments of one file, in the order of the slots.
//
// A client writes to the fragments, and later records a version and the size
// on each; fsync returns once k have that record on disk. GlusterFS heals only
// from k fragments with one record and the length that it implies. A fault
// between the two steps can leave fewer, and then it never heals the file.
type stripes struct {
	k         int
	fragments []wire.Fragment
	// rebuilt holds the places of the bricks that are being filled. What such a
	// brick lacks proves nothing: the one that it replaces may have had it.
	rebuilt map[int]bool
	// stale says that an old brick may have taken writes beside its successor.
	stale bool
	// former has the fragments of all the bricks that those replace, if heard.
	former []wire.Fragment
	heard  bool
}

func (s stripes) lengthFor(size uint64) uint64 {
	stripe := uint64(s.k) * chunk
	return (size + stripe - 1) / stripe * chunk
}

func (s stripes) sound(f wire.Fragment) bool { return f.Length == s.lengthFor(f.Size) }

func (s stripes) count(is func(wire.Fragment) bool) int {
	return quorum.Votes(compare.Column(s.fragments, is), true)
}

// allFormer reports whether every replaced brick is known to pass a test.
func (s stripes) allFormer(is func(wire.Fragment) bool) bool {
	return s.heard && !s.stale && !slices.ContainsFunc(s.former, func(f wire.Fragment) bool { return !is(f) })
}

// witnesses lists the fragments without those of the bricks that are being filled,
// unless the bricks that they replace are all harmless.
func (s stripes) witnesses(harmless func(wire.Fragment) bool) (found []wire.Fragment) {
	for i, f := range s.fragments {
		if !s.rebuilt[i] || s.allFormer(harmless) {
			found = append(found, f)
		}
	}
	return found
}

func sameRecord(a, b wire.Fragment) bool { return a.Version == b.Version && a.Size == b.Size }

// judge returns, with a verdict that makes the file healable, a repair for each
// fragment. Except in a trim, each sets aside every byte that it or the heal after it takes away.
func (s stripes) judge() (verdict, []wire.FragmentRepair) {
	if repairs := s.trim(); repairs != nil {
		return trimmed, repairs
	}
	_, healable := quorum.AgreedFunc(s.fragments, s.k, func(f, g wire.Fragment) bool { return sameRecord(f, g) && s.sound(g) })
	if healable || slices.ContainsFunc(s.fragments, func(f wire.Fragment) bool { return f.Busy }) {
		return leave, nil
	}
	if newest, ok := s.halfRecorded(); ok {
		return complete, s.repairs(func(m *wire.FragmentRepair) {
			if m.Length == newest.Length {
				m.KeepFrom, m.Record = m.Length, newest.FragmentRecord
			}
		})
	}
	// Any k fragments include one that has the last record to be synced, or a
	// later one. So no fsync has covered any of this file's contents.
	blank := func(f wire.Fragment) bool { return f.Size == 0 }
	if quorum.Votes(compare.Column(s.witnesses(blank), blank), true) >= s.k {
		return empty, s.repairs(func(m *wire.FragmentRepair) { m.Record, m.Length = wire.FragmentRecord{}, 0 })
	}
	if agreed, ok := s.unrecorded(); ok {
		return undo, s.repairs(func(m *wire.FragmentRepair) {
			switch {
			case m.Seen.Version > agreed.Version:
				// Or else, with one shortened, this would pass for a record to complete.
				m.Record.Version |= SinkBit
			case !sameRecord(m.Seen, agreed):
			case m.Seen.LengthBeforeTruncate == agreed.LengthBeforeTruncate:
				m.Length = s.lengthFor(agreed.Size)
				m.KeepFrom = m.Length
			default:
				// An append rewrites the last stripe, so a fragment that missed
				// it would decode to garbage with one that did not.
				m.Record.Version |= SinkBit
			}
		})
	}
	if length, ok := s.halfTruncated(); ok {
		version := s.fragments[s.latest()[0]].Version
		return shorten, s.repairs(func(m *wire.FragmentRepair) {
			if m.Seen.Present && m.Seen.Version == version {
				m.KeepFrom, m.Length, m.Record.Size = length, length, length*uint64(s.k)
			}
		})
	}
	return stuck, nil
}

// halfTruncated finds the length to which a client has cut one of the latest fragments
// without recording it. The size is known only if that is 0. Otherwise the stripe in which
// it falls is kept whole, which takes k fragments of which one missed the truncation:
// once all have taken it, the client fills that stripe with zeros.
func (s stripes) halfTruncated() (length uint64, ok bool) {
	latest := compare.Column(s.latest(), func(i int) wire.Fragment { return s.fragments[i] })
	if len(latest) < s.k {
		return 0, false
	}
	shortest := slices.MinFunc(latest, func(a, b wire.Fragment) int { return cmp.Compare(a.Length, b.Length) })
	whole := s.lengthFor(slices.Max(compare.Column(latest, func(f wire.Fragment) uint64 { return f.Size })))
	missed := len(latest) == s.k && slices.ContainsFunc(latest, func(f wire.Fragment) bool { return f.LengthBeforeTruncate == whole })
	return shortest.Length, shortest.SameBoot && shortest.Length < whole && (shortest.Length == 0 || missed)
}

// hangsOnFormer reports whether the best answer of the replaced bricks would
// repair a file that is stuck.
func (s stripes) hangsOnFormer() bool {
	s.former, s.heard = nil, true
	v, _ := s.judge()
	return v != stuck
}

// halfRecorded finds a record that reached only some of the fragments that it
// was sent to. A client sends one only to k or more that took all its writes,
// so if just k have come to its length, they are the ones, unless a replaced
// brick was. It was not if it falls short too, or if its successor is among them:
// one that has grown past its record with no mark of a heal had a client's write,
// and no client writes to both.
func (s stripes) halfRecorded() (newest wire.Fragment, ok bool) {
	for _, f := range s.fragments {
		if f.Version < SinkBit && (f.Version > newest.Version || f.Version == newest.Version && s.sound(f)) {
			newest = f
		}
	}
	took := func(f wire.Fragment) bool {
		if f.Length != newest.Length || f.Version >= SinkBit {
			return false
		}
		// One that was behind another already had no part in the writes.
		ahead := func(g wire.Fragment) bool { return g.Version > f.Version && g.Version < newest.Version }
		resized := f.Length > s.lengthFor(f.Size) || f.Length < s.lengthFor(f.Size) && f.Length == f.LengthBeforeTruncate
		return sameRecord(f, newest) || resized && !slices.ContainsFunc(slices.Concat(s.fragments, s.former), ahead)
	}
	// One that Apply has shortened, or that has the record and lost the bytes, may
	// have taken the writes in place of one that has their length.
	others := s.count(func(f wire.Fragment) bool {
		untouched := s.sound(f) && f.Length == f.LengthBeforeTruncate && f.Length > newest.Length && f.Version < newest.Version
		return untouched || f.LengthBeforeTruncate < newest.Length && f.Version != newest.Version
	})
	missed := s.allFormer(func(f wire.Fragment) bool {
		return f.LengthBeforeTruncate < newest.Length && f.Version < newest.Version
	})
	for i := range s.rebuilt {
		f := s.fragments[i]
		if grown := took(f) && f.Length >= s.lengthFor(f.Size); s.stale || !missed && !grown {
			return newest, false
		}
	}
	return newest, s.sound(newest) && s.count(took) == s.k && others == len(s.fragments)-s.k
}

// unrecorded finds k fragments with one record that have grown alike beyond it.
// They are the ones from which clients read the file.
func (s stripes) unrecorded() (wire.Fragment, bool) {
	for _, f := range s.fragments {
		harmless := func(g wire.Fragment) bool { return sameRecord(f, g) || g.Version < f.Version }
		alike := func(g wire.Fragment) bool {
			return sameRecord(f, g) && g.LengthBeforeTruncate == f.LengthBeforeTruncate
		}
		votes := quorum.Votes(compare.Column(s.witnesses(harmless), alike), true)
		if votes >= s.k && f.LengthBeforeTruncate > s.lengthFor(f.Size) && f.Version < SinkBit {
			return f, true
		}
	}
	return wire.Fragment{}, false
}

// repairs gives change, for each fragment, a repair that sets all of it aside and
// alters nothing.
func (s stripes) repairs(change func(*wire.FragmentRepair)) []wire.FragmentRepair {
	repairs := make([]wire.FragmentRepair, len(s.fragments))
	for i, f := range s.fragments {
		repairs[i] = wire.FragmentRepair{Seen: f, Record: f.FragmentRecord, Length: f.Length}
		change(&repairs[i])
	}
	return repairs
}
