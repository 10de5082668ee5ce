package membership

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/store"
)

// link is the etcd client's one connection. It goes to a single voter, which
// the probes choose. Given all the voters, etcd's client would send a share of
// its calls to a frozen one, and could not tell one generation from another.
type link struct {
	node *Node

	mu     sync.Mutex
	target uuid.UUID
	// chosen ends, and with it the connection, when the target changes.
	chosen context.Context
	drop   context.CancelFunc
}

func newLink(n *Node) *link {
	l := &link{node: n}
	l.chosen, l.drop = context.WithCancel(context.Background())
	return l
}

// clientConfig holds the settings that any etcd needs.
func clientConfig(endpoints []string) clientv3.Config {
	return clientv3.Config{
		Endpoints:            endpoints,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 2 * time.Second,
		MaxCallSendMsgSize:   2 * store.MaxRequestBytes,
		Logger:               zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, MaxDelay: retryDelay},
			MinConnectTimeout: 3 * time.Second,
		})},
	}
}

func (l *link) client() (*clientv3.Client, error) {
	// The address is never used, and dial does the TLS.
	cfg := clientConfig([]string{"http://voter.invalid:2379"})
	cfg.DialOptions = append(cfg.DialOptions, grpc.WithContextDialer(l.dial))
	return clientv3.New(cfg)
}

func (l *link) current() (uuid.UUID, context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.target, l.chosen
}

func (l *link) dial(ctx context.Context, _ string) (net.Conn, error) {
	target, chosen := l.current()
	if target == uuid.Nil {
		select {
		case <-chosen.Done():
			target, chosen = l.current()
		case <-ctx.Done():
			return nil, errors.New("no voter answers")
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(chosen, cancel)()

	var conn net.Conn
	var err error
	if target == l.node.self {
		conn, err = l.node.member.dial(ctx, embedded.ClientSocket)
	} else {
		conn, err = l.node.mesh.Dial(ctx, target, l.node.mesh.Status(target).EtcdClientAddress)
	}
	if err != nil {
		return nil, err
	}
	return linkConn{Conn: conn, forget: context.AfterFunc(chosen, func() { _ = conn.Close() })}, nil
}

type linkConn struct {
	net.Conn
	forget func() bool
}

func (c linkConn) Close() error {
	c.forget()
	return c.Conn.Close()
}

func (l *link) run(ctx context.Context) error {
	n := l.node
	return n.each(ctx, func() (time.Duration, bool) {
		statuses := n.mesh.Statuses()
		statuses[n.self] = mesh.PeerStatus{Heartbeat: mesh.Heartbeat{Member: n.member.describe(ctx, false)}, Prompt: true}

		l.mu.Lock()
		defer l.mu.Unlock()
		if next := chooseVoter(n.self, l.target, statuses); next != l.target {
			l.drop()
			l.target = next
			l.chosen, l.drop = context.WithCancel(context.Background())
		}
		return retryDelay, false
	})
}

// chooseVoter prefers a voter that has a leader; among equals its own, and
// then the one in use. If none answers, it stays with the one in use.
func chooseVoter(self, current uuid.UUID, statuses map[uuid.UUID]mesh.PeerStatus) uuid.UUID {
	others := slices.SortedFunc(maps.Keys(statuses), func(a, b uuid.UUID) int {
		// Each peer has an order of its own, which spreads them over the voters.
		return int(a[0]^self[0]) - int(b[0]^self[0])
	})
	order := append([]uuid.UUID{self, current}, others...)
	for _, needLeader := range []bool{true, false} {
		for _, id := range order {
			s := statuses[id]
			if s.Prompt && s.Member.Serving && !s.Member.Learner && (s.Member.Leader != 0 || !needLeader) {
				return id
			}
		}
	}
	return current
}
