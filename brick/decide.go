package brick

import (
	"errors"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// step is one thing that a pass does to a brick. Each is safe to repeat.
type step int

const (
	stepRest step = iota
	stepStop
	stepMoveHost
	stepProvision
	stepMount
	stepGrow
	stepVerify
	stepStart
	stepScan
	stepRemove
	// stepForget drops a brick that no record names. It leaves any storage.
	stepForget
)

// situation is all that the next step depends on.
type situation struct {
	status.Record
	// hostMoved is set if the record names another host than this peer's.
	hostMoved bool
	// running is set if there is a process, and online if it also serves.
	running, online bool
	// verified is set if this very pass found the storage mounted and marked
	// as the volume's.
	verified bool
	// growFailed is set if this very pass failed to grow the brick, which can
	// serve at its old size all the same.
	growFailed bool
}

// next decides what to do to a brick. A brick stays mounted whatever its
// volume's state, so that its usage, its backlog and its loss can be seen.
func next(s situation) step {
	switch {
	case s.running && (!s.Wanted || !s.online):
		return stepStop
	case s.Dropped && !s.Scanned:
		return stepScan
	case s.Dropped:
		return stepRemove
	case !s.Live:
		return stepForget
	case s.hostMoved:
		return stepMoveHost
	case !s.Provisioned:
		return stepProvision
	case !s.verified:
		return stepMount
	case s.Growing && !s.growFailed:
		return stepGrow
	case s.NeedsVerify:
		return stepVerify
	case s.Wanted && !s.running:
		return stepStart
	}
	return stepRest
}

// faultKind returns "" for a failure that a new brick would not mend.
func faultKind(b state.Brick, at step, running bool, err error) wire.FaultKind {
	switch {
	case at != stepProvision && at != stepMount:
		return ""
	case errors.Is(err, status.ErrStorageLost) && b.Explicit:
		return wire.DeviceMissing // Its file system may only be unmounted.
	case errors.Is(err, status.ErrStorageLost):
		return wire.StorageGone
	case errors.Is(err, storage.ErrDeviceMissing), at == stepMount && !running:
		return wire.DeviceMissing
	case at == stepProvision:
		return wire.Unmade
	}
	return ""
}
