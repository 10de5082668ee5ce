package api

// Transports of a create request.
const (
	TransportTCP  = "tcp"
	TransportRDMA = "rdma"
)

// Subvolume types of requests, which differ in case from those of responses.
const (
	RequestSubvolDistribute = "distribute"
	RequestSubvolReplicate  = "replicate"
	RequestSubvolDisperse   = "disperse"
)

// Brick types of requests. An empty type means RequestBrickData.
const (
	RequestBrickData    = "brick"
	RequestBrickArbiter = "arbiter"
)

// Keys of VolumeCreateRequest.Flags. Each lifts one check on explicit bricks.
const (
	// FlagReuseBricks allows a directory that carries a volume id.
	FlagReuseBricks = "reuse-bricks"
	// FlagAllowRootDir allows a directory on the root file system.
	FlagAllowRootDir = "allow-root-dir"
	// FlagAllowMountAsBrick allows a directory that is a mount point.
	FlagAllowMountAsBrick = "allow-mount-as-brick"
	// FlagCreateBrickDir allows a directory that does not exist yet.
	FlagCreateBrickDir = "create-brick-dir"
)

// VolumeCreateRequest is the body of POST /v1/volumes. A Size above zero has the
// planner place the bricks; otherwise Subvols names them.
type VolumeCreateRequest struct {
	Name      string `json:"name"`
	Transport string `json:"transport,omitempty"`
	// Force lifts every check that Flags can lift.
	Force                    bool              `json:"force,omitempty"`
	Flags                    map[string]bool   `json:"flags,omitempty"`
	Metadata                 map[string]string `json:"metadata,omitempty"`
	Options                  map[string]string `json:"options"`
	AllowAdvancedOptions     bool              `json:"allow-advanced-options,omitempty"`
	AllowExperimentalOptions bool              `json:"allow-experimental-options,omitempty"`
	AllowDeprecatedOptions   bool              `json:"allow-deprecated-options,omitempty"`
	// AllowDegraded says whether bricks may be deferred to offline peers. Nil
	// leaves it to the pool's default.
	AllowDegraded *bool `json:"allow-degraded,omitempty"`

	Size uint64 `json:"size"`
	// Provisioner limits the choice of devices. Empty allows any.
	Provisioner           string  `json:"provisioner"`
	Distribute            int     `json:"distribute,omitempty"`
	Replica               int     `json:"replica,omitempty"`
	Arbiter               int     `json:"arbiter,omitempty"`
	Disperse              int     `json:"disperse,omitempty"`
	DisperseData          int     `json:"disperse-data,omitempty"`
	DisperseRedundancy    int     `json:"disperse-redundancy,omitempty"`
	MaxBrickSize          uint64  `json:"max-brick-size,omitempty"`
	AverageFileSize       uint64  `json:"average-file-size,omitempty"`
	Snapshot              bool    `json:"snapshot,omitempty"`
	SnapshotReserveFactor float64 `json:"snapshot-reserve-factor,omitempty"`
	// LimitPeers and ExcludePeers hold peer ids.
	LimitPeers         []string `json:"limit-peers,omitempty"`
	ExcludePeers       []string `json:"exclude-peers,omitempty"`
	LimitZones         []string `json:"limit-zones,omitempty"`
	ExcludeZones       []string `json:"exclude-zones,omitempty"`
	SubvolZonesOverlap bool     `json:"subvolume-zones-overlap,omitempty"`
	// SubvolType is accepted and ignored, as in GlusterD2.
	SubvolType string `json:"subvolume-type,omitempty"`

	Subvols []SubvolRequest `json:"subvols"`
}

// SubvolRequest describes a subvolume of explicit bricks.
type SubvolRequest struct {
	Type    string          `json:"type"`
	Bricks  []BrickRequest  `json:"bricks"`
	Subvols []SubvolRequest `json:"subvols"`
	// Replica excludes the arbiter.
	Replica            int `json:"replica"`
	Arbiter            int `json:"arbiter"`
	DisperseCount      int `json:"disperse-count,omitempty"`
	DisperseData       int `json:"disperse-data,omitempty"`
	DisperseRedundancy int `json:"disperse-redundancy,omitempty"`
}

// BrickRequest names a directory of a peer as a brick.
type BrickRequest struct {
	Type string `json:"type"`
	// PeerID has no dash in its key here, unlike in responses.
	PeerID string `json:"peerid"`
	Path   string `json:"path"`
}
