package wire

import (
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Fragment is one disperse brick's part of a regular file. That of a brick
// which lacks the file is the zero value.
type Fragment struct {
	Present bool `json:"present,omitempty"`
	FragmentRecord
	// Length is the fragment's length on disk.
	Length uint64 `json:"length,omitempty"`
	// LengthBeforeTruncate is the same, or what it was before a repair shortened it.
	LengthBeforeTruncate uint64 `json:"reach,omitempty"`
	// Written is the time of the last write, in nanoseconds since 1970, and
	// Busy is set if that is recent.
	Written int64 `json:"written,omitempty"`
	Busy    bool  `json:"busy,omitempty"`
	// OutOfSpace is set if the brick was out of room at that time.
	OutOfSpace bool `json:"starved,omitempty"`
	// SameBoot is set if the host has not started since, so that no power cut has shortened it.
	SameBoot bool `json:"lasting,omitempty"`
	// Extents has the parts that are not holes, if they were asked for. Fresh is
	// then set if a further write might leave Written as it is.
	Extents *[]Extent `json:"extents,omitempty"`
	Fresh   bool      `json:"fresh,omitempty"`
	// Metadata encodes the owner, mode and attributes, if they were asked for.
	Metadata string `json:"metadata,omitempty"`
}

// Extent is the offsets at which a part of a fragment begins and ends.
type Extent [2]uint64

// FragmentRecord is what a client notes on a fragment after its writes.
type FragmentRecord struct {
	Version         uint64 `json:"version,omitempty"`
	MetadataVersion uint64 `json:"metadata-version,omitempty"`
	// Size is that of the whole file.
	Size uint64 `json:"size,omitempty"`
}

// FragmentRepair is one brick's share in repairing a write that was cut short.
type FragmentRepair struct {
	Brick state.BrickRef `json:"brick"`
	GFID  uuid.UUID      `json:"gfid"`
	// Seen is the fragment as it was judged. Any other is left alone.
	Seen Fragment `json:"seen"`
	// KeepFrom is the offset from which the fragment's bytes are set aside.
	KeepFrom uint64 `json:"keep-from"`
	// Record and Length are what the fragment is to have.
	Record FragmentRecord `json:"record"`
	Length uint64         `json:"length"`
	// Trim says that the fragment loses only writes that failed for want of room. The
	// file may be open, so the change is made under GlusterFS's own lock on it.
	Trim bool `json:"trim,omitempty"`
	// Holes has the parts that a Trim is to make holes of.
	Holes []Extent `json:"holes,omitempty"`
	// HoldHeals, unless 0, asks only that no heal begins on the file for so long.
	HoldHeals time.Duration `json:"hold-heals,omitempty"`
	// Metadata, unless empty, is what the file is to have, and all that changes.
	Metadata string `json:"metadata,omitempty"`
	// HalfMade, unless empty, asks only that these directories lose the names whose creates were cut short.
	HalfMade []uuid.UUID `json:"half-made,omitempty"`
	// Prepare asks only for the bytes to be set aside.
	Prepare bool `json:"prepare,omitempty"`
}

// Unhealable counts the files of a brick's backlog that no heal can make whole.
type Unhealable struct {
	Count int `json:"count,omitempty"`
	// Files names the first few.
	Files []File `json:"files,omitempty"`
	// Obstacle is why one that could be repaired was not, or empty.
	Obstacle string `json:"obstacle,omitempty"`
}
