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
	id        uuid.UUID
	port      int
	common    volfile.Common
	attachLog attachLog
	adopted   bool
	files     Files
	// runDir is the process's working directory.
	runDir string
	// announce has it fetch its volfiles again, and does not wait.
	announce func()
	// pingTimeoutOf gives the ping timeout of a brick's volume, if that is known.
	pingTimeoutOf func(brick uuid.UUID) (seconds int, known bool)
	// ready is closed once the process answers requests.
	ready    chan struct{}
	signedIn func()
	// controlLock holds a token while the process has a request to answer.
	controlLock chan struct{}

	// mu is Mux.mu, which guards all below.
	mu *sync.Mutex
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
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *muxProcess) control() rpc.Control {
	return rpc.Control{Socket: p.files.Socket}
}

// volfileDir holds the volfiles of bricks while they are being attached.
func (p *muxProcess) volfileDir() string {
	return filepath.Join(p.runDir, bricksDir, muxPrefix+p.id.String()+".orders")
}

// withControlLock sends a process one request at a time.
func (p *muxProcess) withControlLock(ctx context.Context, send func(context.Context) error) error {
	select {
	case p.controlLock <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-p.controlLock }()
	ctx, cancel := context.WithTimeoutCause(ctx, muxTimeout, fmt.Errorf("no answer within %s", muxTimeout))
	defer cancel()
	return send(ctx)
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
	for id := range p.attachments {
		if timeout, known := p.pingTimeoutOf(id); known {
			seconds = append(seconds, timeout)
		}
	}
	return seconds
}
