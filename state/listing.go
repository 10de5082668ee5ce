package state

import "github.com/google/uuid"

// ListingQuery asks a disperse brick for digests of the names in some directories.
// One for no directory fails unless the brick runs and has none to heal.
type ListingQuery struct {
	Brick       BrickRef    `json:"brick"`
	Directories []uuid.UUID `json:"directories"`
	// Parts is the number of digests for each directory.
	Parts int `json:"parts"`
}

// Listing has a digest for each part of a directory's names, with the ids that
// they lead to. A name falls into the same part on every brick. It is empty if
// the brick has no such directory.
type Listing []uint64
