package brick

import (
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// storageFault is a fault that leaves a brick without storage, and when it began.
type storageFault struct {
	kind  wire.FaultKind
	since time.Time
}

// faultKind returns "" for a failure that a new brick would not mend.
func faultKind(b state.Brick, at step, running bool, err error) wire.FaultKind {
	switch {
	case at != stepProvision && at != stepMount:
		return ""
	case errors.Is(err, errStorageLost) && b.Explicit:
		return wire.DeviceMissing // Its file system may only be unmounted.
	case errors.Is(err, errStorageLost):
		return wire.StorageGone
	case errors.Is(err, storage.ErrDeviceMissing), at == stepMount && !running:
		return wire.DeviceMissing
	case at == stepProvision:
		return wire.Unmade
	}
	return ""
}

// noteStorageFault notes how a pass left a brick's storage. An empty kind clears that.
func (t *table) noteStorageFault(id uuid.UUID, kind wire.FaultKind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if kind == "" {
		delete(t.storageFaults, id)
	} else if t.storageFaults[id].kind != kind {
		t.storageFaults[id] = storageFault{kind: kind, since: time.Now()}
	}
}

func (t *table) faults() map[uuid.UUID]wire.Fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	faults := make(map[uuid.UUID]wire.Fault, len(t.storageFaults))
	for id, l := range t.storageFaults {
		faults[id] = wire.Fault{Kind: l.kind, For: time.Since(l.since)}
	}
	return faults
}
