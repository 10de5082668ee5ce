package api

// Codes of the health reasons that concern repair.
const (
	// ReasonBrickRebuilding is a new brick that is not a full copy yet.
	ReasonBrickRebuilding HealthCode = "BrickRebuilding"
	// ReasonBrickStale is a brick that stays stopped because it may lack writes
	// that no heal would find.
	ReasonBrickStale HealthCode = "BrickStale"
	// ReasonClientsOutdated names the clients that a new brick waits for.
	ReasonClientsOutdated HealthCode = "ClientsOutdated"
	// ReasonNoPlace is a brick that should be replaced, with nowhere to go.
	ReasonNoPlace HealthCode = "NoPlace"
	// ReasonSurvivorsIncomplete is a brick whose replacement could lose data.
	ReasonSurvivorsIncomplete HealthCode = "SurvivorsIncomplete"
	// ReasonRepairHeld is a repair that waits for something else.
	ReasonRepairHeld HealthCode = "RepairHeld"
	// ReasonDrainBlocked is a brick that its subvolume cannot give up for now.
	ReasonDrainBlocked HealthCode = "DrainBlocked"
)

// ReplaceBrickRequest is the body of POST /v1/volumes/{name}/replacebrick.
type ReplaceBrickRequest struct {
	SrcPeerID    string `json:"src-peerid"`
	SrcBrickPath string `json:"src-brickpath"`
	// DstPeerID and DstBrickPath name a blank directory for the new brick. It may
	// be the old one's. Without them, the pool makes a brick on a device.
	DstPeerID    string `json:"dst-peerid,omitempty"`
	DstBrickPath string `json:"dst-brickpath,omitempty"`
	// Also names more bricks of the same subvolume. Its absent bricks are
	// replaced together, on devices unless they are named here.
	Also []BrickReplacement `json:"also,omitempty"`

	// These narrow where the new brick may go.
	LimitPeers   []string `json:"limit-peers,omitempty"`
	LimitZones   []string `json:"limit-zones,omitempty"`
	ExcludePeers []string `json:"exclude-peers,omitempty"`
	ExcludeZones []string `json:"exclude-zones,omitempty"`
	// SubvolZonesOverlap is accepted and has no effect: subvolumes may always
	// share zones.
	SubvolZonesOverlap bool `json:"subvolume-zones-overlap,omitempty"`
	// Force gives up whatever data only the replaced bricks hold.
	Force bool `json:"force,omitempty"`
	// Flags lift checks on the named directories, as in a create. Force does not.
	Flags map[string]bool `json:"flags,omitempty"`
}

// BrickReplacement names a brick, and the directory that is to take its place.
type BrickReplacement struct {
	SrcPeerID    string `json:"src-peerid"`
	SrcBrickPath string `json:"src-brickpath"`
	DstPeerID    string `json:"dst-peerid,omitempty"`
	DstBrickPath string `json:"dst-brickpath,omitempty"`
}

// MaintenanceRequest is the body of PUT /v1/peers/{id}/maintenance.
type MaintenanceRequest struct {
	On *bool `json:"on"`
}

// DrainState says how a drain fares.
type DrainState string

// Drain states.
const (
	DrainIdle    DrainState = "Idle"
	DrainRunning DrainState = "Running"
	// DrainBlocked goes on by itself once its cause is gone.
	DrainBlocked DrainState = "Blocked"
	DrainDone    DrainState = "Done"
)

// Drain is the progress of emptying a peer or a device.
type Drain struct {
	State   DrainState `json:"state"`
	Message string     `json:"message"`
	// Voter is set while a peer is a member of the store.
	Voter bool `json:"voter"`
	// Bricks lists those that are still there.
	Bricks []DrainBrick `json:"bricks"`
}

// DrainBrick is a brick that a drain has yet to move or release.
type DrainBrick struct {
	Volume  string     `json:"volume"`
	Path    string     `json:"path"`
	State   DrainState `json:"state"`
	Message string     `json:"message"`
}
