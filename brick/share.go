package brick

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// isolateAfter is the number of crashes in a row after which a brick gets a
// process of its own. When a shared process dies, any of its bricks may be the
// cause; once they are apart, only that one goes on failing.
const isolateAfter = 2

// attach starts a verified brick in a shared process.
func (m *Manager) attach(ctx context.Context, v state.Volume, b state.Brick, serializer bool, limit int) error {
	p, err := m.mux.Attach(ctx, v, b, serializer, limit)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err() // The next daemon adopts it.
	case p == nil:
		m.local.Table.Update(b.ID, func(s *status.Brick) { s.CrashCount++ })
		return err
	default:
		// It may have harmed the process, and is not let near another.
		m.local.Table.Update(b.ID, func(s *status.Brick) { s.Process, s.CrashCount = p, isolateAfter })
		return m.giveUp(ctx, p, fmt.Errorf("the brick did not start: %w", err))
	}
	m.local.Table.RegisterPort(p)

	// The process did not fetch this volfile, and would hear of no change to it.
	id, _ := p.MuxID()
	given, _ := volfile.Brick(v, b, serializer) // Attach has made it too
	m.server.Entrust(volfile.BrickID(id), volfile.BrickID(b.ID), given)
	now, err := m.volfiles.volfileText(m.local.Store.Snapshot(), volfile.BrickID(b.ID))
	if (err == nil && now != given) || m.mux.HasOwnPingTimeout(id) {
		m.announceTo(id)
	}
	m.started(ctx, b, p)
	return nil
}

// onEviction has a pass stop a brick that its shared process has dropped, or
// that must move to another.
func (m *Manager) onEviction(p *process.Brick) {
	if p.Serving() {
		m.local.Log.WithFields(logrus.Fields{"brick": p.ID, "pid": p.PID()}).Warn("moving a brick to another process")
		m.local.Table.Withdraw(p)
	}
	m.work.Wake(p.ID, controller.Serving)
}

// withSharedProcesses adds to a set of changed volfiles those of the shared
// processes that have the bricks in it.
func (m *Manager) withSharedProcesses(changed map[volfile.ID]bool) {
	for id := range changed {
		if p := m.local.Table.Get(id.Brick).Process; id.Kind == volfile.KindBrick && p != nil {
			if shared, ok := p.MuxID(); ok {
				changed[volfile.BrickID(shared)] = true
			}
		}
	}
}

// announceTo has a shared process fetch the volfiles of its bricks again.
func (m *Manager) announceTo(shared uuid.UUID) {
	m.server.Announce(func(id volfile.ID) bool { return id == volfile.BrickID(shared) })
}
