package status

import (
	"errors"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// storageFault is a fault that leaves a brick without storage, and when it began.
type storageFault struct {
	kind  wire.FaultKind
	since time.Time
}

// NoteStorageFault notes how a pass left a brick's storage. An empty kind clears that.
func (t *Table) NoteStorageFault(id uuid.UUID, kind wire.FaultKind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if kind == "" {
		delete(t.storageFaults, id)
	} else if t.storageFaults[id].kind != kind {
		t.storageFaults[id] = storageFault{kind: kind, since: time.Now()}
	}
}

// Faults has the bricks that are without storage.
func (t *Table) Faults() map[uuid.UUID]wire.Fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	faults := make(map[uuid.UUID]wire.Fault, len(t.storageFaults))
	for id, l := range t.storageFaults {
		faults[id] = wire.Fault{Kind: l.kind, For: time.Since(l.since)}
	}
	return faults
}

// ErrStorageLost is the class of a provisioned brick's missing storage.
var ErrStorageLost = errors.New("the brick's storage is lost")

// deviceFault is failing work on a brick that its device is to show.
type deviceFault struct {
	device uuid.UUID
	err    error
}

func (s *Brick) fail(err error) (pause time.Duration) {
	s.Fault, s.LastError = err, err.Error()
	s.failures++
	return controller.DefaultBackoff().After(s.failures)
}

// Failed notes a failed pass, which device is to show unless it is uuid.Nil.
// isNew is set if the fault differs from the one before.
func (t *Table) Failed(id, device uuid.UUID, err error) (pause time.Duration, isNew bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.change(id, func(s *Brick) {
		isNew = s.Fault == nil || s.Fault.Error() != err.Error()
		pause = s.fail(err)
	})
	delete(t.deviceFaults, id)
	if device != uuid.Nil {
		t.deviceFaults[id] = deviceFault{device: device, err: err}
	}
	return pause, isNew
}

// Reconciled notes a pass that left nothing to do.
func (t *Table) Reconciled(id uuid.UUID, wanted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.deviceFaults, id)
	t.change(id, func(s *Brick) {
		s.Cause.Request = ""
		switch {
		case !wanted:
			s.Fault, s.failures, s.CrashCount, s.Crashed = nil, 0, 0, false
		case s.Process != nil: // Otherwise it has crashed since the pass looked.
			s.Fault = nil
		}
	})
}

// DeviceErrors picks one cause for each device, the same one each time.
func (t *Table) DeviceErrors() map[uuid.UUID]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	causes := map[uuid.UUID]string{}
	for _, f := range t.deviceFaults {
		if cause, ok := causes[f.device]; !ok || f.err.Error() < cause {
			causes[f.device] = f.err.Error()
		}
	}
	return causes
}

// OutOfSpace gives the device of each brick that found no room on it.
func (t *Table) OutOfSpace() map[uuid.UUID]uuid.UUID {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := map[uuid.UUID]uuid.UUID{}
	for id, f := range t.deviceFaults {
		if errors.Is(f.err, storage.ErrNoRoom) {
			found[id] = f.device
		}
	}
	return found
}

// DiskError returns an I/O error with which work on the device is failing. Its
// label can still be read, from the kernel's cache.
func (t *Table) DiskError(device uuid.UUID) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.deviceFaults {
		if f.device == device && errors.Is(f.err, unix.EIO) {
			return f.err
		}
	}
	return nil
}
