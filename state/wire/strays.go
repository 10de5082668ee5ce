package wire

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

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
	state.BrickRef
	DeviceID uuid.UUID `json:"device-id"`
	// Size is what it takes from the device, as a claim.
	Size uint64 `json:"size"`
	// Description is nil if it was not asked for, or if Error says why not.
	Description *state.Description `json:"description,omitempty"`
	Error       string             `json:"error,omitempty"`
}
