package process

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/proc"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Brick is a running brick: a process of its own, or its place in a mux process.
// For the latter, Done, Err, Started and Stop are about that place.
type Brick struct {
	*Process
	ID   uuid.UUID
	Path string
	Port int
	// Serializer is as the brick was started. See volfile.NeedsSerializer.
	Serializer bool
	// attachment is nil for a brick with a process of its own.
	attachment *attachment
	// programs holds the names that Runner.Programs has found, by process.
	programs sync.Map
}

// serializerFlag tells a later daemon that a brick's graph has a serializer. It names no translator.
const serializerFlag = "--xlator-option=bricklayer/graph.serializer=on"

// StartBrick starts a process for a brick whose root is prepared, and returns
// without waiting. The process fetches volfile.BrickID(b.ID) from the volfile
// socket, and then either signs in or ends.
//
// The caller must know, from Adopt and from its own handles, that the brick
// has no process.
func (r *Runner) StartBrick(b state.Brick, serializer bool, port int) (*Brick, error) {
	var flags []string
	if serializer {
		flags = []string{serializerFlag}
	}
	p, err := r.startServer(r.brickFiles(b.ID), b.ID, b.Path, b.VolumeName, port, flags...)
	if err != nil {
		return nil, err
	}
	return &Brick{Process: p, ID: b.ID, Path: b.Path, Port: port, Serializer: serializer}, nil
}

// startServer starts a process that fetches volfile.BrickID(id), and gives name
// as its own with each fetch. volume is a pattern for the name of its server.
func (r *Runner) startServer(f Files, id uuid.UUID, name, volume string, port int, flags ...string) (*Process, error) {
	return r.start(install.BrickProgram, f, append(flags,
		"--volfile-server", r.socketAddress(r.config.VolfileSocket),
		"--volfile-server-transport", "unix",
		"--volfile-id", volfile.BrickID(id).String(),
		"--process-name", "brick",
		"--brick-name", name,
		"--brick-port", strconv.Itoa(port),
		"--xlator-option", fmt.Sprintf("%s-server.listen-port=%d", volume, port),
		"--xlator-option", "*-posix.glusterd-uuid="+r.config.PeerID.String(),
	)...)
}

// ForgetBrick removes the PID file and socket of a brick that has no process.
// Its log stays.
func (r *Runner) ForgetBrick(id uuid.UUID) error { return r.brickFiles(id).Clear() }

// Adopt finds this peer's bricks that have a process of their own, by brick id.
// Call it once, before starting any. It goes by what the kernel says of each
// process, and reads no PID file or socket.
//
// An adopted brick serves on its Port all along, so hand that out at once.
// Within 3 s of the volfile socket's return it also fetches its volfile,
// applies any changed options, and signs in again. If it is refused the
// volfile, it keeps its graph and still signs in.
func (r *Runner) Adopt() (map[uuid.UUID]*Brick, error) {
	bricks := map[uuid.UUID]*Brick{}
	err := r.scan(func(args proc.Args) (Files, bool) {
		id, isMux, ok := serverOf(args)
		return r.brickFiles(id), ok && !isMux && bricks[id] == nil
	}, func(p *Process, args proc.Args) {
		// Both values are as StartBrick wrote them.
		id, _, _ := serverOf(args)
		port, _ := strconv.Atoi(args.Value("--brick-port"))
		bricks[id] = &Brick{Process: p, ID: id, Path: args.Value("--brick-name"), Port: port, Serializer: slices.Contains(args, serializerFlag)}
	})
	if err != nil {
		for _, b := range bricks {
			b.Release()
		}
		return nil, err
	}
	return bricks, nil
}

// MuxID returns the id of the brick's process, if that is a mux process.
func (b *Brick) MuxID() (id uuid.UUID, ok bool) {
	if b.attachment == nil {
		return uuid.Nil, false
	}
	return b.attachment.process.id, true
}

// Serving reports whether the brick is neither gone nor on its way in or out.
func (b *Brick) Serving() bool {
	ok := b.Process.Err() == nil
	if b.attachment != nil {
		b.attachment.process.locked(func() { ok = ok && b.attachment.Stage == serving })
	}
	return ok
}

// PortForClient returns the brick's port for a client, and notes that one is on its way.
// It must not be called once Stop has been.
func (b *Brick) PortForClient() (port int) {
	if b.attachment != nil {
		b.attachment.process.locked(func() { b.attachment.portGiven = time.Now() })
	}
	return b.Port
}

// Evicted is closed if the brick must be stopped while its process lives on:
// because that has dropped it or, if it is still Serving, because it should
// move to another.
func (b *Brick) Evicted() <-chan struct{} {
	if b.attachment == nil {
		return nil
	}
	return b.attachment.evicted
}

// Started is when the brick began to serve.
func (b *Brick) Started() (at time.Time) {
	if b.attachment == nil {
		return b.Process.Started()
	}
	b.attachment.process.locked(func() { at = b.attachment.Since })
	return at
}

// Done is closed when no process has anything of the brick.
func (b *Brick) Done() <-chan struct{} {
	if b.attachment == nil {
		return b.Process.Done()
	}
	return b.attachment.done
}

// Err is nil until Done is closed, and then says how the brick ended.
func (b *Brick) Err() error {
	switch {
	case b.attachment == nil:
		return b.Process.Err()
	case b.attachment.ended():
		return b.attachment.cause
	}
	return nil
}

// Stop ends the brick, and waits until no process has anything of it. It may be
// called again after an error. A mux process ends with its last brick, and
// under its other bricks if it does not answer.
func (b *Brick) Stop(ctx context.Context) error {
	if b.attachment == nil {
		return b.Process.Stop(ctx)
	}
	return b.attachment.stop(ctx)
}

// Connections asks a brick's process who is connected to the brick.
func (r *Runner) Connections(ctx context.Context, b *Brick) (found []rpc.Connection, err error) {
	if b.attachment == nil {
		return rpc.Control{Socket: r.brickFiles(b.ID).Socket}.Connections(ctx, b.Path)
	}
	err = b.attachment.process.withControlLock(ctx, func(ctx context.Context) error {
		found, err = b.attachment.clients(ctx)
		return err
	})
	if err == nil && !b.Serving() {
		// The process would answer all the same, and name nobody.
		return nil, fmt.Errorf("the brick is leaving process %d", b.pid)
	}
	return found, err
}

// programsTimeout is short, since a report waits for it and can do without.
const programsTimeout = 2 * time.Second

// Programs returns what some of a brick's clients call themselves, by rpc.Connection.Process.
// It leaves out those of which it cannot find that out now.
func (r *Runner) Programs(ctx context.Context, b *Brick, processes []string) map[string]string {
	var asked map[string]string
	if slices.ContainsFunc(processes, func(process string) bool { _, known := b.programs.Load(process); return !known }) {
		asked = r.askPrograms(ctx, b)
	}
	programs := map[string]string{}
	for _, process := range processes {
		if name, ok := asked[process]; ok {
			b.programs.Store(process, name)
		}
		if name, ok := b.programs.Load(process); ok {
			programs[process], _ = name.(string)
		}
	}
	return programs
}

func (r *Runner) askPrograms(ctx context.Context, b *Brick) (programs map[string]string) {
	ctx, cancel := context.WithTimeout(ctx, programsTimeout)
	defer cancel()
	if b.attachment == nil {
		programs, _ = rpc.Control{Socket: r.brickFiles(b.ID).Socket}.Programs(ctx, b.Path, b.Path) // a name is only shown
		return programs
	}
	p := b.attachment.process
	_ = p.withControlLock(ctx, func(ctx context.Context) (err error) { // a name is only shown
		// The process looks for the brick through the translators of all, and takes no lock.
		var changing bool
		p.locked(func() { changing = p.hasAttachment(func(a *attachment) bool { return a.Stage != serving }) })
		if !changing {
			programs, err = p.control().Programs(ctx, p.id.String(), b.Path)
		}
		return err
	})
	return programs
}
