package member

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

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Link is the etcd client's one connection. It goes to a single voter, which
// the probes choose. Given all the voters, etcd's client would send a share of
// its calls to a frozen one, and could not tell one generation from another.
type Link struct {
	mu     sync.Mutex
	target target
	drop   context.CancelFunc
}

// target is the voter that a Link goes to. Until one is chosen, only chosen is set.
type target struct {
	peer uuid.UUID
	dial func(context.Context) (net.Conn, error)
	// chosen ends, and with it the connection, when the target changes.
	chosen context.Context
}

// NewLink returns a Link that goes nowhere until it runs.
func NewLink() *Link {
	l := &Link{}
	l.target.chosen, l.drop = context.WithCancel(context.Background())
	return l
}

// ClientConfig holds the settings that any etcd needs.
func ClientConfig(endpoints []string) clientv3.Config {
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

// NewClient returns an etcd client that connects through the Link.
func (l *Link) NewClient() (*clientv3.Client, error) {
	// The address is never used, and dial does the TLS.
	cfg := ClientConfig([]string{"http://voter.invalid:2379"})
	cfg.DialOptions = append(cfg.DialOptions, grpc.WithContextDialer(l.dial))
	return clientv3.New(cfg)
}

// Voter is the peer that the Link goes to, or uuid.Nil.
func (l *Link) Voter() uuid.UUID { return l.current().peer }

func (l *Link) current() target {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.target
}

func (l *Link) dial(ctx context.Context, _ string) (net.Conn, error) {
	to := l.current()
	if to.peer == uuid.Nil {
		select {
		case <-to.chosen.Done():
			to = l.current()
		case <-ctx.Done():
			return nil, errors.New("no voter answers")
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(to.chosen, cancel)()

	conn, err := to.dial(ctx)
	if err != nil {
		return nil, err
	}
	return linkConn{Conn: conn, forget: context.AfterFunc(to.chosen, func() { _ = conn.Close() })}, nil
}

type linkConn struct {
	net.Conn
	forget func() bool
}

func (c linkConn) Close() error {
	c.forget()
	return c.Conn.Close()
}

// Run keeps the Link at the best voter for the peer of a Member, until ctx ends. It needs
// no quorum. The Member is given only now, because it is built on the Link's client.
func (l *Link) Run(ctx context.Context, own *Member, metrics *controller.Metrics) {
	controller.New(controller.Config[controller.Only]{
		Name: "store-link", Sources: own.cfg.View.Sources(), Metrics: metrics,
		Reconcile: func(ctx context.Context, _ controller.Only) (controller.Result, error) {
			l.choose(ctx, own)
			return controller.Result{After: wake.UntilBeat(retryDelay)}, nil
		},
	}).Run(ctx)
}

func (l *Link) choose(ctx context.Context, own *Member) {
	self, probes := own.cfg.Self, own.cfg.Mesh
	statuses := probes.Statuses()
	statuses[self] = mesh.PeerStatus{Heartbeat: mesh.Heartbeat{Member: own.Describe(ctx, false)}, Prompt: true}

	l.mu.Lock()
	defer l.mu.Unlock()
	next := chooseVoter(self, l.target.peer, statuses)
	if next == l.target.peer {
		return
	}
	l.drop()
	l.target = target{peer: next, dial: func(ctx context.Context) (net.Conn, error) {
		if next == self {
			return own.Dial(ctx, embedded.ClientSocket)
		}
		return probes.Dial(ctx, next, probes.Status(next).EtcdClientAddress)
	}}
	l.target.chosen, l.drop = context.WithCancel(context.Background())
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
