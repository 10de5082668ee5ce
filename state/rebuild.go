package state

import (
	"slices"

	"github.com/google/uuid"
)

// Stage says how far a new brick has come in a subvolume that holds data.
type Stage string

// The stages, in order.
const (
	// Queued is an added slot whose turn has not come. No volfile names it.
	Queued Stage = "Queued"
	// Waiting is a brick that volfiles name and that may not start. It stays
	// empty until no write can bypass it and the other bricks blame its slot.
	Waiting Stage = "Waiting"
	// Filling is a brick that serves and is being healed.
	Filling Stage = "Filling"
	// StageHealed is a brick that holds its share of the data.
	StageHealed Stage = ""
)

// Rebuild lasts for as long as a slot of its subvolume is not at StageHealed.
type Rebuild struct {
	// ID is new whenever a slot begins to wait. Volfiles carry it, so that the
	// bricks can tell which of their clients know of that slot.
	ID uuid.UUID `json:"id"`
	// Former lists the bricks that were replaced. One that may hold data keeps
	// its record, and so its storage and its claim, until the rebuild ends.
	Former []Former `json:"former,omitempty"`
	// Whole lists the replicas that no brick blamed when the new ones were let
	// in. A write that one of them misses later is noted by a brick with a slot.
	Whole []uuid.UUID `json:"whole,omitempty"`
	// Boots has, by brick, the Report.Boot of its peer when the heal began.
	Boots map[uuid.UUID]uuid.UUID `json:"boots,omitempty"`
	// Widening is set if the subvolume has gained slots.
	Widening bool `json:"widening,omitempty"`
	// Exposed is set if an earlier volfile could find a quorum of new bricks,
	// because they have the paths of the former ones.
	Exposed bool `json:"exposed,omitempty"`
}

// Former is a brick that has lost its slot.
type Former struct {
	BrickRef
	// PeerName outlasts the record of the peer.
	PeerName string `json:"peer-name"`
	// Stopped is set once the brick is known to have no process. It gets
	// another only with its slot back.
	Stopped bool `json:"stopped,omitempty"`
	// Unused is set if the brick never served.
	Unused bool `json:"unused,omitempty"`
	// Stale is set if its slot was.
	Stale bool `json:"stale,omitempty"`
}

// Active reports whether there is a rebuild.
func (r Rebuild) Active() bool { return r.ID != uuid.Nil }

// Contained reports whether a client with an earlier volfile is harmless: it
// finds no former brick, so each of its writes blames the slots that changed or
// reaches their new bricks.
func (r Rebuild) Contained() bool {
	return !r.Widening && !r.Exposed && !slices.ContainsFunc(r.Former, func(f Former) bool { return !f.Stopped })
}

// Recheckers lists the replicas that order a second heal of the filling ones.
// A whole arbiter does so alone: the data brick beside it would not know of a
// write that it had just missed, and its blame would then be a split-brain.
func (s Subvol) Recheckers() []Slot {
	whole := s.At(StageHealed)
	if i := slices.IndexFunc(whole, func(slot Slot) bool { return slot.Arbiter }); i >= 0 {
		return whole[i : i+1]
	}
	return whole
}

// Blocked is why a subvolume's repair, drain or rebuild cannot go on.
type Blocked struct {
	// Code is the code of a health reason.
	Code    string `json:"code"`
	Message string `json:"message"`
}

// At lists the subvolume's slots that are at one of the stages.
func (s Subvol) At(stages ...Stage) []Slot {
	return slices.DeleteFunc(slices.Clone(s.Slots), func(slot Slot) bool { return !slices.Contains(stages, slot.Stage) })
}

// Joined lists the slots whose bricks hold data, or are being given it.
func (s Subvol) Joined() []Slot { return s.At(StageHealed, Filling) }

// WithoutQueued is the subvolume as volfiles have it. Slots that wait for their
// turn are left out, because replicas heal only while every brick answers.
func (s Subvol) WithoutQueued() Subvol {
	s.Slots = s.At(StageHealed, Waiting, Filling)
	return s
}

// MayServe reports whether the slot's brick may have a process.
func (s Slot) MayServe() bool { return !s.Stale && (s.Stage == StageHealed || s.Stage == Filling) }
