package wire

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// DirectoryQuery asks a brick under which of some names it has a directory.
type DirectoryQuery struct {
	Brick     state.BrickRef `json:"brick"`
	Directory uuid.UUID      `json:"directory"`
	Names     []Name         `json:"names"`
}

// DirectoryView says under which of the names a brick has the directory.
type DirectoryView struct {
	// Port is where the brick takes locks.
	Port int `json:"port"`
	// GFIDs says where each name leads. It has uuid.Nil for a name that is free, and
	// nil if the brick lacks the name's directory.
	GFIDs []*uuid.UUID `json:"leads"`
	// Handle is the name by which clients reach the contents, or nil.
	Handle *Name `json:"handle,omitempty"`
	// Healing is set if the directory of one of the names is in the backlog.
	Healing bool `json:"healing,omitempty"`
	// Hidden has the directory, and each below it, that the brick has twice.
	// The value is that of the copy which clients do not reach.
	Hidden map[uuid.UUID]Access `json:"hidden,omitempty"`
	// Hides is set if a copy that clients do not reach holds anything.
	Hides bool `json:"hides,omitempty"`
}

// Access is a directory's owner and mode.
type Access struct {
	UID  uint32 `json:"uid"`
	GID  uint32 `json:"gid"`
	Mode uint32 `json:"mode"`
}

// CopyMerge asks a brick to move all that a directory holds, under any of the names,
// into the copy that clients reach.
type CopyMerge struct {
	DirectoryQuery
	// Access is for the directories whose owner and mode GlusterFS has set to 0.
	Access map[uuid.UUID]Access `json:"access,omitempty"`
}
