package state

import "github.com/google/uuid"

// SmallBrick is the least size that mkfs.xfs formats by default. A daemon of
// format 1 cannot make a smaller brick with XFS.
const SmallBrick = 300 << 20

// BrickRef finds a brick's record.
type BrickRef struct {
	ID     uuid.UUID `json:"id"`
	PeerID uuid.UUID `json:"peer-id"`
}

// Brick is one directory of a volume on one peer, and the storage under it.
type Brick struct {
	BrickRef
	VolumeID   uuid.UUID `json:"volume-id"`
	VolumeName string    `json:"volume-name"`
	// Host is where clients reach the brick. Its peer keeps it current.
	Host string `json:"host"`
	// Path is the directory that GlusterFS serves: BRICKROOT/ID/brick. Its
	// parent is the mount point.
	Path string `json:"path"`

	// Explicit is set if an operator named Path. Such a brick has no device,
	// size or claim, and its directory is never deleted.
	Explicit bool       `json:"explicit,omitempty"`
	Allow    Allowances `json:"allow,omitzero"`
	// Successor is set for an explicit brick that replaces another. Its
	// directory must be blank, whatever Allow says.
	Successor bool `json:"successor,omitempty"`
	// Disk is where an explicit brick was last seen. Before a successor is
	// provisioned, it has only the Mount that its directory must be on or below.
	Disk Disk `json:"disk,omitzero"`

	DeviceID    uuid.UUID   `json:"device-id"`
	Provisioner Provisioner `json:"provisioner"`
	// RootDevice is the device's path.
	RootDevice string `json:"root-device"`
	// VgName is the device's volume group, and empty for a loop device.
	VgName string `json:"vg-name"`
	// LvName names the logical volume or the image. It derives from ID.
	LvName string `json:"lv-name"`
	// FSType is "xfs", or "ext4" for a small brick that a daemon of format 1 made.
	FSType string `json:"fs-type"`
	// Size is the size of the file system.
	Size uint64 `json:"size"`
	// Ceiling, unless 0, is the size up to which the brick grows as it fills.
	// One that was placed beside explicit bricks has the size of theirs.
	Ceiling uint64 `json:"ceiling,omitempty"`
	// Growing is set from a rise of Size until the file system has that size.
	Growing bool `json:"growing,omitempty"`
	// ReservePercent is the size of an LVM brick's thin pool as a percentage
	// of Size, at least 100. The excess is room for snapshots.
	ReservePercent uint64 `json:"reserve-percent"`
	// Claim is what the brick takes from its device, overhead included.
	Claim uint64 `json:"claim"`

	// Provisioned is set once the storage exists. From then on it is never
	// made again: if it is missing, that is a fault.
	Provisioned bool `json:"provisioned"`
	// Abandoned is set once the brick was given up with its peer or device.
	// The record only fills its slot: it has no device and no claim, and is not
	// that peer's if the peer joins again, unless an operator adopts it.
	Abandoned bool `json:"abandoned,omitempty"`
	// Testified is the pool's Generation when the records were last held
	// against the replacements that this brick has seen.
	Testified uint64 `json:"testified,omitempty"`
}

// Disk is the file system of an explicit brick. It is zero in a pool of format 1.
type Disk struct {
	// Mount is its mount point, and Number its device number in the last boot.
	Mount  string `json:"mount,omitempty"`
	Number uint64 `json:"number,omitempty"`
	// Others counts the volume's other data bricks on it.
	Others int `json:"others,omitempty"`
}

// Allowances each lift one check on the directory of an explicit brick.
type Allowances struct {
	// Reuse allows one that holds a former brick or other files.
	Reuse          bool `json:"reuse,omitempty"`
	RootFilesystem bool `json:"root-filesystem,omitempty"`
	MountPoint     bool `json:"mount-point,omitempty"`
	// Create allows one that is missing, and has it made.
	Create bool `json:"create,omitempty"`
}

// Removal orders a peer to destroy the storage of a dropped brick. Nothing
// else ever permits that.
type Removal struct {
	Brick Brick `json:"brick"`
	// Undone is set if the brick was dropped before any client could use it.
	Undone bool `json:"undone,omitempty"`
}
