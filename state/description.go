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

// StrayQuery asks a peer for its Strays.
type StrayQuery struct {
	// Describe has each one's description read, which may take mounting it.
	Describe bool `json:"describe,omitempty"`
}

// Strays is the brick storage of one peer that no record explains.
type Strays struct {
	Found []Stray `json:"found,omitempty"`
	// Unread says why each of the devices that could not be searched was not.
	Unread []string `json:"unread,omitempty"`
}

// Stray is the storage of one brick, found on a device.
type Stray struct {
	BrickRef
	DeviceID uuid.UUID `json:"device-id"`
	// Size is what it takes from the device, as a claim.
	Size uint64 `json:"size"`
	// Description is nil if it was not asked for, or if Error says why not.
	Description *Description `json:"description,omitempty"`
	Error       string       `json:"error,omitempty"`
}
