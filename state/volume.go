package state

import (
	"slices"

	"github.com/google/uuid"
)

// VolumeState says whether a volume's bricks should run.
type VolumeState string

// The volume states.
const (
	Created VolumeState = "Created"
	Started VolumeState = "Started"
	Stopped VolumeState = "Stopped"
)

// SubvolKind says how a subvolume lays its data over its bricks.
type SubvolKind string

// The kinds of subvolume. A Distribute subvolume has one brick.
const (
	Distribute SubvolKind = "distribute"
	Replicate  SubvolKind = "replicate"
	Disperse   SubvolKind = "disperse"
)

// Volume is a GlusterFS volume. Its bricks are records of their own.
type Volume struct {
	ID    uuid.UUID   `json:"id"`
	Name  string      `json:"name"`
	State VolumeState `json:"state"`
	// StateChanges counts the changes of State, so that a request can tell
	// that another has overtaken it.
	StateChanges uint64 `json:"state-changes,omitempty"`
	// Pending is set from the commit of a create until one compare-and-swap
	// accepts the volume or deletes it. Reads do not show a pending volume,
	// and other requests for it wait.
	Pending bool `json:"pending,omitempty"`
	// Creator is the peer that took the create request.
	Creator uuid.UUID `json:"creator"`
	// Generation is the pool's generation at the create. A pending volume of
	// an earlier one came from a backup, and may since have taken data.
	Generation uint64 `json:"generation,omitempty"`
	// NoDeferral is set if the create is accepted only with every brick made.
	NoDeferral bool `json:"no-deferral,omitempty"`
	// Expansion is nil unless subvolumes are joining. Other requests for the
	// volume wait meanwhile.
	Expansion *Expansion `json:"expansion,omitempty"`
	// Scattered is set for good once files may lie in another subvolume than
	// their names hash to: after an expansion, or if the bricks came with files.
	Scattered bool `json:"scattered,omitempty"`
	// Linked is set once a layout fix has ended with WalkLink. It needs LinkFormat.
	Linked bool `json:"linked,omitempty"`
	// LayoutFix is nil unless some directories may leave out a subvolume, or some
	// files lack their link files.
	LayoutFix *LayoutFix `json:"layout-fix,omitempty"`
	// AverageFileSize sizes the arbiters. 0 stands for the default.
	AverageFileSize uint64 `json:"average-file-size,omitempty"`
	// Capacity is the size that was asked for.
	Capacity uint64   `json:"capacity"`
	Subvols  []Subvol `json:"subvols"`
	// NextSubvol and NextSlot are above every number that a subvolume or a slot of
	// the volume has had. They need CounterFormat. While they are absent, nothing
	// was ever taken out, and the present numbers tell.
	NextSubvol SubvolID          `json:"next-subvol,omitempty"`
	NextSlot   int               `json:"next-slot,omitempty"`
	Options    map[string]string `json:"options,omitempty"`
	Metadata   map[string]string `json:"metadata,omitempty"`
	// Login lets the pool's own processes reach the bricks. It never leaves
	// the pool's machines.
	Login Login `json:"login"`
}

// Login is a GlusterFS user name and password.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// Subvol is a set of bricks that together hold one share of a volume's files.
type Subvol struct {
	// Name is VOLUME-KIND-ID, and names the subvolume's translator. It changes with
	// the Kind, when a plain brick gets a replica.
	Name string     `json:"name"`
	Kind SubvolKind `json:"kind"`
	// Redundancy is the number of fragments that a Disperse subvolume can
	// lose, and 0 for the other kinds.
	Redundancy int    `json:"redundancy,omitempty"`
	Slots      []Slot `json:"slots"`

	Rebuild Rebuild `json:"rebuild,omitzero"`
	Moves   []Move  `json:"moves,omitempty"`
	Blocked Blocked `json:"hindrance,omitzero"`
}

// Slot is a permanent place in a subvolume, and the brick that fills it now.
type Slot struct {
	// Name is VOLUME-client-N. GlusterFS writes it into the attributes of
	// every file that needs healing, so it never changes.
	Name string `json:"name"`
	// Arbiter marks the slot, always the last, that holds no file contents.
	Arbiter bool `json:"arbiter,omitempty"`
	BrickRef
	Stage Stage `json:"stage,omitempty"`
	// Stale marks a brick that may lack writes for which nothing blames it. It
	// never serves again, and can only be replaced.
	Stale bool `json:"stale,omitempty"`
}

// DataBricks is the number of bricks that it takes to read a file.
func (s Subvol) DataBricks() int {
	if s.Kind == Disperse {
		return len(s.Slots) - s.Redundancy
	}
	return 1
}

// Redundant reports whether the subvolume's bricks can heal each other.
func (s Subvol) Redundant() bool { return s.Kind != Distribute }

// Slots lists the slots of all subvolumes, in order.
func (v Volume) Slots() []Slot {
	var slots []Slot
	for _, s := range v.Subvols {
		slots = append(slots, s.Slots...)
	}
	return slots
}

// WithSlot returns a copy of the volume in which the named slot is changed.
func (v Volume) WithSlot(name string, change func(*Slot)) Volume {
	for i, s := range v.Subvols {
		if j := slices.IndexFunc(s.Slots, func(slot Slot) bool { return slot.Name == name }); j >= 0 {
			s.Slots = slices.Clone(s.Slots)
			change(&s.Slots[j])
			v.Subvols = slices.Clone(v.Subvols)
			v.Subvols[i] = s
			return v
		}
	}
	return v
}

// Subvol finds one of the volume's subvolumes. Those of its Expansion are left out.
func (v Volume) Subvol(id SubvolID) (Subvol, bool) {
	for _, s := range v.Subvols {
		if s.ID() == id {
			return s, true
		}
	}
	return Subvol{}, false
}

// With returns a copy of the volume in which s stands for the subvolume that has its ID.
func (v Volume) With(s Subvol) Volume {
	id := s.ID()
	if i := slices.IndexFunc(v.Subvols, func(old Subvol) bool { return old.ID() == id }); i >= 0 {
		v.Subvols = slices.Clone(v.Subvols)
		v.Subvols[i] = s
	}
	return v
}

// SameSubvols reports whether two records of a volume have the same subvolumes, in
// whatever state.
func (v Volume) SameSubvols(other Volume) bool {
	return slices.EqualFunc(v.Subvols, other.Subvols, func(a, b Subvol) bool { return a.ID() == b.ID() })
}

// Place finds the slot that a brick fills, in the volume or in its Expansion.
func (v Volume) Place(brick uuid.UUID) (Subvol, Slot, bool) {
	for _, s := range v.AllSubvols() {
		for _, slot := range s.Slots {
			if slot.ID == brick {
				return s, slot, true
			}
		}
	}
	return Subvol{}, Slot{}, false
}
