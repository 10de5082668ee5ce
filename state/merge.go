package state

import "github.com/google/uuid"

// EntryChanges is what a replica's marks on a directory say about its names.
type EntryChanges struct {
	// Dirty is set if a change has begun and not ended.
	Dirty bool `json:"dirty,omitempty"`
	// Blames names the slots that have missed one.
	Blames []string `json:"blames,omitempty"`
}

// StaleName is a name that one replica has, and should not.
type StaleName struct {
	Brick BrickRef `json:"brick"`
	Name
	// ID is where it leads.
	ID uuid.UUID `json:"id"`
}
