package brick

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// stableAfter is how long a process must last for its crash to count as a
// first failure again.
const stableAfter = 30 * time.Second

// status is what this peer knows of one brick, beyond its record.
type status struct {
	// process is nil while there is none.
	process *process.Brick
	// signedIn is set from sign-in or adoption until sign-out or a stop.
	signedIn bool
	// stopping is set if the end of the process was asked for.
	stopping bool
	// mounted is set if the storage was mounted and verified when last seen.
	mounted bool
	// serializer is as the brick was last started. It is set before there is a process, which
	// asks for its volfile at once.
	serializer bool
	// indexGap is set while the heal index may lack files, even if the brick could not note that.
	indexGap bool
	suspects suspects
	used     usedBytes
	// holds is nil unless a disperse brick lacks room for a heal's write. Only the index watch uses it.
	holds holdEnds
	// behindUntil is when the other bricks will count the last writes that a disperse
	// brick missed before it started.
	behindUntil time.Time
	// fault is why the brick is not in its recorded state, or nil.
	fault error
	// lastError outlasts fault.
	lastError string
	// failures counts the failed passes and crashes in a row.
	failures int
	// crashed is set from a crash or a failed start until the next start.
	crashed  bool
	restarts int
	// cause is the latest change that a request made. Its Request is cleared
	// once the brick is reconciled.
	cause store.Provenance
	// crashCount counts the crashes in a row, and is raised by a failure to attach.
	crashCount int
}

func (s status) online() bool { return s.signedIn && s.process != nil && s.process.Serving() }

// listener is a brick process as the port map knows it: by its path.
type listener struct {
	brick uuid.UUID
	port  int
	// signedIn receives a value at a sign-in.
	signedIn chan struct{}
}

// deviceFault is failing work on a brick that its device is to show.
type deviceFault struct {
	device uuid.UUID
	err    error
}

// table is the memory that passes, reports and the port map share. No method
// does I/O, so none waits for a disk.
type table struct {
	ports *brickport.Allocator

	mu        sync.Mutex
	bricks    map[uuid.UUID]status
	listeners map[string]listener
	// deviceFaults is keyed by brick.
	deviceFaults  map[uuid.UUID]deviceFault
	storageFaults map[uuid.UUID]storageFault
	// volumes holds, by volume id, the bricks with a live or a removal record.
	volumes map[uuid.UUID]map[uuid.UUID]struct{}
}

func newTable(ports brickport.Range) *table {
	return &table{
		ports: brickport.NewAllocator(ports), bricks: map[uuid.UUID]status{}, listeners: map[string]listener{},
		storageFaults: map[uuid.UUID]storageFault{},
		deviceFaults:  map[uuid.UUID]deviceFault{}, volumes: map[uuid.UUID]map[uuid.UUID]struct{}{},
	}
}

func (t *table) get(id uuid.UUID) status {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bricks[id]
}

func (t *table) update(id uuid.UUID, change func(*status)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.change(id, change)
}

func (t *table) change(id uuid.UUID, change func(*status)) {
	s := t.bricks[id]
	change(&s)
	t.bricks[id] = s
}

func (t *table) forget(id uuid.UUID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.bricks, id)
	delete(t.storageFaults, id)
	delete(t.deviceFaults, id)
}

// index notes whether a brick has a record of either kind.
func (t *table) index(b state.Brick, recorded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if recorded {
		if t.volumes[b.VolumeID] == nil {
			t.volumes[b.VolumeID] = map[uuid.UUID]struct{}{}
		}
		t.volumes[b.VolumeID][b.ID] = struct{}{}
	} else if delete(t.volumes[b.VolumeID], b.ID); len(t.volumes[b.VolumeID]) == 0 {
		delete(t.volumes, b.VolumeID)
	}
}

// recorded lists the indexed bricks of a volume, or of all for uuid.Nil.
func (t *table) recorded(volume uuid.UUID) []uuid.UUID {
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

func (t *table) processes() []*process.Brick {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*process.Brick
	for _, s := range t.bricks {
		if s.process != nil {
			found = append(found, s.process)
		}
	}
	return found
}

// running lists the bricks that have a process.
func (t *table) running() []uuid.UUID {
	var ids []uuid.UUID
	for _, p := range t.processes() {
		ids = append(ids, p.ID)
	}
	return ids
}

func (t *table) adopt(p *process.Brick) {
	if _, shared := p.MuxID(); !shared {
		t.ports.Hold(p.Port)
	} else if !p.Serving() {
		defer t.withdraw(p)
	}
	t.registerPort(p)
	t.update(p.ID, func(s *status) { s.mounted, s.serializer = true, p.Serializer })
}

// registerPort puts a brick in the port map that serves without having signed in.
func (t *table) registerPort(p *process.Brick) {
	t.expect(p.ID, p.Path, p.Port)
	t.update(p.ID, func(s *status) { s.process, s.signedIn = p, true })
}

// withdraw takes a brick out of the port map. Its next pass stops it, and starts
// it again if it is wanted.
func (t *table) withdraw(p *process.Brick) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bricks[p.ID].process == p {
		t.change(p.ID, func(s *status) { s.stopping, s.signedIn = true, false })
	}
}

// expect readies the port map for a process that is about to sign in.
func (t *table) expect(id uuid.UUID, path string, port int) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listeners[path] = listener{brick: id, port: port, signedIn: make(chan struct{}, 1)}
	return t.listeners[path].signedIn
}

// abandon undoes expect, and frees the port.
func (t *table) abandon(path string, port int) {
	t.mu.Lock()
	delete(t.listeners, path)
	t.mu.Unlock()
	t.ports.Free(port)
}

// sign notes a sign-in or a sign-out, and reports whether it was expected.
func (t *table) sign(path string, port int, in bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, ok := t.listeners[path]
	if !ok || l.port != port {
		return false
	}
	t.change(l.brick, func(s *status) { s.signedIn = in && !s.stopping })
	if in {
		wake.Nudge(l.signedIn)
	}
	return true
}

// port gives a client the port of the brick with that path, if it is online.
// serving finds the brick that is online under a path.
func (t *table) serving(path string) (uuid.UUID, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, ok := t.listeners[path]
	return l.brick, ok && t.bricks[l.brick].online()
}

func (t *table) port(path string) (int, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, ok := t.listeners[path]
	if s := t.bricks[l.brick]; ok && s.online() {
		return s.process.PortForClient(), true
	}
	return 0, false
}

// ended notes that a process is gone. Of all calls for one process, the first
// reports whether it crashed, with the pause before its next start.
func (t *table) ended(p *process.Brick) (pause time.Duration, crashed bool) {
	t.mu.Lock()
	s := t.bricks[p.ID]
	if s.process != p {
		t.mu.Unlock()
		return 0, false
	}
	if crashed = !s.stopping; crashed {
		if time.Since(p.Started()) > stableAfter {
			s.failures, s.crashCount = 0, 0
		}
		s.crashed = true
		s.crashCount++
		pause = s.fail(p.Err())
	}
	s.process, s.signedIn, s.stopping = nil, false, false
	t.bricks[p.ID] = s
	delete(t.listeners, p.Path)
	t.mu.Unlock()
	if _, shared := p.MuxID(); !shared {
		t.ports.Free(p.Port)
	}
	return pause, crashed
}

func (s *status) fail(err error) (pause time.Duration) {
	s.fault, s.lastError = err, err.Error()
	s.failures++
	return backoff(s.failures)
}

// failed notes a failed pass, which device is to show unless it is uuid.Nil.
// news is set if the fault differs from the one before.
func (t *table) failed(id, device uuid.UUID, err error) (pause time.Duration, news bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.change(id, func(s *status) {
		news = s.fault == nil || s.fault.Error() != err.Error()
		pause = s.fail(err)
	})
	delete(t.deviceFaults, id)
	if device != uuid.Nil {
		t.deviceFaults[id] = deviceFault{device: device, err: err}
	}
	return pause, news
}

// reconciled notes a pass that left nothing to do.
func (t *table) reconciled(id uuid.UUID, wanted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.deviceFaults, id)
	t.change(id, func(s *status) {
		s.cause.Request = ""
		switch {
		case !wanted:
			s.fault, s.failures, s.crashCount, s.crashed = nil, 0, 0, false
		case s.process != nil: // Otherwise it has crashed since the pass looked.
			s.fault = nil
		}
	})
}

// deviceErrors picks one cause for each device, the same one each time.
func (t *table) deviceErrors() map[uuid.UUID]string {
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

// outOfSpace gives the device of each brick that found no room on it.
func (t *table) outOfSpace() map[uuid.UUID]uuid.UUID {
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
