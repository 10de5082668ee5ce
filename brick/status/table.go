// Package status has what is wanted of each of this peer's bricks, and what is seen of
// it. The other parts of brick share it.
package status

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// StableAfter is how long a process must last for its crash to count as a
// first failure again.
const StableAfter = 30 * time.Second

// Brick is what this peer knows of one brick, beyond its record.
type Brick struct {
	// Process is nil while there is none.
	Process *process.Brick
	// SignedIn is set from sign-in or adoption until sign-out or a stop.
	SignedIn bool
	// Stopping is set if the end of the process was asked for.
	Stopping bool
	// Mounted is set if the storage was mounted and verified when last seen.
	Mounted bool
	// Serializer is as the brick was last started. It is set before there is a process, which
	// asks for its volfile at once.
	Serializer bool
	// Fault is why the brick is not in its recorded state, or nil.
	Fault error
	// LastError outlasts Fault.
	LastError string
	// failures counts the failed passes and crashes in a row.
	failures int
	// Crashed is set from a crash or a failed start until the next start.
	Crashed  bool
	Restarts int
	// Cause is the latest change that a request made. Its Request is cleared
	// once the brick is reconciled.
	Cause store.Provenance
	// CrashCount counts the crashes in a row, and is raised by a failure to attach.
	CrashCount int
}

// Online reports whether the brick serves clients.
func (s Brick) Online() bool { return s.SignedIn && s.Process != nil && s.Process.Serving() }

// Table is the memory that passes, reports and the port map share. No method
// does I/O, so none waits for a disk.
type Table struct {
	Ports *brickport.Allocator

	mu        sync.Mutex
	bricks    map[uuid.UUID]Brick
	listeners map[string]listener
	// deviceFaults is keyed by brick.
	deviceFaults  map[uuid.UUID]deviceFault
	storageFaults map[uuid.UUID]storageFault
	// volumes holds, by volume id, the bricks with a live or a removal record.
	volumes map[uuid.UUID]map[uuid.UUID]struct{}
	// notes has the function by which each Notes drops a brick.
	notes []func(uuid.UUID)
}

// NewTable returns an empty table, whose bricks get their ports from a range.
func NewTable(ports brickport.Range) *Table {
	return &Table{
		Ports:         brickport.NewAllocator(ports),
		bricks:        map[uuid.UUID]Brick{},
		listeners:     map[string]listener{},
		storageFaults: map[uuid.UUID]storageFault{},
		deviceFaults:  map[uuid.UUID]deviceFault{},
		volumes:       map[uuid.UUID]map[uuid.UUID]struct{}{},
	}
}

// Get returns what is known of a brick, which is zero if nothing is.
func (t *Table) Get(id uuid.UUID) Brick {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bricks[id]
}

// Update changes what is known of a brick, under the table's lock.
func (t *Table) Update(id uuid.UUID, change func(*Brick)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.change(id, change)
}

func (t *Table) change(id uuid.UUID, change func(*Brick)) {
	s := t.bricks[id]
	change(&s)
	t.bricks[id] = s
}

// Forget drops all that is known of a brick, in the table and in its Notes.
func (t *Table) Forget(id uuid.UUID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.bricks, id)
	delete(t.storageFaults, id)
	delete(t.deviceFaults, id)
	for _, drop := range t.notes {
		drop(id)
	}
}

// Index notes whether a brick has a record of either kind.
func (t *Table) Index(b state.Brick, recorded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if recorded {
		if t.volumes[b.VolumeID] == nil {
			t.volumes[b.VolumeID] = map[uuid.UUID]struct{}{}
		}
		t.volumes[b.VolumeID][b.ID] = struct{}{}
		return
	}
	delete(t.volumes[b.VolumeID], b.ID)
	if len(t.volumes[b.VolumeID]) == 0 {
		delete(t.volumes, b.VolumeID)
	}
}

// Recorded lists the indexed bricks of a volume, or of all for uuid.Nil.
func (t *Table) Recorded(volume uuid.UUID) []uuid.UUID {
	t.mu.Lock()
	defer t.mu.Unlock()
	if volume != uuid.Nil {
		return slices.Collect(maps.Keys(t.volumes[volume]))
	}
	var ids []uuid.UUID
	for _, bricks := range t.volumes {
		ids = slices.AppendSeq(ids, maps.Keys(bricks))
	}
	return ids
}

// Processes lists the bricks' processes.
func (t *Table) Processes() []*process.Brick {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*process.Brick
	for _, s := range t.bricks {
		if s.Process != nil {
			found = append(found, s.Process)
		}
	}
	return found
}

// Running lists the bricks that have a process.
func (t *Table) Running() []uuid.UUID {
	var ids []uuid.UUID
	for _, p := range t.Processes() {
		ids = append(ids, p.ID)
	}
	return ids
}

// ReconnectTime is how long a brick must have run for its clients to be back.
// They try every three seconds.
const ReconnectTime = 5 * time.Second
