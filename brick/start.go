package brick

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/dht"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// processTimeout is how long a brick process may take to sign in, or to end.
const processTimeout = 30 * time.Second

// supervisor starts and stops the bricks' processes, and has one that crashes started again.
type supervisor struct {
	neighbours
	local status.Local
	// work is the reconciler's.
	work *status.Controller
	// watches has the goroutines that follow the processes.
	watches sync.WaitGroup
}

// start has a process serve a verified brick, and waits until it does.
func (s *supervisor) start(ctx context.Context, b state.Brick) error {
	if err := s.scrubber.BeforeStart(ctx, b); err != nil {
		return err
	}
	if !status.RecordOf(s.local.Store.Snapshot(), b.BrickRef).Wanted {
		return errors.New("the brick was stopped or replaced as it was about to start")
	}
	s.local.Table.Update(b.ID, func(known *status.Brick) {
		if known.Crashed {
			known.Restarts++
		}
		known.Crashed = true // until it has signed in
	})
	snap := s.local.Store.Snapshot()
	v, subvol, placed := status.PlaceOf(snap, b)
	if placed && takesAllNames(v, subvol) {
		if err := dht.Seed(b.Path); err != nil {
			return err
		}
	}
	serializer := volfile.NeedsSerializer(v, b, snap.Format())
	s.local.Table.Update(b.ID, func(known *status.Brick) { known.Serializer = serializer })
	if placed && snap.Policy().SharesProcesses() && s.local.Table.Get(b.ID).CrashCount < isolateAfter {
		return s.attach(ctx, v, b, serializer, snap.Policy().BricksPerProcess())
	}
	port, err := s.local.Table.Ports.Take()
	if err != nil {
		return err
	}
	signedIn := s.local.Table.Expect(b.ID, b.Path, port)
	p, err := s.runner.StartBrick(b, serializer, port)
	if err != nil {
		s.local.Table.Abandon(b.Path, port)
		return err
	}
	s.local.Table.Update(b.ID, func(known *status.Brick) { known.Process = p })

	select {
	case <-signedIn:
		s.started(ctx, b, p)
		return nil
	case <-ctx.Done():
		return ctx.Err() // The next daemon adopts it.
	case <-p.Done():
		err = fmt.Errorf("the brick did not start: %w", p.Err())
	case <-time.After(processTimeout):
		err = fmt.Errorf("the brick's process %d did not sign in within %s", p.PID(), processTimeout)
	}
	return s.giveUp(ctx, p, err)
}

// isolateAfter is the number of crashes in a row after which a brick gets a
// process of its own. When a shared process dies, any of its bricks may be the
// cause; once they are apart, only that one goes on failing.
const isolateAfter = 2

// attach starts a verified brick in a shared process.
func (s *supervisor) attach(ctx context.Context, v state.Volume, b state.Brick, serializer bool, limit int) error {
	p, err := s.mux.Attach(ctx, v, b, serializer, limit)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err() // The next daemon adopts it.
	case p == nil:
		s.local.Table.Update(b.ID, func(known *status.Brick) { known.CrashCount++ })
		return err
	default:
		// It may have harmed the process, and is not let near another.
		s.local.Table.Update(b.ID, func(known *status.Brick) { known.Process, known.CrashCount = p, isolateAfter })
		return s.giveUp(ctx, p, fmt.Errorf("the brick did not start: %w", err))
	}
	s.local.Table.RegisterPort(p)
	s.server.Attached(p, v, b, serializer)
	s.started(ctx, b, p)
	return nil
}

func (s *supervisor) started(ctx context.Context, b state.Brick, p *process.Brick) {
	s.local.Table.Update(b.ID, func(known *status.Brick) { known.Crashed = false })
	s.supervise(ctx, p)
	s.scrubber.BrickStarted(b)
	s.selfHeal.ReviewVolume(b.VolumeName)
	s.local.LogFor(b.ID, b.VolumeName).WithFields(logrus.Fields{"pid": p.PID(), "port": p.Port}).Info("started a brick")
	s.emit(api.EventDaemonStarted, b.ID, nil)
}

// giveUp ends what is left of a start that failed with err.
func (s *supervisor) giveUp(ctx context.Context, p *process.Brick, err error) error {
	if stopErr := s.end(ctx, p); stopErr != nil {
		return fmt.Errorf("%w; %w", err, stopErr)
	}
	return err
}

// takesAllNames reports whether a subvolume is the only one, or may have been
// until an expansion whose fix has changed no layout yet.
func takesAllNames(v state.Volume, subvol state.Subvol) bool {
	return subvol.Name == v.Subvols[0].Name && (len(v.Subvols) == 1 || (v.LayoutFix != nil && v.LayoutFix.Walk < state.WalkFix))
}
