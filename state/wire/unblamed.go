package wire

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// IndexQuery asks a replica which of some files are in its xattrop index. Its
// storage must be mounted, but it need not run.
type IndexQuery struct {
	Brick state.BrickRef `json:"brick"`
	Files []uuid.UUID    `json:"files"`
}

// IndexAnswer answers an IndexQuery.
type IndexAnswer struct {
	Indexed []uuid.UUID `json:"indexed,omitempty"`
	// Running is set if the brick has a process, so that its index can be changing.
	Running bool `json:"running,omitempty"`
}

// BlameOutcome is what came of having a replica write the blames that GlusterFS could not.
type BlameOutcome struct {
	// Unrecorded has, by slot, a file that the slot is behind on and cannot be blamed for.
	Unrecorded map[string]File `json:"unrecorded,omitempty"`
}
