package api

// HealthStatus sums up how a volume fares.
type HealthStatus string

// Health statuses, from best to worst.
const (
	// HealthHealthy means that no brick is missing and nothing waits to be healed.
	HealthHealthy HealthStatus = "Healthy"
	// HealthHealing means that every brick is online but some are catching up.
	HealthHealing HealthStatus = "Healing"
	// HealthDegraded means that there are fewer working copies than were asked for.
	HealthDegraded HealthStatus = "Degraded"
	// HealthUnavailable means that a subvolume has too few bricks to serve.
	HealthUnavailable HealthStatus = "Unavailable"
)

// HealthCode is the kind of a HealthReason. Callers must accept codes that they
// do not know.
type HealthCode string

// Health reason codes.
const (
	// ReasonBrickDeferred is a brick whose storage is claimed but not yet made.
	ReasonBrickDeferred HealthCode = "BrickDeferred"
	// ReasonPeerOffline is a brick whose peer does not answer.
	ReasonPeerOffline HealthCode = "PeerOffline"
	// ReasonBrickOffline is a brick that does not run although its peer does.
	ReasonBrickOffline HealthCode = "BrickOffline"
	// ReasonStorageLost is a provisioned brick whose storage is missing.
	ReasonStorageLost HealthCode = "StorageLost"
	// ReasonHealPending is data that has yet to reach every brick.
	ReasonHealPending HealthCode = "HealPending"
	// ReasonBrickRejoining is a brick that started moments ago, and that
	// mounts may not have found yet.
	ReasonBrickRejoining HealthCode = "BrickRejoining"
	// ReasonBrickFull is a brick that ran out of room, and may not have listed
	// all that the others lack.
	ReasonBrickFull HealthCode = "BrickFull"
	// ReasonGrowthPending is a brick that has yet to reach the size it has claimed.
	ReasonGrowthPending HealthCode = "GrowthPending"
	// ReasonLayoutPending is directories whose new files cannot yet go to added subvolumes.
	ReasonLayoutPending HealthCode = "LayoutPending"
	// ReasonSplitBrain is files whose copies differ, with none known to be good.
	ReasonSplitBrain HealthCode = "SplitBrain"
	// ReasonUnhealable is dispersed files with too few fragments that agree.
	ReasonUnhealable HealthCode = "Unhealable"
	// ReasonQuorumLost is a subvolume with too few bricks online.
	ReasonQuorumLost HealthCode = "QuorumLost"
)

// Health is a volume's status and what keeps it from being better.
type Health struct {
	Status  HealthStatus   `json:"status"`
	Reasons []HealthReason `json:"reasons"`
	// FaultTolerance is how many more bricks the worst subvolume can lose and
	// still serve.
	FaultTolerance int `json:"fault-tolerance"`
	// Redundancy is how many more working bricks the worst subvolume can lose
	// for good and still hold its data, files that wait to be healed aside.
	Redundancy int `json:"redundancy"`
}

// HealthReason is one thing that is wrong with a volume.
type HealthReason struct {
	Code    HealthCode `json:"code"`
	Message string     `json:"message"`
}
