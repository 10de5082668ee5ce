package api

import "github.com/google/uuid"

// DeviceState says whether new bricks may be placed on a device.
type DeviceState string

// Device states.
const (
	DeviceEnabled  DeviceState = "enabled"
	DeviceDisabled DeviceState = "disabled"
)

// Provisioners: the ways to make a brick's storage.
const (
	// ProvisionerLVM makes thin logical volumes on a block device.
	ProvisionerLVM = "lvm"
	// ProvisionerLoop makes image files in a directory.
	ProvisionerLoop = "loop"
)

// Device is storage of one peer from which bricks are made.
type Device struct {
	// Device is the path of the block device or directory.
	Device      string      `json:"device"`
	Provisioner string      `json:"provisioner"`
	State       DeviceState `json:"state"`
	FreeSize    uint64      `json:"free-size"`
	TotalSize   uint64      `json:"total-size"`
	// SizeLimit is the cap on TotalSize. With 0, the device grows with its disk.
	SizeLimit uint64 `json:"size-limit"`
	// UsedSize is the sum of the claims of the device's bricks.
	UsedSize   uint64    `json:"used-size"`
	ExtentSize uint64    `json:"extent-size"`
	Used       bool      `json:"device-used"`
	PeerID     uuid.UUID `json:"peer-id"`
	// PendingReleaseSize is held by deleted bricks that the peer has yet to remove.
	PendingReleaseSize uint64 `json:"pending-release-size"`
	// UnexplainedSize is held by storage that no record explains.
	UnexplainedSize uint64 `json:"unexplained-size"`
	// Sparse is set if bricks take space only as they are written. The sizes
	// above then count claims, and may exceed the disk.
	Sparse bool `json:"sparse"`
	// Draining is set from the start of the device's own drain until it is cancelled.
	Draining bool `json:"draining"`
	// Failed is set while the device is missing, read-only or not answering. It
	// then takes no new brick, whatever its State, and Error has the cause.
	Failed bool `json:"failed"`
	// Error is what is wrong with the device now, or empty.
	Error string `json:"error"`
}

// DeviceAddRequest is the body of POST /v1/devices/{peer}.
type DeviceAddRequest struct {
	Device string `json:"device"`
	// Provisioner may be empty, which means ProvisionerLVM.
	Provisioner string `json:"provisioner"`
	// Size, unless zero, caps what bricks may take from the device.
	Size uint64 `json:"size,omitempty"`
	// Sparse has a loop device's bricks take space only as they are written,
	// and lets Size exceed the disk. Bricks fail if the disk fills.
	Sparse bool `json:"sparse,omitempty"`
	// Reuse takes a device that was one before, with the bricks that it holds.
	// They show as unexplained storage.
	Reuse bool `json:"reuse,omitempty"`
}

// DeviceEditRequest is the body of POST /v1/devices/{peer}/{device}.
type DeviceEditRequest struct {
	State DeviceState `json:"state"`
}

// DeviceResizeRequest is the body of PUT /v1/devices/{peer}/{device}.
type DeviceResizeRequest struct {
	// Size is the new cap in bytes. 0 lifts the cap.
	Size *uint64 `json:"size"`
}
