package api

// VolumeExpandRequest is the body of POST /v1/volumes/{name}/expand. It asks for
// one of three things: larger bricks (Size or Capacity), more subvolumes
// (a higher Distribute, or Bricks), or more copies (a higher Replica).
type VolumeExpandRequest struct {
	// Size is the increase. Each request that carries it adds to the volume.
	Size uint64 `json:"size,omitempty"`
	// Capacity is the new total, in place of Size. It is safe to repeat.
	Capacity uint64 `json:"capacity,omitempty"`
	// Distribute is the new number of subvolumes. Zero means the present one.
	// New subvolumes share the increase or, with none, are as large as the last.
	Distribute int `json:"distribute,omitempty"`
	// Replica is the new number of copies.
	Replica int `json:"replica,omitempty"`

	// Bricks make whole subvolumes, in order. The last of each is its arbiter,
	// if the volume has arbiters.
	Bricks []BrickRequest `json:"bricks,omitempty"`
	// Force and Flags are as in a create.
	Force bool            `json:"force,omitempty"`
	Flags map[string]bool `json:"flags,omitempty"`

	// AllowDegraded says whether work may be deferred to offline peers. Nil
	// leaves it to the pool's default.
	AllowDegraded *bool `json:"allow-degraded,omitempty"`
	// These narrow the places for new bricks, as in a create.
	Provisioner  string   `json:"provisioner,omitempty"`
	LimitPeers   []string `json:"limit-peers,omitempty"`
	ExcludePeers []string `json:"exclude-peers,omitempty"`
	LimitZones   []string `json:"limit-zones,omitempty"`
	ExcludeZones []string `json:"exclude-zones,omitempty"`
}
