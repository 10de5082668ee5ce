package embedded

import (
	"bytes"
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

// refusalTimeout is twice the age that etcd asks of a connection before it
// changes the members. A refusal that lasts longer is no such wait.
const refusalTimeout = 2 * etcdserver.HealthInterval

// entriesRequest asks a member for its stream of log entries.
const entriesRequest = "GET /raft/stream/msgapp/"

// refusals is a run of changes to the members that etcd refused as unhealthy.
type refusals struct{ first, last time.Time }

// after takes etcd's answer to a change. It reports whether the run has outlasted
// the timeout, and then begins another.
func (r refusals) after(answer error, now time.Time) (_ refusals, lasting bool) {
	switch {
	case !errors.Is(answer, rpctypes.ErrGRPCUnhealthy):
		return refusals{}, false
	case now.Sub(r.last) >= refusalTimeout:
		return refusals{first: now, last: now}, false
	case now.Sub(r.first) >= refusalTimeout:
		return refusals{first: now, last: now}, true
	}
	return refusals{first: r.first, last: now}, false
}

// reconnector mends a member's view of which others are connected.
//
// etcd takes a member for away once any message to it fails, and for back only
// when a stream opens or a message sent outside the streams succeeds. A message
// from the time of an outage can fail after the streams are back. The member
// then stays away for as long as they hold, and etcd refuses to add or remove
// others.
//
// Each member has two streams from this one, and opens anew one that is closed.
// Only those for log entries are closed: the other stream has the heartbeats, and
// takes the entries meanwhile, so quorum holds even if no new connection works.
type reconnector struct {
	log logrus.FieldLogger
	// streams has the connection of each stream of entries as a key.
	streams sync.Map

	mu      sync.Mutex
	refused refusals
}

// track takes a connection that another member has made.
func (r *reconnector) track(conn net.Conn) net.Conn {
	return &trackedConn{Conn: conn, reconnector: r}
}

type trackedConn struct {
	net.Conn
	reconnector *reconnector
	// begun is done at the first write, which has the request's line.
	begun sync.Once
}

func (c *trackedConn) Write(data []byte) (int, error) {
	c.begun.Do(func() {
		if bytes.HasPrefix(data, []byte(entriesRequest)) {
			c.reconnector.streams.Store(c, nil)
		}
	})
	return c.Conn.Write(data)
}

func (c *trackedConn) Close() error {
	c.begun.Do(func() {})
	c.reconnector.streams.Delete(c)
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
	var lasting bool
	r.refused, lasting = r.refused.after(err, time.Now())
	if !lasting {
		return
	}
	r.log.Info("etcd still takes a member for disconnected; having the members connect anew")
	for stream := range r.streams.Range {
		_ = stream.(net.Conn).Close()
	}
}
