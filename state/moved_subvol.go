package state

import "slices"

// WithSubvol returns a copy of the volume in which s has the place of the
// subvolume with the given index.
func (v Volume) WithSubvol(index int, s Subvol) Volume {
	v.Subvols = slices.Clone(v.Subvols)
	v.Subvols[index] = s
	return v
}
