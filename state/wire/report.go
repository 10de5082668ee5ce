package wire

import (
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Query asks a peer for a Report.
type Query struct {
	// Revision is the store revision that the peer must have seen first, or
	// 0 to have it answer from what it knows.
	Revision int64 `json:"revision,omitempty"`
	// VolumeID keeps the query to one volume's bricks; uuid.Nil means all.
	VolumeID uuid.UUID `json:"volume-id"`
	// VolumeIDs, unless empty, takes its place in a query that does not converge.
	VolumeIDs []uuid.UUID `json:"volume-ids,omitempty"`
	// Converge has the peer first bring those bricks, and the volume's
	// removals, to their recorded state, without waiting out any back-off.
	Converge bool `json:"converge,omitempty"`
	// Usage asks for each brick's file system figures.
	Usage bool `json:"usage,omitempty"`
	// Held, with Usage, asks what each explicit brick takes of its file system.
	Held bool `json:"held,omitempty"`
	// Blame asks which slots each brick's heal backlog blames. It reads the
	// whole backlog.
	Blame bool `json:"blame,omitempty"`
	// Flush has the peer first put all that those bricks hold on disk.
	Flush bool `json:"flush,omitempty"`
	// Locks asks for the locks that applications hold on each running brick.
	Locks bool `json:"locks,omitempty"`
	// PortMap says that a client is about to connect to those bricks. A daemon
	// that answers serves their ports for a moment more, even if it is told to stop.
	PortMap bool `json:"port-map,omitempty"`
	// DevicesOnly leaves the bricks out.
	DevicesOnly bool `json:"devices-only,omitempty"`
	// Running asks which of the peer's bricks have a process.
	Running bool  `json:"running,omitempty"`
	Probe   Probe `json:"probe,omitzero"`
	// Directories asks each peer what its paths hold of earlier volumes.
	Directories map[uuid.UUID][]string `json:"directories,omitempty"`
	// Successors asks whether these bricks, which have no records yet, could
	// take their directories.
	Successors []state.Brick `json:"successors,omitempty"`
}

// Report is what a peer sees of its bricks and devices. It is never stored.
type Report struct {
	// Boot is new after each start of the peer's host, and after glusterd2 stop-bricks.
	Boot   uuid.UUID                 `json:"boot,omitzero"`
	Bricks map[uuid.UUID]BrickReport `json:"bricks"`
	// DeviceErrors holds, for each device that has one, the cause of a
	// provisioning or removal that is failing now.
	DeviceErrors map[uuid.UUID]string `json:"device-errors,omitempty"`
	// FailedDevices holds the cause for each device on which no brick can be made.
	FailedDevices map[uuid.UUID]string `json:"failed-devices,omitempty"`
	// OldBricks has an entry for each directory that was asked about.
	OldBricks map[string]OldBrick `json:"remains,omitempty"`
	// Refusals has an entry for each of the peer's Successors: why its
	// directory is refused, or "".
	Refusals map[uuid.UUID]string `json:"refusals,omitempty"`
	// Faults holds each of the peer's bricks that lacks its storage.
	Faults map[uuid.UUID]Fault `json:"faults,omitempty"`
	// Running covers all volumes, and bricks that have no record.
	Running []uuid.UUID `json:"running,omitempty"`
}

// BrickReport is what a peer sees of one of its bricks.
type BrickReport struct {
	// Provisioned is what the brick's record says after the peer's work.
	Provisioned bool `json:"provisioned"`
	// Online is set while the brick's process runs and has signed in.
	Online bool `json:"online"`
	PID    int  `json:"pid,omitempty"`
	Port   int  `json:"port,omitempty"`
	// Uptime is how long that process has run.
	Uptime time.Duration `json:"uptime,omitempty"`
	// Restarts counts the starts that followed a crash or a failed start.
	Restarts int `json:"restarts,omitempty"`
	// Error is why the brick is not in its recorded state, or empty.
	Error string `json:"error,omitempty"`
	// LastError is the latest failure or crash, kept after recovery.
	LastError string `json:"last-error,omitempty"`
	// Refused is set while an explicit brick's directory fails its checks.
	Refused bool `json:"refused,omitempty"`
	// StorageLost is set when a provisioned brick's storage is gone.
	StorageLost bool `json:"storage-lost,omitempty"`

	// HealBacklog counts the entries that this brick knows to need healing.
	// A comparison of names that must follow a heal counts as one.
	// Counting stops at a bound, so a large number is a lower limit.
	HealBacklog int `json:"heal-backlog,omitempty"`
	// Stalled is how long heals have left that backlog no smaller.
	Stalled time.Duration `json:"stalled,omitempty"`
	// Leftovers is set while the brick still holds names that a heal or a rename has removed.
	// It lacks nothing for that, but counts too many links for some files.
	Leftovers bool `json:"leftovers,omitempty"`
	// Uncompared is why the last comparison of a dispersed subvolume's names was
	// in vain, if this brick made it.
	Uncompared string `json:"uncompared,omitempty"`
	// HealHold is why a heal of all a dispersed subvolume's names would destroy a file.
	HealHold string `json:"heal-hold,omitempty"`
	// BacklogUnread is set if reading failed. HealBacklog is then 1, and
	// Blames says nothing.
	BacklogUnread bool `json:"backlog-unread,omitempty"`
	// IndexGap is set from when the brick runs out of room until its heal index is
	// known to be whole. HealBacklog is then 1 at least, and Blames has every other slot.
	IndexGap bool `json:"index-gap,omitempty"`
	// Blames names the slots that lack some of those entries.
	Blames []string `json:"blames,omitempty"`
	// Marks is a bounded sample of the entries that blame a slot.
	Marks []Marks `json:"marks,omitempty"`
	// Unhealable is the part of a disperse brick's backlog that will stay.
	Unhealable Unhealable `json:"unhealable,omitzero"`
	// Changing is the path of a directory of that backlog that is still being
	// changed, which can keep its heal from ending.
	Changing []byte `json:"changing,omitempty"`

	// Locks is nil unless they were asked for of a daemon that can list them.
	Locks *Locks `json:"locks,omitempty"`

	// Held is what a copy of an explicit brick would take, or 0 if that is not known.
	Held uint64 `json:"held,omitempty"`

	Usage    Usage    `json:"usage,omitzero"`
	Findings Findings `json:"findings,omitzero"`
}

// Usage describes a brick's mounted file system.
type Usage struct {
	Device    string `json:"device"`
	MountOpts string `json:"mount-opts"`
	Capacity  uint64 `json:"capacity"`
	Used      uint64 `json:"used"`
	Free      uint64 `json:"free"`

	Inodes     uint64 `json:"inodes"`
	InodesUsed uint64 `json:"inodes-used"`
}

// FaultKind is a way in which a brick on a working peer has no storage.
type FaultKind string

// The kinds of fault.
const (
	// StorageGone is a provisioned brick that is not on its device.
	StorageGone FaultKind = "storage-gone"
	// DeviceMissing is a brick whose device is not there, or that cannot be
	// mounted. It may come back.
	DeviceMissing FaultKind = "device-missing"
	// Unmade is a brick whose provisioning fails for another cause.
	Unmade FaultKind = "unmade"
)

// Fault is a brick's lack of storage, and how long its peer has seen that.
type Fault struct {
	Kind FaultKind     `json:"kind"`
	For  time.Duration `json:"for"`
}
