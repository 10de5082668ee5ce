package state

import "github.com/google/uuid"

// Provisioner names a way to cut bricks from a device.
type Provisioner string

// The provisioners.
const (
	// Loop keeps one image file a brick in a directory.
	Loop Provisioner = "loop"
	// LVM keeps one thin pool a brick on a block device.
	LVM Provisioner = "lvm"
)

// Device is storage on one peer from which bricks are cut.
type Device struct {
	// ID is also written on the device, which is known by it.
	ID     uuid.UUID `json:"id"`
	PeerID uuid.UUID `json:"peer-id"`
	// Path is the block device or the directory, as it was added.
	Path        string      `json:"path"`
	Provisioner Provisioner `json:"provisioner"`
	// VgName is the volume group of an LVM device, and empty otherwise.
	VgName   string `json:"vg-name,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	// Draining has the device's bricks moved away, and keeps new ones off.
	Draining bool `json:"draining,omitempty"`
	// Preparing is set from the request to add the device until it is
	// labelled and measured. Such a device is not yet shown or used.
	Preparing bool `json:"preparing,omitempty"`

	// Sparse has a loop device's images take space only as they are written.
	// Total may then exceed the disk.
	Sparse bool `json:"sparse,omitempty"`
	// Limit is the cap on Total that the operator gave, or 0.
	Limit uint64 `json:"limit,omitempty"`
	Total uint64 `json:"total"`
	// Measured is the size of the disk, or of the directory's file system, from
	// which Total was worked out. It is 0 in a pool of format 1.
	Measured uint64 `json:"measured,omitempty"`
	// ExtentSize is the unit in which claims are made.
	ExtentSize uint64 `json:"extent-size"`
	// Claimed is the sum of the claims of the device's bricks, and Bricks
	// their number. They change only in the commit that changes a brick.
	Claimed uint64 `json:"claimed"`
	Bricks  int    `json:"bricks"`
	// PendingRelease is the sum of the claims in the device's removal
	// records: free to claim, but perhaps still taken on the disk.
	PendingRelease uint64 `json:"pending-release"`
	// Unexplained is the size of the brick storage on the device for which
	// there is no record, as its peer last found it.
	Unexplained uint64 `json:"unexplained,omitempty"`
	// Surveyed is the pool's Generation when the device's peer last compared
	// it with the records. Nothing on it is removed while that is out of date.
	Surveyed uint64 `json:"surveyed,omitempty"`
}

// Free is what new bricks may claim.
func (d Device) Free() uint64 {
	return d.Total - min(d.Total, d.Claimed+d.Unexplained)
}
