package rpc

import (
	"context"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// answerGap is ample for a client to go from a port to the end of its
	// handshake, and for a brick to take up new options. Neither says when it is done.
	answerGap = 250 * time.Millisecond
	// reloadTime is added for each volfile, since a process reads them one by one.
	// Processes read side by side, so the sum stops at longestReload.
	reloadTime    = 10 * time.Millisecond
	longestReload = time.Second
	// portTimeout is how long changed volfiles may go ahead of a call for a port.
	// The call then waits for longestReload more at most.
	portTimeout = 2 * time.Second
)

// spacing keeps clients' handshakes apart from changes to bricks' options.
//
// At each such change a process unloads its ways of authentication, for all its
// bricks, and loads them again. It refuses a handshake that falls in between,
// and a mount that is refused once unmounts itself. A client asks for the port
// before every handshake, so the two answers can be spaced.
type spacing struct {
	mu sync.Mutex
	// Each is when the last of its kind that was allowed should be over.
	handshakes, reloads time.Time
}

// reload returns when a changed volfile may be sent to a running brick.
func (s *spacing) reload(ctx context.Context) error {
	s.mu.Lock()
	start := later(time.Now(), s.handshakes)
	s.reloads = earlier(later(s.reloads, start.Add(answerGap)).Add(reloadTime), start.Add(longestReload))
	s.mu.Unlock()
	return waitUntil(ctx, start)
}

// handshake returns when a brick's port may be told. Changes come in runs, one
// for each brick of a process, so it lets a run end before it holds back the next.
func (s *spacing) handshake(ctx context.Context) error {
	for limit := time.Now().Add(portTimeout); ; {
		s.mu.Lock()
		now := time.Now()
		start := earlier(later(now, s.reloads), now.Add(longestReload))
		claimed := !start.After(now) || !now.Before(limit)
		if claimed {
			s.handshakes = later(s.handshakes, start.Add(answerGap))
		} else {
			start = earlier(start, limit)
		}
		s.mu.Unlock()
		if err := waitUntil(ctx, start); err != nil || claimed {
			return err
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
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
