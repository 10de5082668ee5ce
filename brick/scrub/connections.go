package scrub

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// A brick also falls behind while it runs, if a client loses it. No process heals a brick
// that it does not reach, and each asks for the port before it connects.
// So the checks that precede a start also precede that answer.

const (
	// mountTimeout bounds a mount's wait for a check, since it may need the brick for its quorum.
	mountTimeout = 2 * time.Second
	recheckPause = 250 * time.Millisecond
)

var errMergesUnchecked = errors.New("heals wait until the daemons of all replicas answer, since they could bring removed names back")

// connections has a brick checked before a process connects to it.
type connections struct {
	checks  *status.Controller
	quorate func() bool

	mu sync.Mutex
	// found has the bricks whose last check found merges.
	found map[uuid.UUID]merges
}

func newConnections(local status.Local, check func(context.Context, uuid.UUID) merges, quorate func() bool) *connections {
	c := &connections{quorate: quorate, found: map[uuid.UUID]merges{}}
	c.checks = local.NewController("connections", func(ctx context.Context, id uuid.UUID) time.Duration {
		found := check(ctx, id)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.found[id] = found
		if found == noMerges {
			delete(c.found, id)
		}
		return 0
	})
	return c
}

func (c *connections) last(id uuid.UUID) merges {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.found[id]
}

// await returns once a mount, or else a self-heal daemon, may connect to a brick.
//
// Until a mount has connected, each name that it removes stays on the brick, and a
// merge would bring it back. So where there is one, self-heal daemons come last.
func (c *connections) await(ctx context.Context, id uuid.UUID, healer bool) error {
	if !healer {
		limited, cancel := context.WithTimeout(ctx, mountTimeout)
		defer cancel()
		// A mount can be back before this daemon has heard from the others. A check that
		// takes too long goes on without the mount.
		for c.checks.Await(limited, []uuid.UUID{id}) == nil && c.last(id) == mergesUnknown && !c.quorate() {
			wake.After(limited, recheckPause)
		}
		return ctx.Err()
	}
	for began := time.Now(); ; {
		last := time.Since(began) >= status.ReconnectTime
		if err := c.checks.Await(ctx, []uuid.UUID{id}); err != nil {
			return err
		}
		switch found := c.last(id); {
		case found == mergesUnchecked || found == mergesUnknown:
			return errMergesUnchecked
		case found == noMerges || last:
			return nil
		case !wake.After(ctx, recheckPause):
			return ctx.Err()
		}
	}
}
