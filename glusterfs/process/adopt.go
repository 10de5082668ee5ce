package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/proc"
)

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
	err := r.scan(func(args proc.Args) (files, bool) {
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

// serverOf reads the command line of a process that serves bricks. The id is that
// of its brick, or its own if it is a mux process.
func serverOf(args proc.Args) (id uuid.UUID, isMux, ok bool) {
	fetched, err := volfile.ParseID(args.Value("--volfile-id"))
	return fetched.Brick, slices.Contains(args, muxFlag), err == nil && fetched.Kind == volfile.KindBrick
}

// scan calls found for each of this peer's processes that wanted accepts, and
// that has the PID file which wanted expects of it.
func (r *Runner) scan(wanted func(proc.Args) (files, bool), found func(*Process, proc.Args)) error {
	pids, err := proc.PIDs()
	if err != nil {
		return err
	}
	for _, pid := range pids {
		p, args, err := r.inspect(pid, wanted)
		switch {
		case proc.Ended(err), errors.Is(err, fs.ErrPermission):
			// It has ended, or is hidden from us and so not ours.
		case err != nil:
			// To pass over it might give its brick a second process.
			return fmt.Errorf("inspect process %d: %w", pid, err)
		case p != nil:
			found(p, args)
		}
	}
	return nil
}

// inspect returns a handle if the process is a wanted one of this peer's.
func (r *Runner) inspect(pid int, wanted func(proc.Args) (files, bool)) (*Process, proc.Args, error) {
	if s, err := proc.StatusOf(pid); err != nil || !isGlusterFS(s) {
		return nil, nil, err
	}
	// With the handle opened first, all that is read below is either about
	// its process, or about a successor while the handle shows an ended one.
	pidfd, err := openPidfd(pid)
	if err != nil {
		return nil, nil, err
	}
	s, statusErr := proc.StatusOf(pid)
	args, argsErr := proc.ArgsOf(pid)
	if err := errors.Join(statusErr, argsErr); err != nil {
		return nil, nil, errors.Join(err, pidfd.Close())
	}
	if isGlusterFS(s) && s.Zombie && s.Parent == os.Getpid() {
		// It ended while the daemon was executing itself again.
		reap(pid, pidfd.Fd())
	}
	f, ok := wanted(args)
	if !ok || !r.owns(args) || !isGlusterFS(s) || args.Value("--pid-file") != f.pid {
		return nil, nil, pidfd.Close()
	}
	return watch(pid, pidfd, s.Started, tailOf(args.Value("--log-file"))), args, nil
}

// isGlusterFS leaves out other users' processes, whose command lines could be
// made up, and the short-lived forks of our own, which lead no session.
func isGlusterFS(s proc.Status) bool {
	return (s.Name == install.BrickProgram || s.Name == install.ClientProgram) && s.Leader && s.OurUser
}

// owns reports whether a command line names this peer.
func (r *Runner) owns(args proc.Args) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "-uuid="+r.config.PeerID.String()) })
}
