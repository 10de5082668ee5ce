package brick

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/dht"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// processTimeout is how long a brick process may take to sign in, or to end.
const processTimeout = 30 * time.Second

// start has a process serve a verified brick, and waits until it does.
func (m *Manager) start(ctx context.Context, b state.Brick) error {
	if err := m.Scrubber.BeforeStart(ctx, b); err != nil {
		return err
	}
	if !status.RecordOf(m.local.Store.Snapshot(), b.BrickRef).Wanted {
		return errors.New("the brick was stopped or replaced as it was about to start")
	}
	m.local.Table.Update(b.ID, func(s *status.Brick) {
		if s.Crashed {
			s.Restarts++
		}
		s.Crashed = true // until it has signed in
	})
	snap := m.local.Store.Snapshot()
	v, subvol, placed := status.PlaceOf(snap, b)
	if placed && takesAllNames(v, subvol) {
		if err := dht.Seed(b.Path); err != nil {
			return err
		}
	}
	serializer := volfile.NeedsSerializer(v, b, snap.Format())
	m.local.Table.Update(b.ID, func(s *status.Brick) { s.Serializer = serializer })
	if placed && snap.Policy().SharesProcesses() && m.local.Table.Get(b.ID).CrashCount < isolateAfter {
		return m.attach(ctx, v, b, serializer, snap.Policy().BricksPerProcess())
	}
	port, err := m.local.Table.Ports.Take()
	if err != nil {
		return err
	}
	signedIn := m.local.Table.Expect(b.ID, b.Path, port)
	p, err := m.runner.StartBrick(b, serializer, port)
	if err != nil {
		m.local.Table.Abandon(b.Path, port)
		return err
	}
	m.local.Table.Update(b.ID, func(s *status.Brick) { s.Process = p })

	select {
	case <-signedIn:
		m.started(ctx, b, p)
		return nil
	case <-ctx.Done():
		return ctx.Err() // The next daemon adopts it.
	case <-p.Done():
		err = fmt.Errorf("the brick did not start: %w", p.Err())
	case <-time.After(processTimeout):
		err = fmt.Errorf("the brick's process %d did not sign in within %s", p.PID(), processTimeout)
	}
	return m.giveUp(ctx, p, err)
}

func (m *Manager) started(ctx context.Context, b state.Brick, p *process.Brick) {
	m.local.Table.Update(b.ID, func(s *status.Brick) { s.Crashed = false })
	m.supervise(ctx, p)
	m.Scrubber.BrickStarted(b)
	m.SelfHeal.ReviewVolume(b.VolumeName)
	m.local.LogFor(b.ID, b.VolumeName).WithFields(logrus.Fields{"pid": p.PID(), "port": p.Port}).Info("started a brick")
	m.emit(api.EventDaemonStarted, b.ID, nil)
}

// giveUp ends what is left of a start that failed with err.
func (m *Manager) giveUp(ctx context.Context, p *process.Brick, err error) error {
	if stopErr := m.end(ctx, p); stopErr != nil {
		return fmt.Errorf("%w; %w", err, stopErr)
	}
	return err
}

// stop ends a process that should not run, or that no longer serves.
func (m *Manager) stop(ctx context.Context, r status.Record, p *process.Brick) error {
	log := m.local.LogFor(p.ID, r.VolumeName)
	if r.Wanted && !m.local.Table.Get(p.ID).Stopping {
		// It has signed out or ended unasked, which counts as a crash.
		if err := m.awaitEnd(ctx, p); err != nil {
			return err
		}
		m.onExit(p)
		return nil
	}
	if !r.Live && !r.Dropped {
		log.WithField("path", p.Path).Warn("no record names this running brick: stopping it, and keeping its storage")
	}
	if err := m.end(ctx, p); err != nil {
		return err
	}
	m.SelfHeal.ReviewVolume(r.VolumeName)
	m.Scrubber.BrickStopped(p.ID)
	log.Info("stopped a brick")
	m.emit(api.EventDaemonStopped, p.ID, nil)
	return m.runner.ForgetBrick(p.ID)
}

// end takes a process out of the port map and ends it.
func (m *Manager) end(ctx context.Context, p *process.Brick) error {
	m.local.Table.Withdraw(p)
	if err := m.awaitEnd(ctx, p); err != nil {
		return err
	}
	m.local.Table.Ended(p)
	return nil
}

func (m *Manager) awaitEnd(ctx context.Context, p *process.Brick) error {
	ctx, cancel := context.WithTimeout(ctx, processTimeout)
	defer cancel()
	if err := p.Stop(ctx); err != nil {
		return err
	}
	// A shared process stays connected.
	m.server.Forget(volfile.BrickID(p.ID))
	return nil
}

// supervise has a brick started again if its process ends unasked.
func (m *Manager) supervise(ctx context.Context, p *process.Brick) {
	m.tasks.Go(func() { m.space.Watch(ctx, p, func(err error) { m.onDiskFailure(p, err) }) })
	m.renames.Review(p.ID)
	m.tasks.Go(func() {
		for evicted := p.Evicted(); ; evicted = nil {
			select {
			case <-evicted:
				m.onEviction(p)
			case <-p.Done():
				m.onExit(p)
				return
			case <-ctx.Done():
				return
			}
		}
	})
}

func (m *Manager) onExit(p *process.Brick) {
	if pause, crashed := m.local.Table.Ended(p); crashed {
		m.local.Log.WithField("brick", p.ID).WithError(p.Err()).Errorf("a brick ended unasked; starting it again in %s", pause)
		m.emit(api.EventBrickCrashed, p.ID, p.Err())
		m.work.WakeAfter(p.ID, controller.Serving, pause)
	}
}

// takesAllNames reports whether a subvolume is the only one, or may have been
// until an expansion whose fix has changed no layout yet.
func takesAllNames(v state.Volume, subvol state.Subvol) bool {
	return subvol.Name == v.Subvols[0].Name && (len(v.Subvols) == 1 || (v.LayoutFix != nil && v.LayoutFix.Walk < state.WalkFix))
}

// onDiskFailure has a brick stopped, which counts as a crash.
func (m *Manager) onDiskFailure(p *process.Brick, err error) {
	m.local.Table.Update(p.ID, func(s *status.Brick) { s.Crashed, s.LastError = true, err.Error() })
	m.emit(api.EventBrickCrashed, p.ID, err)
	m.local.Table.Withdraw(p)
	m.work.Wake(p.ID, controller.Serving)
}
