package status

import (
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// listener is a brick process as the port map knows it: by its path.
type listener struct {
	brick uuid.UUID
	port  int
	// signedIn receives a value at a sign-in.
	signedIn chan struct{}
}

// Adopt enters a brick that ran before this daemon did.
func (t *Table) Adopt(p *process.Brick) {
	if _, shared := p.MuxID(); !shared {
		t.Ports.Hold(p.Port)
	} else if !p.Serving() {
		defer t.Withdraw(p)
	}
	t.RegisterPort(p)
	t.Update(p.ID, func(s *Brick) { s.Mounted, s.Serializer = true, p.Serializer })
}

// RegisterPort puts a brick in the port map that serves without having signed in.
func (t *Table) RegisterPort(p *process.Brick) {
	t.Expect(p.ID, p.Path, p.Port)
	t.Update(p.ID, func(s *Brick) { s.Process, s.SignedIn = p, true })
}

// Withdraw takes a brick out of the port map. Its next pass stops it, and starts
// it again if it is wanted.
func (t *Table) Withdraw(p *process.Brick) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bricks[p.ID].Process == p {
		t.change(p.ID, func(s *Brick) { s.Stopping, s.SignedIn = true, false })
	}
}

// Expect readies the port map for a process that is about to sign in.
func (t *Table) Expect(id uuid.UUID, path string, port int) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listeners[path] = listener{brick: id, port: port, signedIn: make(chan struct{}, 1)}
	return t.listeners[path].signedIn
}

// Abandon undoes Expect, and frees the port.
func (t *Table) Abandon(path string, port int) {
	t.mu.Lock()
	delete(t.listeners, path)
	t.mu.Unlock()
	t.Ports.Free(port)
}

// Sign notes a sign-in or a sign-out, and reports whether it was expected.
func (t *Table) Sign(path string, port int, in bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, ok := t.listeners[path]
	if !ok || l.port != port {
		return false
	}
	t.change(l.brick, func(s *Brick) { s.SignedIn = in && !s.Stopping })
	if in {
		wake.Nudge(l.signedIn)
	}
	return true
}

// Serving finds the brick that is online under a path.
func (t *Table) Serving(path string) (uuid.UUID, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, ok := t.listeners[path]
	return l.brick, ok && t.bricks[l.brick].Online()
}

// Port gives a client the port of the brick with that path, if it is online.
func (t *Table) Port(path string) (int, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, ok := t.listeners[path]
	if s := t.bricks[l.brick]; ok && s.Online() {
		return s.Process.PortForClient(), true
	}
	return 0, false
}

// Ended notes that a process is gone. Of all calls for one process, the first
// reports whether it crashed, with the pause before its next start.
func (t *Table) Ended(p *process.Brick) (pause time.Duration, crashed bool) {
	t.mu.Lock()
	s := t.bricks[p.ID]
	if s.Process != p {
		t.mu.Unlock()
		return 0, false
	}
	crashed = !s.Stopping
	if crashed {
		if time.Since(p.Started()) > StableAfter {
			s.failures, s.CrashCount = 0, 0
		}
		s.Crashed = true
		s.CrashCount++
		pause = s.fail(p.Err())
	}
	s.Process, s.SignedIn, s.Stopping = nil, false, false
	t.bricks[p.ID] = s
	delete(t.listeners, p.Path)
	t.mu.Unlock()
	if _, shared := p.MuxID(); !shared {
		t.Ports.Free(p.Port)
	}
	return pause, crashed
}
