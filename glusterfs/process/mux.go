package process

import (
	"cmp"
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
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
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

	// placing is held while a brick is found an attachment, which may start a process.
	placing sync.Mutex
	// mu guards processes, and what changes in them and in their attachments. The port
	// map waits for it, so it is never held while waiting for a disk.
	mu        sync.Mutex
	processes map[uuid.UUID]*muxProcess
}

// muxProcess is a process that bricks are attached to. Its id stands where a
// brick's would on its command line, so it fetches volfile.BrickID(id).
type muxProcess struct {
	*Process
	mux       *Mux
	id        uuid.UUID
	port      int
	common    volfile.Common
	attachLog attachLog
	adopted   bool
	// ready is closed once the process answers requests.
	ready    chan struct{}
	signedIn func()
	// controlLock holds a token while the process is given a request.
	controlLock chan struct{}

	// attachments holds the bricks that it has, may have, or is about to be given.
	attachments map[uuid.UUID]*attachment
	// usedPaths holds every path that it was ever given. None is given twice: the
	// server remembers the volume id of a path for good, and a late sign-out
	// could not be told from a new one.
	usedPaths map[string]bool
	// hooks is set unless the process is known to be of a release that lets any
	// brick leave after a change of its volfile.
	hooks bool
	// closed is set once it takes no more bricks.
	closed bool
	// killed is why it was ended under its bricks, or nil.
	killed error
}

// Mux returns the keeper of the peer's mux processes, which takes their
// ports from ports and gives them back. announce must have a process fetch its
// volfiles again, and not wait. Call it once, and then its Adopt.
func (r *Runner) Mux(ports *brickport.Allocator, announce func(process uuid.UUID)) *Mux {
	return &Mux{runner: r, ports: ports, announce: announce, processes: map[uuid.UUID]*muxProcess{}}
}

func (r *Runner) muxFiles(id uuid.UUID) files { return r.filesNamed(muxPrefix + id.String()) }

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
		if again := errors.Is(err, errClosed) || (errors.Is(err, errNotAsked) && !fresh); !again || ctx.Err() != nil {
			return a.brick, err
		}
		if err := a.stop(ctx); err != nil {
			return a.brick, err
		}
	}
}

// reserve finds a brick an attachment, and reports whether it started a process for it.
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
		if open && p.common.Equal(common) && len(p.attachments) < min(limit, p.capacity()) && (best == nil || len(p.attachments) > len(best.attachments)) {
			best = p
		}
	}
	if best == nil {
		return nil
	}
	return best.addAttachment(e)
}

// capacity is how many bricks the process has descriptors for.
func (p *muxProcess) capacity() int {
	var files unix.Rlimit
	if unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, nil, &files) != nil {
		return 0
	}
	return int(min(files.Max/filesPerBrick, maxBricksEver))
}

// raiseFileLimit lets the process open as many files as it may be allowed.
// GlusterFS asks for two fixed numbers, and stays at 1024 if both are too high.
func (p *muxProcess) raiseFileLimit() error {
	var files unix.Rlimit
	err := unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, nil, &files)
	if err == nil && files.Cur < files.Max {
		err = unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: files.Max, Max: files.Max}, nil)
	}
	return os.NewSyscallError("prlimit", err)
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
	p.mux, p.attachments, p.usedPaths = m, map[uuid.UUID]*attachment{}, map[string]bool{}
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
		_, _ = m.runner.muxFiles(p.id).clear(), os.RemoveAll(p.volfileDir())
		m.ports.Free(p.port)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.processes, p.id)
		cause := p.Err()
		if p.killed != nil {
			// It may have taken no requests because it was crashing.
			cause = fmt.Errorf("%w; %w", p.killed, cause)
		}
		for _, a := range p.attachments {
			a.finish(cause)
		}
	})
	return p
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
		delete(written, m.runner.muxFiles(id).log)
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
	scanErr := m.runner.scan(func(args proc.Args) (files, bool) {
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
		if p.usedPaths[path] = true; e.Stage != gone {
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

// OwnVolfile returns the volfiles that no record decides: that of the mux
// process itself, and that of a brick whose clients it is to disconnect. For any other it
// returns "".
func (m *Mux) OwnVolfile(process, id uuid.UUID) (string, error) {
	// The process that asks may have only just been started.
	m.placing.Lock()
	defer m.placing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	switch p := m.processes[process]; {
	case p == nil:
		return "", rpc.ErrNotFound
	case id == process:
		return volfile.Anchor(id, p.settings())
	case p.attachments[id] != nil && p.attachments[id].disconnecting:
		a := p.attachments[id]
		a.disconnectSent = cmp.Or(a.disconnectSent, time.Now())
		return a.send(volfile.Parting(a.Shape, a.Path, p.settings()))
	}
	return "", nil
}

// Refresh returns the volfile for a brick of the mux process with an id. It
// returns rpc.ErrNotFound unless that process has the brick. If the process
// cannot honour the volume's options, the brick is asked to move.
func (m *Mux) Refresh(id uuid.UUID, v state.Volume, b state.Brick) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.processes[id]
	if p == nil || p.attachments[b.ID] == nil || p.attachments[b.ID].Stage == leaving {
		return "", rpc.ErrNotFound
	}
	a := p.attachments[b.ID]
	if !p.common.Honours(v) {
		a.evict()
	}
	return a.send(volfile.Refreshed(v, b, a.Shape.Serializer, p.settings()))
}

// settings is what the process's server is to run with now. mu must be held.
func (p *muxProcess) settings() volfile.Common { return p.common.Outlasting(p.pingTimeouts()) }

func (p *muxProcess) pingTimeouts() (seconds []int) {
	if of := p.mux.PingTimeoutOf; of != nil {
		for id := range p.attachments {
			seconds = append(seconds, of(id))
		}
	}
	return seconds
}

// HasOwnPingTimeout reports whether a brick of the mux process with an id has
// another ping timeout than the default. A new brick can then change what the
// process must run with, which it takes only from a volfile that it fetches.
func (m *Mux) HasOwnPingTimeout(id uuid.UUID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.processes[id]
	return p != nil && slices.ContainsFunc(p.pingTimeouts(), func(seconds int) bool { return seconds != volfile.DefaultPingTimeout })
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
