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

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// sharedFlag marks a shared process, and keeps its bricks' log levels apart.
	sharedFlag   = "--brick-mux"
	sharedPrefix = "shared-"
	// filesPerBrick is the share of the limit on open files that a brick must
	// get. It holds 258 directories open, and the rest is for its clients.
	filesPerBrick = 1024
	// maxVisitors bounds the bricks that one process takes in its life, since
	// GlusterFS does not give back all the memory of one that leaves.
	maxVisitors = 256
	// keptLogs is how many logs of ended shared processes are kept.
	keptLogs = 8
)

// Sharing runs bricks in processes that each serve several. It is safe for
// concurrent use.
type Sharing struct {
	// PingTimeoutOf, unless nil, gives the ping timeout of a brick's volume. It must not wait.
	PingTimeoutOf func(brick uuid.UUID) int

	runner   *Runner
	ports    *Ports
	announce func(process uuid.UUID)
	// watchers owns a goroutine for each process.
	watchers sync.WaitGroup

	// placing is held while a brick is found a seat, which may start a process.
	placing sync.Mutex
	// mu guards processes, and what changes in them and in their seats. The port
	// map waits for it, so it is never held while waiting for a disk.
	mu        sync.Mutex
	processes map[uuid.UUID]*shared
}

// shared is a process that bricks are attached to. Its id stands where a
// brick's would on its command line, so it fetches volfile.BrickID(id).
type shared struct {
	*Process
	sharing *Sharing
	id      uuid.UUID
	port    int
	common  volfile.Common
	roster  roster
	adopted bool
	// ready is closed once the process takes orders.
	ready    chan struct{}
	signedIn func()
	// turn holds a token while the process is given an order.
	turn chan struct{}

	// seats holds the bricks that it has, may have, or is about to be given.
	seats map[uuid.UUID]*seat
	// visited holds every path that it was ever given. None is given twice: the
	// server remembers the volume id of a path for good, and a late sign-out
	// could not be told from a new one.
	visited map[string]bool
	// hooks is set unless the process is known to be of a release that lets any
	// brick leave after a change of its volfile.
	hooks bool
	// closed is set once it takes no more bricks.
	closed bool
	// killed is why it was ended under its bricks, or nil.
	killed error
}

// Sharing returns the keeper of the peer's shared processes, which takes their
// ports from ports and gives them back. announce must have a process fetch its
// volfiles again, and not wait. Call it once, and then its Adopt.
func (r *Runner) Sharing(ports *Ports, announce func(process uuid.UUID)) *Sharing {
	return &Sharing{runner: r, ports: ports, announce: announce, processes: map[uuid.UUID]*shared{}}
}

func (r *Runner) sharedFiles(id uuid.UUID) files { return r.filesNamed(sharedPrefix + id.String()) }

// SharedID reads the name that a process gives. A shared one goes by its id, and
// any other by its brick's path, which uuid.Parse alone may take for an id.
func SharedID(name string) (id uuid.UUID, ok bool) {
	if id, err := uuid.Parse(name); err == nil && id.String() == name {
		return id, true
	}
	return uuid.Nil, false
}

// Attach has a shared process serve a brick whose root is prepared: one that
// suits the volume and has fewer than limit bricks, or else a new one. The brick
// serves when Attach returns with no error.
//
// An error that comes with a Brick means that the process may hold some of it,
// and the caller must Stop that. The caller must know that the brick has no
// process.
func (s *Sharing) Attach(ctx context.Context, v state.Volume, b state.Brick, serializer bool, limit int) (*Brick, error) {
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
		st, fresh, err := s.reserve(e, volfile.CommonOf(v, b), limit)
		if err != nil {
			return nil, err
		}
		// Another process is tried, unless a new one has just failed.
		err = st.join(ctx, text)
		if again := errors.Is(err, errClosed) || (errors.Is(err, errNotAsked) && !fresh); !again || ctx.Err() != nil {
			return st.brick, err
		}
		if err := st.stop(ctx); err != nil {
			return st.brick, err
		}
	}
}

// reserve finds a brick a seat, and reports whether it started a process for it.
func (s *Sharing) reserve(e entry, common volfile.Common, limit int) (st *seat, fresh bool, err error) {
	s.placing.Lock()
	defer s.placing.Unlock()
	if st := s.seatInFullest(e, common, limit); st != nil {
		return st, false, nil
	}
	s.pruneLogs()
	p, err := s.start(common)
	if err != nil {
		return nil, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keep(p).seat(e), true, nil
}

// seatInFullest fills the fullest process first, so that the others can empty
// and end. It returns nil if none takes the brick.
func (s *Sharing) seatInFullest(e entry, common volfile.Common, limit int) *seat {
	s.mu.Lock()
	defer s.mu.Unlock()
	var best *shared
	for _, p := range s.processes {
		open := !p.closed && p.Err() == nil && len(p.visited) < maxVisitors && !p.visited[e.Path]
		if open && p.common.Equal(common) && len(p.seats) < min(limit, p.room()) && (best == nil || len(p.seats) > len(best.seats)) {
			best = p
		}
	}
	if best == nil {
		return nil
	}
	return best.seat(e)
}

// room is how many bricks the process has descriptors for.
func (p *shared) room() int {
	var files unix.Rlimit
	if unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, nil, &files) != nil {
		return 0
	}
	return int(min(files.Max/filesPerBrick, maxVisitors))
}

// raiseFileLimit lets the process open as many files as it may be allowed.
// GlusterFS asks for two fixed numbers, and stays at 1024 if both are too high.
func (p *shared) raiseFileLimit() error {
	var files unix.Rlimit
	err := unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, nil, &files)
	if err == nil && files.Cur < files.Max {
		err = unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: files.Max, Max: files.Max}, nil)
	}
	return os.NewSyscallError("prlimit", err)
}

func (s *Sharing) start(common volfile.Common) (*shared, error) {
	list, err := newRoster(common)
	if err != nil {
		return nil, err
	}
	port, err := s.ports.Take()
	if err != nil {
		return nil, errors.Join(err, list.file.Close())
	}
	id := uuid.New()
	f := s.runner.sharedFiles(id)
	f.inherited = list.file
	p, err := s.runner.startServer(f, id, id.String(), "*", port, sharedFlag)
	if err != nil {
		s.ports.Free(port)
		return nil, errors.Join(err, list.file.Close())
	}
	return &shared{Process: p, id: id, port: port, common: common, roster: list}, nil
}

// keep takes on a process, and clears up after it. mu must be held.
func (s *Sharing) keep(p *shared) *shared {
	p.sharing, p.seats, p.visited = s, map[uuid.UUID]*seat{}, map[string]bool{}
	p.ready, p.turn = make(chan struct{}), make(chan struct{}, 1)
	p.signedIn = sync.OnceFunc(func() {
		p.hooks = releaseOf(p.pid).major() != "10"
		close(p.ready)
	})
	s.processes[p.id] = p
	s.watchers.Go(func() {
		<-p.unwatched
		// Until its seats are vacated, a stop may still write to the roster.
		defer p.roster.file.Close()
		if p.Err() == nil {
			return // released
		}
		// What cannot be removed is in nobody's way: the id is not used again.
		_, _ = s.runner.sharedFiles(p.id).clear(), os.RemoveAll(p.orderDir())
		s.ports.Free(p.port)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.processes, p.id)
		cause := p.Err()
		if p.killed != nil {
			// It may have taken no orders because it was crashing.
			cause = fmt.Errorf("%w; %w", p.killed, cause)
		}
		for _, st := range p.seats {
			st.vacate(cause)
		}
	})
	return p
}

// pruneLogs removes the oldest logs of ended processes.
func (s *Sharing) pruneLogs() {
	dir := filepath.Join(s.runner.config.LogDir, bricksDir)
	names, _ := filepath.Glob(filepath.Join(dir, sharedPrefix+"*.log")) // at worst the logs stay
	written := map[string]time.Time{}
	for _, name := range names {
		if info, err := os.Stat(name); err == nil {
			written[name] = info.ModTime()
		}
	}
	s.mu.Lock()
	for id := range s.processes {
		delete(written, s.runner.sharedFiles(id).log)
	}
	s.mu.Unlock()
	oldestFirst := slices.SortedFunc(maps.Keys(written), func(a, b string) int { return written[a].Compare(written[b]) })
	for _, name := range oldestFirst[:max(0, len(oldestFirst)-keptLogs)] {
		_ = os.Remove(name)
	}
}

// Adopt finds the bricks of this peer's shared processes, by brick id, as
// Runner.Adopt finds the others. One that an earlier daemon left half attached
// or half detached is not Serving, and must be stopped. A process with no
// brick is ended.
func (s *Sharing) Adopt() (map[uuid.UUID]*Brick, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	bricks := map[uuid.UUID]*Brick{}
	var errs []error
	scanErr := s.runner.scan(func(args arguments) (files, bool) {
		id, isShared, ok := args.server()
		return s.runner.sharedFiles(id), ok && isShared
	}, func(p *Process, args arguments) {
		if err := s.adopt(p, args, bricks); err != nil {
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

func (s *Sharing) adopt(running *Process, args arguments, bricks map[uuid.UUID]*Brick) error {
	open, err := descriptorsOf(running.pid)
	if err != nil {
		return err
	}
	list, err := openRoster(running.pid)
	if err != nil {
		return err
	}
	common, entries, err := list.read()
	if err != nil {
		return errors.Join(err, list.file.Close())
	}
	id, _, _ := args.server()
	port, _ := strconv.Atoi(args.value("--brick-port")) // it is as start wrote it
	s.ports.Hold(port)
	p := s.keep(&shared{Process: running, id: id, port: port, common: common, roster: list, adopted: true})
	p.signedIn()
	for path, e := range entries {
		if p.visited[path] = true; e.Stage != gone {
			bricks[e.Brick] = p.seat(e).brick
		}
	}
	moved := len(open.astray(p.roots())) > 0
	p.closed = true
	for _, st := range p.seats {
		st.referred = time.Now() // at the latest, by the daemon before
		if p.hooks {
			// The first round comes as the process connects to this daemon.
			st.hook.rounds = unhookRounds
		}
		// A brick whose disk fails leaves by itself.
		if st.Stage != serving || (len(open.below(st.Root)) == 0 && !moved) {
			st.Stage = leaving
		} else {
			p.closed = false
		}
	}
	if len(p.seats) == 0 {
		p.signal(unix.SIGKILL)
	}
	return nil
}

// OwnVolfile returns the volfiles that no record decides: that of the shared
// process itself, and that of a brick which it is seeing off. For any other it
// returns "".
func (s *Sharing) OwnVolfile(process, id uuid.UUID) (string, error) {
	// The process that asks may have only just been started.
	s.placing.Lock()
	defer s.placing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch p := s.processes[process]; {
	case p == nil:
		return "", rpc.ErrNotFound
	case id == process:
		return volfile.Anchor(id, p.settings())
	case p.seats[id] != nil && p.seats[id].draining:
		st := p.seats[id]
		st.told = cmp.Or(st.told, time.Now())
		return st.send(volfile.Parting(st.Shape, st.Path, p.settings()))
	}
	return "", nil
}

// Refresh returns the volfile for a brick of the shared process with an id. It
// returns rpc.ErrNotFound unless that process has the brick. If the process
// cannot honour the volume's options, the brick is asked to move.
func (s *Sharing) Refresh(id uuid.UUID, v state.Volume, b state.Brick) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.processes[id]
	if p == nil || p.seats[b.ID] == nil || p.seats[b.ID].Stage == leaving {
		return "", rpc.ErrNotFound
	}
	st := p.seats[b.ID]
	if !p.common.Honours(v) {
		st.unsettle()
	}
	return st.send(volfile.Refreshed(v, b, st.Shape.Serializer, p.settings()))
}

// settings is what the process's server is to run with now. mu must be held.
func (p *shared) settings() volfile.Common { return p.common.Outlasting(p.pingTimeouts()) }

func (p *shared) pingTimeouts() (seconds []int) {
	if of := p.sharing.PingTimeoutOf; of != nil {
		for id := range p.seats {
			seconds = append(seconds, of(id))
		}
	}
	return seconds
}

// HasOwnPingTimeout reports whether a brick of the shared process with an id has
// another ping timeout than the default. A new brick can then change what the
// process must run with, which it takes only from a volfile that it fetches.
func (s *Sharing) HasOwnPingTimeout(id uuid.UUID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.processes[id]
	return p != nil && slices.ContainsFunc(p.pingTimeouts(), func(seconds int) bool { return seconds != volfile.DefaultPingTimeout })
}

// SignIn notes a sign-in, and reports whether it was that of a shared process
// itself, not of a brick.
func (s *Sharing) SignIn(path string) bool {
	id, _ := SharedID(path) // no process has uuid.Nil
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.processes[id]
	if p != nil {
		p.signedIn()
	}
	return p != nil
}

// SignOut notes that a shared process is dropping a brick. It does so unasked
// if the brick's disk fails, and lives on.
func (s *Sharing) SignOut(path string, port int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.processes {
		for _, st := range p.seats {
			if p.port == port && st.Path == path && st.Stage != reserved {
				st.Stage = leaving
				st.unsettle()
			}
		}
	}
}

// CloseAdopted has the adopted processes take no more bricks, and lists the
// bricks that they have, so that the caller can move those to new processes.
func (s *Sharing) CloseAdopted() []*Brick {
	s.mu.Lock()
	defer s.mu.Unlock()
	var bricks []*Brick
	for _, p := range s.processes {
		if p.adopted {
			p.closed = true
			for _, st := range p.seats {
				bricks = append(bricks, st.brick)
			}
		}
	}
	return bricks
}

// Release leaves the processes running, and ends the use of s and its bricks.
func (s *Sharing) Release() {
	s.mu.Lock()
	processes := slices.Collect(maps.Values(s.processes))
	s.mu.Unlock()
	for _, p := range processes {
		p.Release()
	}
	s.watchers.Wait()
}
