package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// promiseTime is ample for a client to build a graph and ask for its ports.
const promiseTime = 2 * time.Second

// promises is how long this daemon has said that it will go on serving ports.
type promises struct {
	mu       sync.Mutex
	until    time.Time
	stopping bool
}

// PromisePorts readies the reported bricks for a client's new connections. Those
// take their timeouts from the volfile that a brick has by then.
func (s *Server) PromisePorts(ctx context.Context, report wire.Report) error {
	s.AwaitVolfiles(ctx, slices.Collect(maps.Keys(report.Bricks)))
	p := &s.promises
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping {
		return errors.New("the daemon is stopping")
	}
	p.until = time.Now().Add(promiseTime)
	return nil
}

// KeepPromises waits for the clients that were given a new graph on this daemon's
// word, and lets no more be. Call it before the client port is closed.
func (s *Server) KeepPromises() {
	p := &s.promises
	p.mu.Lock()
	p.stopping = true
	until := p.until
	p.mu.Unlock()
	time.Sleep(time.Until(until))
}
