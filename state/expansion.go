package state

import (
	"slices"

	"github.com/google/uuid"
)

// Expansion is subvolumes on their way into a volume. Their bricks are made and
// started, but no client hears of them until one compare-and-swap accepts them.
// Until then they hold nothing, so it may drop them instead.
type Expansion struct {
	ID      uuid.UUID `json:"id"`
	Subvols []Subvol  `json:"subvols"`
	// Capacity is what they add to the volume's.
	Capacity uint64 `json:"capacity"`
	// These are as in a pending Volume.
	Creator    uuid.UUID `json:"creator"`
	Generation uint64    `json:"generation,omitempty"`
	NoDeferral bool      `json:"no-deferral,omitempty"`
}

// LayoutFix is the progress of giving added subvolumes their share of the new
// files in each directory.
type LayoutFix struct {
	// Walk is the one under way.
	Walk LayoutWalk `json:"walk,omitempty"`
	// Done is the path of a directory up to which all are done, in the order
	// of the present walk. A name need not be UTF-8.
	Done []byte `json:"done,omitempty"`
	// Error is why the last attempt failed, or empty.
	Error string `json:"error,omitempty"`
}

// LayoutWalk is one of a layout fix's walks over the directories.
type LayoutWalk int

// The walks, in their order.
const (
	// WalkMark mends what a volume of one subvolume leaves on its directories.
	WalkMark LayoutWalk = iota
	// WalkSpread makes every directory on every subvolume.
	WalkSpread
	// WalkFix changes the layouts.
	WalkFix
	// WalkLink gives each file a link file in the subvolume that its name now hashes
	// to. It needs LinkFormat.
	WalkLink
)

// LinkFormat is the pool's format from which a layout fix makes link files.
const LinkFormat = 2

// LacksLinks reports whether files may lie elsewhere than their names hash to, with
// no link file and no layout fix that is to make them.
func (v Volume) LacksLinks() bool {
	return v.Scattered && len(v.Subvols) > 1 && v.LayoutFix == nil && !v.Linked
}

// LayoutsFinal reports whether a layout fix has come to WalkLink, and no other has
// begun since.
func (v Volume) LayoutsFinal() bool {
	if v.LayoutFix != nil {
		return v.LayoutFix.Walk == WalkLink
	}
	return v.Linked
}

// FreshLayoutFix is the fix that is due if subvolumes are added now.
func (v Volume) FreshLayoutFix() *LayoutFix {
	if len(v.Subvols) == 1 || (v.LayoutFix != nil && v.LayoutFix.Walk == WalkMark) {
		return &LayoutFix{Walk: WalkMark}
	}
	return &LayoutFix{Walk: WalkSpread}
}

// AllSubvols lists the volume's subvolumes, and then those of its Expansion.
func (v Volume) AllSubvols() []Subvol {
	if v.Expansion == nil {
		return v.Subvols
	}
	return slices.Concat(v.Subvols, v.Expansion.Subvols)
}

// Joining returns the subvolumes of the Expansion as a volume of their own.
func (v Volume) Joining() Volume {
	v.Subvols, v.NoDeferral, v.Expansion = v.Expansion.Subvols, v.Expansion.NoDeferral, nil
	return v
}
