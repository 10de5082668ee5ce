package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/proc"
)

// serverOf reads the command line of a process that serves bricks. The id is that
// of its brick, or its own if it is a mux process.
func serverOf(args proc.Args) (id uuid.UUID, isMux, ok bool) {
	fetched, err := volfile.ParseID(args.Value("--volfile-id"))
	return fetched.Brick, slices.Contains(args, muxFlag), err == nil && fetched.Kind == volfile.KindBrick
}

// scan calls found for each of this peer's processes that wanted accepts, and
// that has the PID file which wanted expects of it.
func (r *Runner) scan(wanted func(proc.Args) (Files, bool), found func(*Process, proc.Args)) error {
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
func (r *Runner) inspect(pid int, wanted func(proc.Args) (Files, bool)) (*Process, proc.Args, error) {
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
		// It may have ended while the daemon was executing itself again.
		reapUnwatched(pid, pidfd.Fd())
	}
	f, ok := wanted(args)
	if !ok || !r.owns(args) || !isGlusterFS(s) || args.Value("--pid-file") != f.PID {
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

// AdoptSelfHeal finds this peer's self-heal daemon, and returns nil if none runs.
func (r *Runner) AdoptSelfHeal() (*Process, error) {
	var daemon *Process
	err := r.scan(
		func(proc.Args) (Files, bool) { return r.SelfHealFiles(), daemon == nil },
		func(p *Process, _ proc.Args) { daemon = p })
	if err != nil && daemon != nil {
		daemon.Release()
		return nil, err
	}
	return daemon, err
}

// Listing holds the ids of a peer's GlusterFS processes.
type Listing struct {
	// Bricks is keyed by brick.
	Bricks    map[uuid.UUID][]int
	SelfHeals []int
}

// List lists this peer's processes as the kernel shows them, whoever started
// them. It takes no handles, so it is for reporting only.
func (r *Runner) List() (Listing, error) {
	pids, err := proc.PIDs()
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Bricks: map[uuid.UUID][]int{}}
	for _, pid := range pids {
		// A process may end at any point, and then has no command line.
		if s, err := proc.StatusOf(pid); err != nil || !isGlusterFS(s) {
			continue
		}
		args, _ := proc.ArgsOf(pid)
		switch id, isMux, isServer := serverOf(args); {
		case !r.owns(args):
		case isServer && isMux:
			for _, brick := range bricksHeldBy(pid) {
				listing.Bricks[brick] = append(listing.Bricks[brick], pid)
			}
		case isServer:
			listing.Bricks[id] = append(listing.Bricks[id], pid)
		case args.Value("--process-name") == selfHealName:
			listing.SelfHeals = append(listing.SelfHeals, pid)
		}
	}
	return listing, nil
}

// bricksHeldBy lists the bricks that a mux process has open, whatever stage
// its attach log gives them. One that is ending has none.
func bricksHeldBy(pid int) (bricks []uuid.UUID) {
	list, err := openAttachLog(pid)
	if err != nil {
		return nil
	}
	defer list.file.Close()
	_, entries, _ := list.read()
	open, _ := descriptorsOf(pid)
	for _, e := range entries {
		if len(open.below(e.Root)) > 0 {
			bricks = append(bricks, e.Brick)
		}
	}
	return bricks
}

// StopAll ends every process of this peer, and returns the paths of the bricks that they
// served. No daemon may be running, since it would start them again.
func (r *Runner) StopAll(ctx context.Context) (bricks []string, err error) {
	// The self-heal daemon goes first, so that it loses no brick in the middle of a heal.
	healer, err := r.AdoptSelfHeal()
	errs := []error{err}
	if healer != nil {
		errs = append(errs, stopEach(ctx, healer))
	}
	r.ClearInternalMounts()

	var servers []*Process
	err = r.scan(func(args proc.Args) (Files, bool) {
		id, isMux, ok := serverOf(args)
		if isMux {
			return r.muxFiles(id), ok
		}
		return r.brickFiles(id), ok
	}, func(p *Process, args proc.Args) {
		paths, err := bricksOf(p, args)
		servers, bricks, errs = append(servers, p), append(bricks, paths...), append(errs, err)
	})
	return bricks, errors.Join(append(errs, err, stopEach(ctx, servers...))...)
}

func bricksOf(p *Process, args proc.Args) (paths []string, _ error) {
	if _, isMux, _ := serverOf(args); !isMux {
		return []string{args.Value("--brick-name")}, nil
	}
	list, err := openAttachLog(p.pid)
	if err != nil {
		return nil, err
	}
	defer list.file.Close()
	_, entries, err := list.read()
	for path, e := range entries {
		if e.Stage != gone {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// stopEach stops processes side by side, so that one on a hung disk holds up no other.
func stopEach(ctx context.Context, processes ...*Process) error {
	errs := make([]error, len(processes))
	var stops sync.WaitGroup
	for i, p := range processes {
		stops.Go(func() {
			defer p.Release()
			errs[i] = p.Stop(ctx)
		})
	}
	stops.Wait()
	return errors.Join(errs...)
}
