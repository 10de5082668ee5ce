package process

import (
	"context"
	"errors"
	"sync"

	"github.com/bricklayer-storage/bricklayer/internal/proc"
)

// StopAll ends every process of this peer, and returns the paths of the bricks that they
// served. No daemon may be running, since it would start them again.
func (r *Runner) StopAll(ctx context.Context) (bricks []string, err error) {
	// The self-heal daemon goes first, so that it loses no brick in the middle of a heal.
	healer, err := r.SelfHeal()
	errs := []error{err}
	if err == nil && healer.daemon != nil {
		errs = append(errs, stopEach(ctx, healer.daemon))
	}
	r.ClearInternalMounts()

	var servers []*Process
	err = r.scan(func(args proc.Args) (files, bool) {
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
