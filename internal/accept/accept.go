// Package accept takes a port's connections: it bounds how many are open, ends
// the dead ones, and is the loop of a server that is not an HTTP server.
package accept

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// All serves each connection in a goroutine of its own. When ctx ends it closes
// the listener, and returns once every call of serve has.
func All(ctx context.Context, listener net.Listener, serve func(context.Context, net.Conn)) {
	var wg sync.WaitGroup
	defer wg.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Out of descriptors, most likely. Give others time to close.
			time.Sleep(50 * time.Millisecond)
		default:
			wg.Go(func() { serve(ctx, conn) })
		}
	}
}
