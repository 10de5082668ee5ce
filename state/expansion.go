package state

import (
	"slices"

	"github.com/google/uuid"
)

// Expansion is subvolumes on their way into a volume. Their bricks are made and
// started, but no client hears of them until one compare-and-swap admits them.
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
	// Spread is set once a first walk has made every directory on every
	// subvolume. A second one changes the layouts.
	Spread bool `json:"spread,omitempty"`
	// Done is the path of a directory up to which all are done, in the order
	// of the present walk. A name need not be UTF-8.
	Done []byte `json:"done,omitempty"`
	// Error is why the last attempt failed, or empty.
	Error string `json:"error,omitempty"`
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
