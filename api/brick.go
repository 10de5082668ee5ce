package api

import "github.com/google/uuid"

// BrickType is a brick's role, as responses spell it.
type BrickType string

// Brick types of responses.
const (
	BrickData    BrickType = "Brick"
	BrickArbiter BrickType = "Arbiter"
)

// Brick is one peer's part of a volume.
type Brick struct {
	ID         uuid.UUID `json:"id"`
	Path       string    `json:"path"`
	VolumeID   uuid.UUID `json:"volume-id"`
	VolumeName string    `json:"volume-name"`
	PeerID     uuid.UUID `json:"peer-id"`
	// Host is the host part of the peer's first peer address.
	Host string    `json:"host"`
	Type BrickType `json:"type"`
	// Provisioned is false until the brick's peer has made its storage.
	Provisioned bool   `json:"provisioned"`
	RootDevice  string `json:"root-device"`
	VgName      string `json:"vg-name"`
	LvName      string `json:"lv-name"`
	// Claim is what the brick takes from RootDevice, overhead included, whether
	// it is provisioned or not.
	Claim uint64 `json:"claim"`
}

// BrickStatus is an element of the answer to GET /v1/volumes/{name}/bricks.
// What only the brick's peer knows is zero while that peer is offline.
type BrickStatus struct {
	Info      Brick  `json:"info"`
	Online    bool   `json:"online"`
	PID       int    `json:"pid"`
	Port      int    `json:"port"`
	FSType    string `json:"fs-type"`
	MountOpts string `json:"mount-opts"`
	Device    string `json:"device"`
	Size      Size   `json:"size"`
	// Restarts counts how often the brick's process had to be started again.
	Restarts int `json:"restarts"`
	// Error is why the brick is not in its recorded state now, or empty.
	Error string `json:"error"`
	// LastError is the latest failure. It stays after the brick has recovered.
	LastError string `json:"last-error"`
	// HealBacklog counts the entries on this brick that wait to be healed.
	HealBacklog int `json:"heal-backlog"`
}
