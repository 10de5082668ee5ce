package state

import "github.com/google/uuid"

// Description is what a brick carries on its own file system, so that its
// volume can be rebuilt from its bricks when the store does not know it. It
// holds no credentials, and nothing that changes without the volume changing.
type Description struct {
	Format int `json:"format"`
	// Pool, Generation and Revision name the view of the store that it shows.
	Pool       uuid.UUID `json:"pool"`
	Generation uint64    `json:"generation"`
	Revision   int64     `json:"revision"`

	BrickID uuid.UUID `json:"brick-id"`
	Volume  Volume    `json:"volume"`
	// Bricks holds the records of the brick's subvolume, in the order of its slots.
	Bricks []Brick `json:"bricks"`
}
