// Package mesh connects the daemons of a pool directly, with no store between
// them: typed calls over mutual TLS, the probes that say who is alive, and the
// handshake by which a stranger proves that it holds the secret.
package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

// ErrUnreachable is returned for a call to a peer that does not answer.
var ErrUnreachable = errors.New("the peer does not answer")

// Config is what a Mesh needs.
type Config struct {
	Self       uuid.UUID
	Generation uint64
	Certs      *identity.Certs
	Secret     []byte
	// Lease scales the probes: a silent peer is unreachable a little sooner
	// than its lease runs out.
	Lease time.Duration
	// Revoked reports whether an admission has been revoked.
	Revoked func(admission uuid.UUID) bool
	// Heartbeat describes this peer. With examine it also tests its member.
	Heartbeat func(ctx context.Context, examine bool) Heartbeat
	// OnGeneration is told of a generation that is higher than this peer's.
	OnGeneration func(generation uint64)
	// OnRemoved is told that the pool has revoked this peer's admission.
	OnRemoved func()
	// ErrorClasses lists errors that errors.Is still finds after a call.
	ErrorClasses []error
	Log          logrus.FieldLogger
}

// Mesh is one daemon's end of the connections.
type Mesh struct {
	cfg    Config
	routes *http.ServeMux
	// local holds each procedure's function, for calls to this peer.
	local map[string]any
	// added wakes Watch for a new contact.
	added chan struct{}

	mu       sync.Mutex
	contacts map[uuid.UUID]*contact
	changed  chan struct{}
}

// New returns a Mesh. Register its procedures before calling Serve.
func New(cfg Config) *Mesh {
	m := &Mesh{
		cfg:      cfg,
		routes:   http.NewServeMux(),
		local:    map[string]any{},
		added:    make(chan struct{}, 1),
		contacts: map[uuid.UUID]*contact{},
		changed:  make(chan struct{}),
	}
	heartbeat.Serve(m, m.answerProbe)
	return m
}

// callerKey holds a caller in a request's context.
type callerKey struct{}

// caller checks a connection's certificate, once for all its calls. It is
// called only after the handshake.
type caller func() (identity.Holder, error)

func (m *Mesh) callerOn(conn net.Conn) caller {
	opened := time.Now()
	return sync.OnceValues(func() (identity.Holder, error) {
		secured, ok := conn.(*tls.Conn)
		if !ok {
			return identity.Holder{}, identity.ErrStranger
		}
		return m.cfg.Certs.HolderAt(secured.ConnectionState(), opened)
	})
}

// Serve answers other daemons until ctx ends, and closes the listener.
func (m *Mesh) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:     m.routes,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(accept.Remember(ctx, conn), callerKey{}, m.callerOn(conn))
		},
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		MaxHeaderBytes:    16 << 10,
		IdleTimeout:       2 * idleTimeout,
		// Failed handshakes are the business of whoever made them.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(tls.NewListener(listener, m.serverTLS())) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	// Let answers that are on their way leave, such as that to a welcome.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	<-served //nolint:errcheck // It only says that the server was closed.
	return nil
}

// serverTLS ends the handshake with a stranger, unless it comes for an
// introduction. A removed peer gets further, so that it can be told so.
func (m *Mesh) serverTLS() *tls.Config {
	cfg := m.cfg.Certs.UncheckedTLS()
	cfg.VerifyConnection = func(conn tls.ConnectionState) error {
		if conn.ServerName == introductionName {
			return nil
		}
		_, err := m.cfg.Certs.Holder(conn)
		return err
	}
	return cfg
}

// Dial opens a TLS connection that succeeds only if the given peer is at the
// address, and has not been removed.
func (m *Mesh) Dial(ctx context.Context, peer uuid.UUID, address string) (net.Conn, error) {
	dialer := tls.Dialer{Config: m.cfg.Certs.TLS(func(h identity.Holder) bool {
		return h.PeerID == peer && !m.cfg.Revoked(h.Admission)
	})}
	return dialer.DialContext(ctx, "tcp", address)
}

const idleTimeout = time.Minute

// client speaks HTTP/1, in which giving up on a call closes its connection. A
// dead connection then costs one call, not all that would have shared it.
func (m *Mesh) client(peer uuid.UUID) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			// The transport lets a dial outlive the call that began it.
			ctx, cancel := context.WithTimeout(ctx, 2*m.probeTimeout())
			defer cancel()
			return m.Dial(ctx, peer, address)
		},
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     idleTimeout,
	}}
}
