package rpc

import (
	"context"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// turnLength is ample for a client to go from a port to the end of its
	// handshake, and for a brick to take up new options. Neither says when it is done.
	turnLength = 250 * time.Millisecond
	// reloadTime is added for each volfile, since a process reads them one by one.
	reloadTime = 10 * time.Millisecond
	// portPatience is how long changed volfiles may go ahead of a call for a port.
	portPatience = 2 * time.Second
)

// turns keeps clients' handshakes apart from changes to bricks' options.
//
// At each such change a process unloads its ways of authentication, for all its
// bricks, and loads them again. It refuses a handshake that falls in between,
// and a mount that is refused once unmounts itself. A client asks for the port
// before every handshake, so the two answers can be spaced.
type turns struct {
	mu sync.Mutex
	// Each is when the last turn of its kind that was given ends.
	handshakes, reloads time.Time
}

// reload returns when a changed volfile may be sent to a running brick.
func (t *turns) reload(ctx context.Context) error {
	t.mu.Lock()
	start := later(time.Now(), t.handshakes)
	t.reloads = later(t.reloads, start.Add(turnLength)).Add(reloadTime)
	t.mu.Unlock()
	return waitUntil(ctx, start)
}

// handshake returns when a brick's port may be told. Changes come in runs, one
// for each brick of a process, so it lets a run end before it claims a turn.
func (t *turns) handshake(ctx context.Context) error {
	for asked := time.Now(); ; {
		t.mu.Lock()
		now := time.Now()
		start := later(now, t.reloads)
		claimed := !start.After(now) || now.Sub(asked) >= portPatience
		if claimed {
			t.handshakes = start.Add(turnLength)
		}
		t.mu.Unlock()
		if err := waitUntil(ctx, start); err != nil || claimed {
			return err
		}
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func waitUntil(ctx context.Context, moment time.Time) error {
	if wait := time.Until(moment); wait > 0 && !wake.After(ctx, wait) {
		return ctx.Err()
	}
	return nil
}
