package rebuild

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Records is the part of a snapshot of the store that decisions read.
type Records interface {
	Pool() state.Pool
	Peer(id uuid.UUID) (state.Peer, bool)
	Brick(ref state.BrickRef) (state.Brick, bool)
	Orphaned(b state.Brick) bool
}

// Answer is one peer's report, or why there is none.
type Answer struct {
	wire.Report
	// Err says why the peer gave no report, and names it.
	Err error
	// Offline is set if that is because the peer is known not to answer.
	Offline bool
}

// Answers holds an Answer for each peer that was asked.
type Answers map[uuid.UUID]Answer

// SubvolView is a subvolume's record together with what its peers said at one
// moment. What is decided from it may be committed only if the record is still
// the same.
type SubvolView struct {
	state.Subvol
	// Volume is read for its state and generation, not for its copy of the record.
	Volume  state.Volume
	Records Records
	Answers Answers
	// Complete is set for a disperse subvolume whose survivors were found to
	// have enough like fragments of every file.
	Complete bool
}

// Condition is how a slot's brick fares.
type Condition int

// The conditions. All after Unwell are absent.
const (
	Working Condition = iota
	// Unwell is a brick that is down or silent, and that its peer may yet mend.
	Unwell
	// Away is a brick whose peer is offline.
	Away
	// Unreachable is a brick whose device is missing.
	Unreachable
	// Unmade is a brick whose provisioning fails.
	Unmade
	// Stale is a brick that may lack writes for which nothing blames it.
	Stale
	// Lost is a brick whose storage is gone or was given up.
	Lost
)

// Absent reports whether the brick's own peer cannot be expected to mend it.
func (c Condition) Absent() bool { return c > Unwell }

// Condition judges a slot's brick.
func (s SubvolView) Condition(slot state.Slot) Condition {
	b, _ := s.Records.Brick(slot.BrickRef)
	answer := s.answer(slot)
	report, fault := answer.Bricks[slot.ID], answer.Faults[slot.ID]
	switch {
	case s.Records.Orphaned(b) || fault.Kind == wire.StorageGone:
		return Lost
	case slot.Stale:
		return Stale
	case answer.Offline:
		return Away
	case fault.Kind == wire.DeviceMissing:
		return Unreachable
	case fault.Kind == wire.Unmade:
		return Unmade
	case answer.Err != nil || !report.Provisioned || (s.Volume.State == state.Started && slot.MayServe() && !report.Online):
		return Unwell
	}
	return Working
}

// Works reports whether a slot's brick is Working.
func (s SubvolView) Works(slot state.Slot) bool { return s.Condition(slot) == Working }

// Absent reports whether a slot's brick is absent.
func (s SubvolView) Absent(slot state.Slot) bool { return s.Condition(slot).Absent() }

// answer counts a peer that was not asked as offline.
func (s SubvolView) answer(slot state.Slot) Answer {
	if answer, asked := s.Answers[slot.PeerID]; asked {
		return answer
	}
	return Answer{Offline: true, Err: errors.New(peerName(s.Records, slot.PeerID) + " is offline")}
}

// Report is what a slot's peer said of its brick, or zero.
func (s SubvolView) Report(slot state.Slot) wire.BrickReport {
	return s.Answers[slot.PeerID].Bricks[slot.ID]
}

// Restored reports whether the volume's records may have come from a backup.
func (s SubvolView) Restored() bool { return s.Volume.Generation != s.Records.Pool().Generation }

// Blank reports whether the subvolume is known never to have held a file.
func (s SubvolView) Blank() bool {
	return s.Volume.State == state.Created && !s.Restored() && !slices.ContainsFunc(s.Slots, func(slot state.Slot) bool {
		b, _ := s.Records.Brick(slot.BrickRef)
		return b.Explicit // A named directory may have come with files.
	})
}

// Used reports whether a slot's brick may ever have served. None does before
// its record says that it is provisioned, but a restore can take that back.
func (s SubvolView) Used(slot state.Slot) bool {
	b, _ := s.Records.Brick(slot.BrickRef)
	return s.usedWith(slot, b)
}

func (s SubvolView) usedWith(slot state.Slot, b state.Brick) bool {
	return !s.Blank() && (s.Restored() || (b.Provisioned && (slot.Stage == state.StageHealed || slot.Stage == state.Filling)))
}

// unheard says which joined brick, the given ones aside, gave no full answer
// to a probe, or returns "".
func (s SubvolView) unheard(aside []state.Slot) string {
	for _, slot := range s.Joined() {
		report, err := s.Report(slot), s.answer(slot).Err
		switch peer := peerName(s.Records, slot.PeerID); {
		case slices.Contains(aside, slot):
		case err != nil:
			return err.Error()
		case !s.Works(slot):
			return fmt.Sprintf("the brick on %s is not working", peer)
		case !report.Findings.Done || report.BacklogUnread:
			return fmt.Sprintf("the brick on %s cannot be examined%s", peer, trouble(report))
		}
	}
	return ""
}

// all reports whether the report of each slot's brick passes a test.
func (s SubvolView) all(slots []state.Slot, test func(wire.BrickReport) bool) bool {
	return !slices.ContainsFunc(slots, func(slot state.Slot) bool { return !test(s.Report(slot)) })
}

func trouble(r wire.BrickReport) string {
	if cause := cmp.Or(r.Findings.Error, r.Error); cause != "" {
		return " (" + cause + ")"
	}
	return ""
}

// PeersOf names the peers of slots, for a message.
func (s SubvolView) PeersOf(slots []state.Slot) string {
	var found []string
	for _, slot := range slots {
		found = append(found, peerName(s.Records, slot.PeerID))
	}
	return strings.Join(found, " and ")
}

func peerName(records Records, id uuid.UUID) string {
	if peer, _ := records.Peer(id); peer.Name != "" {
		return peer.Name
	}
	return id.String()
}

// Where lists the slots that match.
func Where(slots []state.Slot, match func(state.Slot) bool) []state.Slot {
	return slices.DeleteFunc(slices.Clone(slots), func(slot state.Slot) bool { return !match(slot) })
}

// Names lists the names of slots.
func Names(slots []state.Slot) []string {
	var names []string
	for _, slot := range slots {
		names = append(names, slot.Name)
	}
	return names
}

// BlockedError says why a replacement or a rebuild cannot go on for now.
type BlockedError state.Blocked

func (e BlockedError) Error() string { return e.Message }

// Blocked returns a BlockedError.
func Blocked(code api.HealthCode, format string, args ...any) error {
	return BlockedError{Code: string(code), Message: fmt.Sprintf(format, args...)}
}
