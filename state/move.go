package state

import (
	"slices"

	"github.com/google/uuid"
)

// Move is the replacement of a brick on which files may yet come to depend: it
// serves on for a while after the survivors were examined. A move is tentative
// until they have passed a second examination. If they fail that, the brick gets
// its slot back, and a move that is still wanted is postponed.
type Move struct {
	// From is the slot as it was with the brick in it.
	From Slot `json:"from"`
	// Generation is the pool's at the move. Restored records cannot say whether
	// the new brick has served since.
	Generation uint64 `json:"generation,omitempty"`
	// Asked is set if an operator asked for it. Repair and drains find their own
	// work again.
	Asked bool `json:"asked,omitempty"`
	// Size is that of the new brick which was given up. The volume may have grown
	// while the old one had no slot.
	Size   uint64 `json:"size,omitempty"`
	Limits Limits `json:"limits,omitzero"`
	// To is the directory of the new brick which was given up, if it was named.
	To Destination `json:"to,omitzero"`
}

// Destination is a directory that an operator named for a replacement.
type Destination struct {
	PeerID uuid.UUID  `json:"peer-id"`
	Path   string     `json:"path"`
	Allow  Allowances `json:"allow,omitzero"`
}

// Limits is where an operator allowed a new brick to go.
type Limits struct {
	LimitPeers   []uuid.UUID `json:"limit-peers,omitempty"`
	ExcludePeers []uuid.UUID `json:"exclude-peers,omitempty"`
	LimitZones   []string    `json:"limit-zones,omitempty"`
	ExcludeZones []string    `json:"exclude-zones,omitempty"`
}

// Tentative lists the moves that can still be taken back.
func (s Subvol) Tentative() []Move {
	return slices.DeleteFunc(slices.Clone(s.Moves), func(m Move) bool { return s.holds(m.From.ID) })
}

// Confirmed is the subvolume with its tentative moves made final.
func (s Subvol) Confirmed() Subvol {
	s.Moves = slices.DeleteFunc(slices.Clone(s.Moves), func(m Move) bool { return !s.holds(m.From.ID) })
	return s
}

// Postponed returns the move of a brick that got its slot back.
func (s Subvol) Postponed(brick uuid.UUID) (Move, bool) {
	i := slices.IndexFunc(s.Moves, func(m Move) bool { return m.From.ID == brick })
	if i < 0 || !s.holds(brick) {
		return Move{}, false
	}
	return s.Moves[i], true
}

// Replaced reports whether a brick is one of the rebuild's former ones.
func (s Subvol) Replaced(brick uuid.UUID) bool {
	return slices.ContainsFunc(s.Rebuild.Former, func(f Former) bool { return f.ID == brick })
}

func (s Subvol) holds(brick uuid.UUID) bool {
	return slices.ContainsFunc(s.Slots, func(slot Slot) bool { return slot.ID == brick })
}
