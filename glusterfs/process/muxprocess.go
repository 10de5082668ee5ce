package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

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

// addAttachment is called with Mux.mu held.
func (p *muxProcess) addAttachment(e entry) *attachment {
	a := &attachment{entry: e, process: p, evicted: make(chan struct{}), done: make(chan struct{})}
	a.evict = sync.OnceFunc(func() { close(a.evicted) })
	a.brick = &Brick{Process: p.Process, ID: e.Brick, Path: e.Path, Port: p.port, Serializer: e.Shape.Serializer, attachment: a}
	p.attachments[e.Brick], p.usedPaths[e.Path] = a, true
	return a
}

// roots is called with Mux.mu held.
func (p *muxProcess) roots() []string {
	var roots []string
	for _, a := range p.attachments {
		roots = append(roots, a.Root)
	}
	return roots
}

// hasAttachment is called with Mux.mu held.
func (p *muxProcess) hasAttachment(match func(*attachment) bool) bool {
	for _, a := range p.attachments {
		if match(a) {
			return true
		}
	}
	return false
}

func (p *muxProcess) locked(do func()) {
	p.mux.mu.Lock()
	defer p.mux.mu.Unlock()
	do()
}

func (p *muxProcess) control() rpc.Control {
	return rpc.Control{Socket: p.mux.runner.muxFiles(p.id).socket}
}

// volfileDir holds the volfiles of bricks while they are being attached.
func (p *muxProcess) volfileDir() string {
	return filepath.Join(p.mux.runner.config.RunDir, bricksDir, muxPrefix+p.id.String()+".orders")
}

// withControlLock gives a process one request at a time.
func (p *muxProcess) withControlLock(ctx context.Context, give func(context.Context) error) error {
	select {
	case p.controlLock <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-p.controlLock }()
	ctx, cancel := context.WithTimeoutCause(ctx, muxTimeout, fmt.Errorf("no answer within %s", muxTimeout))
	defer cancel()
	return give(ctx)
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
