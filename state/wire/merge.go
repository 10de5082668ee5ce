package wire

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// EntryChanges is what a replica knows of a directory or file whose names are in question.
type EntryChanges struct {
	// Dirty is set if a change to a directory's names has begun and not ended.
	Dirty bool `json:"dirty,omitempty"`
	// Blames names the slots that have missed such a change, or one to a file's contents.
	Blames []string `json:"blames,omitempty"`
	// Links counts its names. The one that it has while it is Parked is none of them.
	Links  int  `json:"links,omitempty"`
	Parked bool `json:"parked,omitempty"`
}

// Held reports whether the replica has it.
func (c EntryChanges) Held() bool { return c.Links > 0 || c.Parked }

// StaleName is a name that one replica has, and should not.
type StaleName struct {
	Brick state.BrickRef `json:"brick"`
	Name
	// ID is where it leads.
	ID uuid.UUID `json:"id"`
	// Unnote takes the name out of the replica's entry-changes index too.
	Unnote bool `json:"unnote,omitempty"`
}
