package process

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// OwnVolfile returns the volfiles that no record decides: that of the mux
// process itself, and that of a brick whose clients it is to disconnect. For any other it
// returns "".
func (m *Mux) OwnVolfile(process, id uuid.UUID) (string, error) {
	// The process that asks may have only just been started.
	m.placing.Lock()
	defer m.placing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	switch p := m.processes[process]; {
	case p == nil:
		return "", rpc.ErrNotFound
	case id == process:
		return volfile.Anchor(id, p.settings())
	case p.attachments[id] != nil && p.attachments[id].disconnecting:
		a := p.attachments[id]
		a.disconnectSent = cmp.Or(a.disconnectSent, time.Now())
		return a.send(volfile.Parting(a.Shape, a.Path, p.settings()))
	}
	return "", nil
}

// Refresh returns the volfile for a brick of the mux process with an id. It
// returns rpc.ErrNotFound unless that process has the brick. If the process
// cannot honour the volume's options, the brick is asked to move.
func (m *Mux) Refresh(id uuid.UUID, v state.Volume, b state.Brick) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.processes[id]
	if p == nil || p.attachments[b.ID] == nil || p.attachments[b.ID].Stage == leaving {
		return "", rpc.ErrNotFound
	}
	a := p.attachments[b.ID]
	if !p.common.Honours(v) {
		a.evict()
	}
	return a.send(volfile.Refreshed(v, b, a.Shape.Serializer, p.settings()))
}

// RefreshAnchor returns the volfile for a running mux process that asks for its
// own again, or rpc.ErrNotFound if it is to keep the one that it has.
func (m *Mux) RefreshAnchor(process uuid.UUID) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.processes[process]
	if p == nil {
		return "", rpc.ErrNotFound
	}
	due := false
	for _, a := range p.attachments {
		if a.hook.rounds > 0 && !time.Now().Before(a.hook.next) {
			a.awaitRounds(a.hook.rounds - 1)
			due = due || a.hook.rounds > 0
		}
	}
	if !due {
		return "", rpc.ErrNotFound
	}
	return volfile.Unhooking(process, uuid.New(), p.settings())
}

// HasOwnPingTimeout reports whether a brick of the mux process with an id has
// another ping timeout than the default. A new brick can then change what the
// process must run with, which it takes only from a volfile that it fetches.
func (m *Mux) HasOwnPingTimeout(id uuid.UUID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.processes[id]
	return p != nil && slices.ContainsFunc(p.pingTimeouts(), func(seconds int) bool { return seconds != volfile.DefaultPingTimeout })
}
