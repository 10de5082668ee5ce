package brick

import (
	"context"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
)

// stop ends a process that should not run, or that no longer serves.
func (s *supervisor) stop(ctx context.Context, r status.Record, p *process.Brick) error {
	log := s.local.LogFor(p.ID, r.VolumeName)
	if r.Wanted && !s.local.Table.Get(p.ID).Stopping {
		// It has signed out or ended unasked, which counts as a crash.
		if err := s.awaitEnd(ctx, p); err != nil {
			return err
		}
		s.onExit(p)
		return nil
	}
	if !r.Live && !r.Dropped {
		log.WithField("path", p.Path).Warn("no record names this running brick: stopping it, and keeping its storage")
	}
	if err := s.end(ctx, p); err != nil {
		return err
	}
	s.selfHeal.ReviewVolume(r.VolumeName)
	s.scrubber.BrickStopped(p.ID)
	log.Info("stopped a brick")
	s.emit(api.EventDaemonStopped, p.ID, nil)
	return s.runner.ForgetBrick(p.ID)
}

// end takes a process out of the port map and ends it.
func (s *supervisor) end(ctx context.Context, p *process.Brick) error {
	s.local.Table.Withdraw(p)
	if err := s.awaitEnd(ctx, p); err != nil {
		return err
	}
	s.local.Table.Ended(p)
	return nil
}

func (s *supervisor) awaitEnd(ctx context.Context, p *process.Brick) error {
	ctx, cancel := context.WithTimeout(ctx, processTimeout)
	defer cancel()
	if err := p.Stop(ctx); err != nil {
		return err
	}
	s.server.Stopped(p.ID)
	return nil
}

// supervise has a brick started again if its process ends unasked.
func (s *supervisor) supervise(ctx context.Context, p *process.Brick) {
	s.watches.Go(func() { s.space.Watch(ctx, p, func(err error) { s.onDiskFailure(p, err) }) })
	s.renames.Review(p.ID)
	s.watches.Go(func() {
		for evicted := p.Evicted(); ; evicted = nil {
			select {
			case <-evicted:
				s.onEviction(p)
			case <-p.Done():
				s.onExit(p)
				return
			case <-ctx.Done():
				return
			}
		}
	})
}

// onEviction has a pass stop a brick that its shared process has dropped, or
// that must move to another.
func (s *supervisor) onEviction(p *process.Brick) {
	if p.Serving() {
		s.local.Log.WithFields(logrus.Fields{"brick": p.ID, "pid": p.PID()}).Warn("moving a brick to another process")
		s.local.Table.Withdraw(p)
	}
	s.work.Wake(p.ID, controller.Serving)
}

func (s *supervisor) onExit(p *process.Brick) {
	if pause, crashed := s.local.Table.Ended(p); crashed {
		s.local.Log.WithField("brick", p.ID).WithError(p.Err()).Errorf("a brick ended unasked; starting it again in %s", pause)
		s.emit(api.EventBrickCrashed, p.ID, p.Err())
		s.work.WakeAfter(p.ID, controller.Serving, pause)
	}
}

// onDiskFailure has a brick stopped, which counts as a crash.
func (s *supervisor) onDiskFailure(p *process.Brick, err error) {
	s.local.Table.Update(p.ID, func(known *status.Brick) { known.Crashed, known.LastError = true, err.Error() })
	s.emit(api.EventBrickCrashed, p.ID, err)
	s.local.Table.Withdraw(p)
	s.work.Wake(p.ID, controller.Serving)
}

// emit passes on what happened to a brick's process. event is one of api's.
func (s *supervisor) emit(event string, id uuid.UUID, cause error) {
	if s.onEvent != nil {
		s.onEvent(event, status.RecordOf(s.local.Store.Snapshot(), s.local.Ref(id)).Brick, cause)
	}
}
