package brick

import (
	"context"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/state"
)

// processTimeout is how long a brick process may take to sign in, or to end.
const processTimeout = 30 * time.Second

// start starts the process of a verified brick, and waits until it signs in.
func (m *Manager) start(ctx context.Context, b state.Brick) error {
	m.table.update(b.ID, func(s *status) {
		if s.fell {
			s.restarts++
		}
		s.fell = true // until it has signed in
	})
	port, err := m.table.ports.Take()
	if err != nil {
		return err
	}
	signedIn := m.table.expect(b.ID, b.Path, port)
	p, err := m.runner.StartBrick(b, port)
	if err != nil {
		m.table.abandon(b.Path, port)
		return err
	}
	m.table.update(b.ID, func(s *status) { s.process = p })

	select {
	case <-signedIn:
		m.table.update(b.ID, func(s *status) { s.fell = false })
		m.supervise(ctx, p)
		m.healer.brickStarted(b)
		m.logFor(b.ID, b.VolumeName).WithFields(logrus.Fields{"pid": p.PID(), "port": port}).Info("started a brick")
		m.tell(api.EventDaemonStarted, b.ID, nil)
		return nil
	case <-ctx.Done():
		return ctx.Err() // The next daemon adopts it.
	case <-p.Done():
		err = fmt.Errorf("the brick did not start: %w", p.Err())
	case <-time.After(processTimeout):
		err = fmt.Errorf("the brick's process %d did not sign in within %s", p.PID(), processTimeout)
	}
	if stopErr := m.end(ctx, p); stopErr != nil {
		return fmt.Errorf("%w; %w", err, stopErr)
	}
	return err
}

// stop ends a process that should not run, or that no longer serves.
func (m *Manager) stop(ctx context.Context, r record, p *process.Brick) error {
	log := m.logFor(p.ID, r.VolumeName)
	if r.wanted && !m.table.get(p.ID).stopping {
		// It has signed out or ended unasked, which counts as a crash.
		if err := m.awaitEnd(ctx, p); err != nil {
			return err
		}
		m.bury(p)
		return nil
	}
	if !r.live && !r.dropped {
		log.WithField("path", p.Path).Warn("no record names this running brick: stopping it, and keeping its storage")
	}
	if err := m.end(ctx, p); err != nil {
		return err
	}
	m.healer.review()
	log.Info("stopped a brick")
	m.tell(api.EventDaemonStopped, p.ID, nil)
	return m.runner.ForgetBrick(p.ID)
}

// end takes a process out of the port map and ends it.
func (m *Manager) end(ctx context.Context, p *process.Brick) error {
	m.table.update(p.ID, func(s *status) {
		if s.process == p {
			s.stopping, s.signedIn = true, false
		}
	})
	if err := m.awaitEnd(ctx, p); err != nil {
		return err
	}
	m.table.ended(p)
	return nil
}

func (m *Manager) awaitEnd(ctx context.Context, p *process.Brick) error {
	ctx, cancel := context.WithTimeout(ctx, processTimeout)
	defer cancel()
	return p.Stop(ctx)
}

// supervise has a brick started again if its process ends unasked.
func (m *Manager) supervise(ctx context.Context, p *process.Brick) {
	m.tasks.Go(func() {
		select {
		case <-p.Done():
			m.bury(p)
		case <-ctx.Done():
		}
	})
}

func (m *Manager) bury(p *process.Brick) {
	if pause, crashed := m.table.ended(p); crashed {
		m.cfg.Log.WithField("brick", p.ID).WithError(p.Err()).Errorf("a brick ended unasked; starting it again in %s", pause)
		m.tell(api.EventBrickCrashed, p.ID, p.Err())
		m.work.wakeAfter(p.ID, serving, pause)
	}
}
