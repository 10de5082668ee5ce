package api

// HealView is a form of the answer to GET /v1/volumes/{name}/{view}/heal-info.
type HealView string

// Heal views.
const (
	// HealViewPending lists all that waits to be healed. Its path has no {view}.
	HealViewPending HealView = ""
	// HealViewSummary gives counts alone.
	HealViewSummary HealView = "info-summary"
	// HealViewSplitBrain lists the files that have no good copy.
	HealViewSplitBrain HealView = "split-brain-info"
)

// HealConnected is the Status of a brick that was read.
const HealConnected = "Connected"

// BrickHeal is the heal state of one brick. A count is nil in the views that do
// not have it, and -1 if the brick cannot be reached.
type BrickHeal struct {
	// HostID is the id of the brick's peer.
	HostID string `json:"host-id"`
	// Name is HOST:PATH.
	Name string `json:"name"`
	// Status is HealConnected, or why the brick was not read.
	Status          string     `json:"status"`
	Entries         *int       `json:"entries,omitempty"`
	TotalEntries    *int       `json:"total-entries,omitempty"`
	InHealPending   *int       `json:"entries-in-heal-pending,omitempty"`
	InSplitBrain    *int       `json:"entries-in-split-brain,omitempty"`
	PossiblyHealing *int       `json:"entries-possibly-healing,omitempty"`
	Files           []HealFile `json:"file-gfid,omitempty"`
}

// HealFile is a file or directory that waits to be healed.
type HealFile struct {
	// Name is the path from the volume's root, or <gfid:ID> if that is unknown.
	Name string `json:"Filename"`
	GFID string `json:"GfID"`
}

// SplitBrainPolicy chooses the copy that overwrites the others.
type SplitBrainPolicy string

// Split-brain policies.
const (
	PolicyBiggerFile  SplitBrainPolicy = "bigger-file"
	PolicyLatestMtime SplitBrainPolicy = "latest-mtime"
	PolicySourceBrick SplitBrainPolicy = "source-brick"
)

// SplitBrainRequest is the body of POST /v1/volumes/{name}/split-brain/{policy}.
type SplitBrainRequest struct {
	// File is a path from the volume's root, or gfid:ID. With PolicySourceBrick
	// it may be empty, for every file of the brick that is in split-brain.
	File string `json:"filename,omitempty"`
	// Host, which is a peer's id, name or address, and Brick, which is a path,
	// name the brick for PolicySourceBrick.
	Host  string `json:"hostname,omitempty"`
	Brick string `json:"brickname,omitempty"`
}
