package api

import "github.com/google/uuid"

// ProblemCode is the kind of a Problem. Callers must accept codes that they do
// not know.
type ProblemCode string

// Problem codes.
const (
	// ProblemNoQuorum means that only the last known records were checked.
	ProblemNoQuorum ProblemCode = "NoQuorum"
	// ProblemPeerUnchecked is a peer that is offline or did not answer.
	ProblemPeerUnchecked ProblemCode = "PeerUnchecked"
	// ProblemRecords is a record that names another which does not exist, or
	// that none names.
	ProblemRecords ProblemCode = "RecordsDisagree"
	// ProblemClaims is a sum of claims, or a size on disk, that is not as recorded.
	ProblemClaims ProblemCode = "ClaimsDisagree"
	// ProblemDevice is a device that cannot be read.
	ProblemDevice ProblemCode = "DeviceUnavailable"
	// ProblemUnexplained is brick storage that has no record.
	ProblemUnexplained ProblemCode = "UnexplainedStorage"
	// ProblemStorageMissing is a provisioned brick whose storage is gone.
	ProblemStorageMissing ProblemCode = "StorageMissing"
	// ProblemNotMounted is a brick whose own directory is not at its path.
	ProblemNotMounted ProblemCode = "NotMounted"
	// ProblemDescription is a brick whose description is missing or out of date.
	ProblemDescription ProblemCode = "DescriptionStale"
	// ProblemStrayMount is a mount among the bricks' that belongs to none.
	ProblemStrayMount ProblemCode = "StrayMount"
	// ProblemStrayLoop is a loop device on an image, other than that of its mount.
	ProblemStrayLoop ProblemCode = "StrayLoopDevice"
	// ProblemProcessMissing is a GlusterFS process that should run and does not.
	ProblemProcessMissing ProblemCode = "ProcessMissing"
	// ProblemStrayProcess is one that runs and should not.
	ProblemStrayProcess ProblemCode = "StrayProcess"
	// ProblemWorkFailing is work on a brick that keeps failing.
	ProblemWorkFailing ProblemCode = "WorkFailing"
)

// Problem is one way in which the pool is not as its records say.
type Problem struct {
	Code ProblemCode `json:"code"`
	// PeerID and BrickID are all zeros where the problem is not about one.
	PeerID  uuid.UUID `json:"peer-id"`
	BrickID uuid.UUID `json:"brick-id"`
	Message string    `json:"message"`
}

// Check is the answer to GET /v1/cluster/check.
type Check struct {
	// OK is set if there are no Problems.
	OK       bool      `json:"ok"`
	Problems []Problem `json:"problems"`
	// InProgress holds the differences that work under way explains.
	InProgress []Problem `json:"in-progress"`
}

// Unexplained is the answer to GET /v1/cluster/unexplained.
type Unexplained struct {
	Storage []UnexplainedStorage `json:"storage"`
	// Volumes holds each volume that some of the storage describes.
	Volumes []UnexplainedVolume `json:"volumes"`
	// Unsearched names each peer or device that could not be searched, and why.
	Unsearched []string `json:"unsearched"`
}

// UnexplainedStorage is the storage of one brick that has no record.
type UnexplainedStorage struct {
	PeerID  uuid.UUID `json:"peer-id"`
	Device  string    `json:"device"`
	BrickID uuid.UUID `json:"brick-id"`
	Size    uint64    `json:"size"`
	// VolumeID and VolumeName are zero if Error says why they are unknown.
	VolumeID   uuid.UUID `json:"volume-id"`
	VolumeName string    `json:"volume-name"`
	Error      string    `json:"error"`
}

// UnexplainedVolume is a volume as its bricks describe it.
type UnexplainedVolume struct {
	ID       uuid.UUID `json:"id"`
	Name     string    `json:"name"`
	Capacity uint64    `json:"capacity"`
	// Found counts those of its Bricks whose storage was found.
	Bricks int `json:"bricks"`
	Found  int `json:"found"`
	// Obstacle says why it cannot be adopted without more ado, or is empty.
	Obstacle string `json:"obstacle"`
}

// AdoptRequest is the body of POST /v1/cluster/unexplained/adopt.
type AdoptRequest struct {
	// Volume is the volume's name or id.
	Volume string `json:"volume"`
	// Force goes ahead although some bricks were not found. It never stands
	// in for a quorum.
	Force bool `json:"force,omitempty"`
}
