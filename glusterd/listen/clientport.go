package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/internal/accept"
)

// firstByteTimeout is how long a new connection may stay silent.
const firstByteTimeout = 30 * time.Second

// ClientPort shares one port between GlusterFS's protocol and REST, which
// their first byte tells apart. It is the net.Listener of the REST server.
type ClientPort struct {
	listener net.Listener
	serveRPC func(context.Context, net.Conn)
	tls      *tls.Config

	rest   chan net.Conn
	closed chan struct{}
	close  sync.Once
}

// NewClientPort returns a ClientPort that has yet to Serve. restTLS is nil for plain HTTP.
func NewClientPort(listener net.Listener, serveRPC func(context.Context, net.Conn), restTLS *tls.Config) *ClientPort {
	return &ClientPort{listener: listener, serveRPC: serveRPC, tls: restTLS, rest: make(chan net.Conn), closed: make(chan struct{})}
}

// Serve sorts the connections until ctx ends.
func (p *ClientPort) Serve(ctx context.Context) { accept.All(ctx, p.listener, p.sort) }

func (p *ClientPort) sort(ctx context.Context, conn net.Conn) {
	first, err := peek(ctx, conn)
	if err != nil {
		_ = conn.Close()
		return
	}
	if rpc.StartsRecord(first) {
		p.serveRPC(ctx, conn)
		return
	}
	if p.tls != nil {
		conn = tls.Server(conn, p.tls)
	}
	select {
	case p.rest <- conn:
	case <-p.closed:
		_ = conn.Close()
	}
}

// peek waits for a connection's first byte and leaves it in the socket.
func peek(ctx context.Context, conn net.Conn) (byte, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var (
		first   [1]byte
		n       int
		recvErr error
	)
	err = errors.Join(conn.SetReadDeadline(time.Now().Add(firstByteTimeout)), raw.Read(func(fd uintptr) bool {
		n, _, recvErr = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(recvErr, syscall.EAGAIN)
	}))
	if err == nil && n < 1 {
		err = net.ErrClosed
	}
	return first[0], errors.Join(err, conn.SetReadDeadline(time.Time{}))
}

// Accept returns the next connection that is for REST.
func (p *ClientPort) Accept() (net.Conn, error) {
	select {
	case conn := <-p.rest:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// Close takes no more connections, which leaves new callers waiting for the next
// session. GlusterFS's open ones are served until the context of serve ends.
func (p *ClientPort) Close() error {
	p.close.Do(func() {
		_ = p.listener.Close()
		close(p.closed)
	})
	return nil
}

// Addr is that of the port.
func (p *ClientPort) Addr() net.Addr { return p.listener.Addr() }
