package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/proc"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// muxFlag marks a mux process, and keeps its bricks' log levels apart.
	muxFlag   = "--brick-mux"
	muxPrefix = "shared-"
	// filesPerBrick is the share of the limit on open files that a brick must
	// get. It holds 258 directories open, and the rest is for its clients.
	filesPerBrick = 1024
	// maxBricksEver bounds the bricks that one process takes in its life, since
	// GlusterFS does not give back all the memory of one that leaves.
	maxBricksEver = 256
	// keptLogs is how many logs of ended mux processes are kept.
	keptLogs = 8
)

// Mux runs bricks in processes that each serve several. It is safe for
// concurrent use.
type Mux struct {
	// PingTimeoutOf, unless nil, gives the ping timeout of a brick's volume. It must not wait.
	PingTimeoutOf func(brick uuid.UUID) int

	runner   *Runner
	ports    *brickport.Allocator
	announce func(process uuid.UUID)
	// watchers owns a goroutine for each process.
	watchers sync.WaitGroup

	// placing is held while a process is chosen for a brick, or started for it.
	placing sync.Mutex
	// mu guards processes, and what changes in them and in their attachments. The port
	// map waits for it, so it is never held while waiting for a disk.
	mu        sync.Mutex
	processes map[uuid.UUID]*muxProcess
}

// NewMux returns the keeper of the peer's mux processes, which takes their
// ports from ports and gives them back. announce must have a process fetch its
// volfiles again, and not wait. Call it once, and then its Adopt.
func NewMux(r *Runner, ports *brickport.Allocator, announce func(process uuid.UUID)) *Mux {
	return &Mux{runner: r, ports: ports, announce: announce, processes: map[uuid.UUID]*muxProcess{}}
}

// ParseMuxID reads the name that a process gives. A mux process goes by its id, and
// any other by its brick's path, which uuid.Parse alone may take for an id.
func ParseMuxID(name string) (id uuid.UUID, ok bool) {
	if id, err := uuid.Parse(name); err == nil && id.String() == name {
		return id, true
	}
	return uuid.Nil, false
}

// Attach has a mux process serve a brick whose root is prepared: one that
// suits the volume and has fewer than limit bricks, or else a new one. The brick
// serves when Attach returns with no error.
//
// An error that comes with a Brick means that the process may hold some of it,
// and the caller must Stop that. The caller must know that the brick has no
// process.
func (m *Mux) Attach(ctx context.Context, v state.Volume, b state.Brick, serializer bool, limit int) (*Brick, error) {
	text, err := volfile.Attached(v, b, serializer)
	if err != nil {
		return nil, err
	}
	root, err := filepath.EvalSymlinks(b.Path)
	if err != nil {
		return nil, err
	}
	e := entry{Brick: b.ID, Path: b.Path, Root: root, Shape: volfile.ShapeOf(v, b, serializer)}
	for {
		a, fresh, err := m.reserve(e, volfile.CommonOf(v, b), limit)
		if err != nil {
			return nil, err
		}
		// Another process is tried, unless a new one has just failed.
		err = a.attach(ctx, text)
		again := errors.Is(err, errClosed) || (errors.Is(err, errNotAsked) && !fresh)
		if !again || ctx.Err() != nil {
			return a.brick, err
		}
		if err := a.stop(ctx); err != nil {
			return a.brick, err
		}
	}
}

// reserve chooses a process for a brick, and reports whether it started one.
func (m *Mux) reserve(e entry, common volfile.Common, limit int) (a *attachment, fresh bool, err error) {
	m.placing.Lock()
	defer m.placing.Unlock()
	if a := m.reserveInFullest(e, common, limit); a != nil {
		return a, false, nil
	}
	m.pruneLogs()
	p, err := m.start(common)
	if err != nil {
		return nil, false, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.manage(p).addAttachment(e), true, nil
}

// reserveInFullest fills the fullest process first, so that the others can empty
// and end. It returns nil if none takes the brick.
func (m *Mux) reserveInFullest(e entry, common volfile.Common, limit int) *attachment {
	m.mu.Lock()
	defer m.mu.Unlock()
	var best *muxProcess
	for _, p := range m.processes {
		open := !p.closed && p.Err() == nil && len(p.usedPaths) < maxBricksEver && !p.usedPaths[e.Path]
		fits := open && p.common.Equal(common) && len(p.attachments) < min(limit, p.capacity())
		if fits && (best == nil || len(p.attachments) > len(best.attachments)) {
			best = p
		}
	}
	if best == nil {
		return nil
	}
	return best.addAttachment(e)
}

func (m *Mux) start(common volfile.Common) (*muxProcess, error) {
	list, err := newAttachLog(common)
	if err != nil {
		return nil, err
	}
	port, err := m.ports.Take()
	if err != nil {
		return nil, errors.Join(err, list.file.Close())
	}
	id := uuid.New()
	f := m.runner.muxFiles(id)
	f.inherited = list.file
	p, err := m.runner.startServer(f, id, id.String(), "*", port, muxFlag)
	if err != nil {
		m.ports.Free(port)
		return nil, errors.Join(err, list.file.Close())
	}
	return &muxProcess{Process: p, id: id, port: port, common: common, attachLog: list}, nil
}

// manage takes on a process, and clears up after it. mu must be held.
func (m *Mux) manage(p *muxProcess) *muxProcess {
	p.files, p.runDir = m.runner.muxFiles(p.id), m.runner.config.RunDir
	p.announce = func() { m.announce(p.id) }
	p.pingTimeoutOf = m.pingTimeoutOf
	p.mu = &m.mu
	p.attachments, p.usedPaths = map[uuid.UUID]*attachment{}, map[string]bool{}
	p.ready, p.controlLock = make(chan struct{}), make(chan struct{}, 1)
	p.signedIn = sync.OnceFunc(func() {
		p.hooks = install.ReleaseOf(p.pid).Major() != "10"
		close(p.ready)
	})
	m.processes[p.id] = p
	m.watchers.Go(func() {
		<-p.unwatched
		// Until its attachments are finished, a stop may still write to the attach log.
		defer p.attachLog.file.Close()
		if p.Err() == nil {
			return // released
		}
		// What cannot be removed is in nobody's way: the id is not used again.
		_, _ = p.files.Clear(), os.RemoveAll(p.volfileDir())
		m.ports.Free(p.port)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.processes, p.id)
		cause := p.Err()
		if p.killed != nil {
			// It may not have answered because it was crashing.
			cause = fmt.Errorf("%w; %w", p.killed, cause)
		}
		for _, a := range p.attachments {
			a.finish(cause)
		}
	})
	return p
}

func (m *Mux) pingTimeoutOf(brick uuid.UUID) (seconds int, known bool) {
	if m.PingTimeoutOf == nil {
		return 0, false
	}
	return m.PingTimeoutOf(brick), true
}

// pruneLogs removes the oldest logs of ended processes.
func (m *Mux) pruneLogs() {
	dir := filepath.Join(m.runner.config.LogDir, bricksDir)
	names, _ := filepath.Glob(filepath.Join(dir, muxPrefix+"*.log")) // at worst the logs stay
	written := map[string]time.Time{}
	for _, name := range names {
		if info, err := os.Stat(name); err == nil {
			written[name] = info.ModTime()
		}
	}
	m.mu.Lock()
	for id := range m.processes {
		delete(written, m.runner.muxFiles(id).Log)
	}
	m.mu.Unlock()
	oldestFirst := slices.SortedFunc(maps.Keys(written), func(a, b string) int { return written[a].Compare(written[b]) })
	for _, name := range oldestFirst[:max(0, len(oldestFirst)-keptLogs)] {
		_ = os.Remove(name)
	}
}

// Adopt finds the bricks of this peer's mux processes, by brick id, as
// Runner.Adopt finds the others. One that an earlier daemon left half attached
// or half detached is not Serving, and must be stopped. A process with no
// brick is ended.
func (m *Mux) Adopt() (map[uuid.UUID]*Brick, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	bricks := map[uuid.UUID]*Brick{}
	var errs []error
	scanErr := m.runner.scan(func(args proc.Args) (Files, bool) {
		id, isMux, ok := serverOf(args)
		return m.runner.muxFiles(id), ok && isMux
	}, func(p *Process, args proc.Args) {
		if err := m.adopt(p, args, bricks); err != nil {
			// To pass over a process that lives might give its bricks a second one.
			select {
			case <-p.Done():
			case <-time.After(stopGrace):
				errs = append(errs, fmt.Errorf("inspect process %d: %w", p.pid, err))
			}
			p.Release()
		}
	})
	return bricks, errors.Join(append(errs, scanErr)...)
}

func (m *Mux) adopt(running *Process, args proc.Args, bricks map[uuid.UUID]*Brick) error {
	open, err := descriptorsOf(running.pid)
	if err != nil {
		return err
	}
	list, err := openAttachLog(running.pid)
	if err != nil {
		return err
	}
	common, entries, err := list.read()
	if err != nil {
		return errors.Join(err, list.file.Close())
	}
	id, _, _ := serverOf(args)
	port, _ := strconv.Atoi(args.Value("--brick-port")) // it is as start wrote it
	m.ports.Hold(port)
	p := m.manage(&muxProcess{Process: running, id: id, port: port, common: common, attachLog: list, adopted: true})
	p.signedIn()
	for path, e := range entries {
		p.usedPaths[path] = true
		if e.Stage != gone {
			bricks[e.Brick] = p.addAttachment(e).brick
		}
	}
	moved := len(open.outside(p.roots())) > 0
	p.closed = true
	for _, a := range p.attachments {
		a.portGiven = time.Now() // at the latest, by the daemon before
		if p.hooks {
			// The first round comes as the process connects to this daemon.
			a.hook.rounds = unhookRounds
		}
		// A brick whose disk fails leaves by itself.
		if a.Stage != serving || (len(open.below(a.Root)) == 0 && !moved) {
			a.Stage = leaving
		} else {
			p.closed = false
		}
	}
	if len(p.attachments) == 0 {
		p.signal(unix.SIGKILL)
	}
	return nil
}

// SignIn notes a sign-in, and reports whether it was that of a mux process
// itself, not of a brick.
func (m *Mux) SignIn(path string) bool {
	id, _ := ParseMuxID(path) // no process has uuid.Nil
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.processes[id]
	if p != nil {
		p.signedIn()
	}
	return p != nil
}

// SignOut notes that a mux process is dropping a brick. It does so unasked
// if the brick's disk fails, and lives on.
func (m *Mux) SignOut(path string, port int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.processes {
		for _, a := range p.attachments {
			if p.port == port && a.Path == path && a.Stage != reserved {
				a.Stage = leaving
				a.evict()
			}
		}
	}
}

// CloseAdopted has the adopted processes take no more bricks, and lists the
// bricks that they have, so that the caller can move those to new processes.
func (m *Mux) CloseAdopted() []*Brick {
	m.mu.Lock()
	defer m.mu.Unlock()
	var bricks []*Brick
	for _, p := range m.processes {
		if p.adopted {
			p.closed = true
			for _, a := range p.attachments {
				bricks = append(bricks, a.brick)
			}
		}
	}
	return bricks
}

// Release leaves the processes running, and ends the use of m and its bricks.
func (m *Mux) Release() {
	m.mu.Lock()
	processes := slices.Collect(maps.Values(m.processes))
	m.mu.Unlock()
	for _, p := range processes {
		p.Release()
	}
	m.watchers.Wait()
}
