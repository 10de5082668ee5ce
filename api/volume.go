package api

import "github.com/google/uuid"

// VolumeType is a volume's shape.
type VolumeType string

// Volume types.
const (
	VolumeDistribute           VolumeType = "Distribute"
	VolumeReplicate            VolumeType = "Replicate"
	VolumeDisperse             VolumeType = "Disperse"
	VolumeDistributedReplicate VolumeType = "Distributed-Replicate"
	VolumeDistributedDisperse  VolumeType = "Distributed-Disperse"
)

// VolumeState is the state that was asked of a volume. Health says how it fares.
type VolumeState string

// Volume states.
const (
	VolumeCreated VolumeState = "Created"
	VolumeStarted VolumeState = "Started"
	VolumeStopped VolumeState = "Stopped"
)

// SubvolType is a subvolume's shape, as responses spell it.
type SubvolType string

// Subvolume types of responses.
const (
	SubvolDistribute SubvolType = "Distribute"
	SubvolReplicate  SubvolType = "Replicate"
	SubvolDisperse   SubvolType = "Disperse"
)

// MetadataProvisionType is the key of a volume's metadata that says where its
// bricks came from: ProvisionTypeAuto, or empty for explicit bricks.
const MetadataProvisionType = "_brick-provision-type"

// ProvisionTypeAuto marks a volume whose bricks the planner placed.
const ProvisionTypeAuto = "auto"

// Volume is a GlusterFS volume.
type Volume struct {
	ID        uuid.UUID  `json:"id"`
	Name      string     `json:"name"`
	Type      VolumeType `json:"type"`
	Transport string     `json:"transport"`
	// DistributeCount is the number of subvolumes. The other counts repeat
	// those of the first subvolume.
	DistributeCount         int               `json:"distribute-count"`
	ReplicaCount            int               `json:"replica-count"`
	ArbiterCount            int               `json:"arbiter-count,omitempty"`
	DisperseCount           int               `json:"disperse-count,omitempty"`
	DisperseDataCount       int               `json:"disperse-data-count,omitempty"`
	DisperseRedundancyCount int               `json:"disperse-redundancy-count,omitempty"`
	Options                 map[string]string `json:"options"`
	State                   VolumeState       `json:"state"`
	// Subvols is never empty.
	Subvols  []Subvol          `json:"subvols"`
	Metadata map[string]string `json:"metadata"`
	SnapList []string          `json:"snap-list"`
	// Capacity is the size that was requested, unrounded. It is zero for a
	// volume of explicit bricks.
	Capacity uint64 `json:"capacity,omitempty"`
	Health   Health `json:"health"`
	// BrickReasons says, by brick id, why a brick is down or behind. Bricks that
	// are well are left out.
	BrickReasons map[uuid.UUID]HealthCode `json:"brick-reasons"`
	// OptionNotes says which of the options in this request changed nothing, act
	// only later, or give up a protection. It is empty in other answers.
	OptionNotes []string `json:"option-notes"`
}

// Subvol is a set of bricks that hold the same files.
type Subvol struct {
	// ReplacedBricks keep their storage and claims until their successors are healed.
	ReplacedBricks []Brick `json:"replaced-bricks"`
	// PostponedBricks has the ids of those Bricks whose replacement was taken
	// back, and is made again once the subvolume has healed.
	PostponedBricks []uuid.UUID `json:"postponed-bricks,omitempty"`

	Name    string     `json:"name"`
	Type    SubvolType `json:"type"`
	Bricks  []Brick    `json:"bricks"`
	Subvols []Subvol   `json:"subvols,omitempty"`
	// ReplicaCount excludes the arbiter, and is 1 unless Type is SubvolReplicate.
	ReplicaCount            int `json:"replica-count"`
	ArbiterCount            int `json:"arbiter-count"`
	DisperseCount           int `json:"disperse-count"`
	DisperseDataCount       int `json:"disperse-data-count,omitempty"`
	DisperseRedundancyCount int `json:"disperse-redundancy-count,omitempty"`
}

// Size is the space of a file system.
type Size struct {
	Capacity uint64 `json:"capacity"`
	Used     uint64 `json:"used"`
	Free     uint64 `json:"free"`
}

// VolumeStatus is the answer to GET /v1/volumes/{name}/status: the volume as a
// client sees it.
type VolumeStatus struct {
	Info   Volume `json:"info"`
	Online bool   `json:"online"`
	Size   Size   `json:"size"`
}

// VolumeStartRequest is the optional body of POST /v1/volumes/{name}/start.
type VolumeStartRequest struct {
	// ForceStartBricks accepts a started volume and starts its dead bricks.
	ForceStartBricks bool `json:"force-start-bricks,omitempty"`
}

// The query parameters that page GET /v1/volumes. Volumes come in the byte order
// of their names, and a page with fewer than the limit is the last.
const (
	// QueryLimit is the most volumes in the answer, from 1 to MaxPage.
	QueryLimit = "limit"
	// QueryAfter leaves out the names up to and including its value.
	QueryAfter = "after"
	// MaxPage is the highest limit.
	MaxPage = 1000
)

// VolumeEditRequest is the body of POST /v1/volumes/{name}/edit.
type VolumeEditRequest struct {
	// Metadata is merged into the volume's.
	Metadata map[string]string `json:"metadata"`
	// DeleteMetadata removes the keys of Metadata, whatever their values.
	DeleteMetadata bool `json:"delete-metadata"`
}
