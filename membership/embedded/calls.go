package embedded

import (
	"context"
	"sync"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// calls keeps clients' calls away from a closed database. A member closes its
// database before its listeners, and etcd's handlers panic on a closed one,
// which would end the whole daemon.
type calls struct {
	// stopping gives a channel that is closed if the member stops by itself.
	stopping func() <-chan struct{}
	// ended is done once close was called.
	ended context.Context
	end   context.CancelFunc

	running sync.RWMutex
}

func newCalls(stopping func() <-chan struct{}) *calls {
	c := &calls{stopping: stopping}
	c.ended, c.end = context.WithCancel(context.Background())
	return c
}

// close refuses new calls, cancels those in progress and waits for them.
func (c *calls) close() {
	c.end()
	c.running.Lock()
	defer c.running.Unlock()
}

func (c *calls) over() bool {
	select {
	case <-c.stopping():
		return true
	default:
		return c.ended.Err() != nil
	}
}

func (c *calls) track(ctx context.Context, call func(context.Context) error) (err error) {
	if !c.running.TryRLock() {
		return rpctypes.ErrGRPCStopped
	}
	defer c.running.RUnlock()
	if c.over() {
		return rpctypes.ErrGRPCStopped
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ended, cancel)()
	// A member that is removed stops by itself, and waits for no call.
	defer func() {
		if c.over() && (recover() != nil || err != nil) {
			err = rpctypes.ErrGRPCStopped
		}
	}()
	return call(ctx)
}

func (c *calls) serverOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(
			ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
		) (reply any, _ error) {
			err := c.track(ctx, func(ctx context.Context) (err error) {
				reply, err = handler(ctx, request)
				return err
			})
			return reply, err
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
			if info.IsClientStream {
				// Watches and lease renewals last until their connection ends,
				// and do not open the database themselves.
				return handler(server, stream)
			}
			return c.track(stream.Context(), func(context.Context) error { return handler(server, stream) })
		}),
	}
}
