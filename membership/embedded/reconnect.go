package embedded

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"google.golang.org/grpc"
)

// refusalPatience is twice the age that etcd asks of a connection before it
// changes the members. A refusal that lasts longer is no such wait.
const refusalPatience = 2 * etcdserver.HealthInterval

// refusals is a run of changes to the members that etcd refused as unhealthy.
type refusals struct{ first, last time.Time }

// add reports whether the run has outlasted the patience, and then begins another.
func (r refusals) add(now time.Time) (_ refusals, lasting bool) {
	switch {
	case now.Sub(r.last) >= refusalPatience:
	case now.Sub(r.first) >= refusalPatience:
		lasting = true
	default:
		return refusals{first: r.first, last: now}, false
	}
	return refusals{first: now, last: now}, lasting
}

// reconnector mends a member's view of which others are connected.
//
// etcd takes a member for away once any message to it fails, and for back only
// when a stream is opened or a message outside the streams arrives. A message
// from the time of an outage can fail after the streams are back. The member
// then stays away for as long as they hold, and etcd refuses to add or remove
// others. Closing its connections makes it open its streams anew.
type reconnector struct {
	log logrus.FieldLogger

	mu      sync.Mutex
	refused refusals
	// held ends, and with it the other members' connections, at each mending.
	held context.Context
	drop context.CancelFunc
}

func newReconnector(log logrus.FieldLogger) *reconnector {
	r := &reconnector{log: log}
	r.held, r.drop = context.WithCancel(context.Background())
	return r
}

// track takes a connection that another member has made.
func (r *reconnector) track(conn net.Conn) net.Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &trackedConn{Conn: conn, forget: context.AfterFunc(r.held, func() { _ = conn.Close() })}
}

type trackedConn struct {
	net.Conn
	forget func() bool
}

func (c *trackedConn) Close() error {
	c.forget()
	return c.Conn.Close()
}

func (r *reconnector) serverOption() grpc.ServerOption {
	return grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		reply, err := handler(ctx, request)
		switch request.(type) {
		case *pb.MemberAddRequest, *pb.MemberRemoveRequest:
			r.answered(err)
		}
		return reply, err
	})
}

func (r *reconnector) answered(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !errors.Is(err, rpctypes.ErrGRPCUnhealthy) {
		r.refused = refusals{}
		return
	}
	var lasting bool
	if r.refused, lasting = r.refused.add(time.Now()); lasting {
		r.log.Info("etcd still takes a member for disconnected; having the members connect anew")
		r.drop()
		r.held, r.drop = context.WithCancel(context.Background())
	}
}
