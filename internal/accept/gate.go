package accept

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
)

const (
	// deadAfter ends a connection whose far end acknowledges nothing for this
	// long: its host is gone, or it does not read. A quiet caller on a live
	// host is safe, because its kernel answers the keep-alive probes. It is
	// above GlusterFS's ping timeout, so what a mount rides out, so does this.
	deadAfter  = 45 * time.Second
	probeEvery = 15 * time.Second
	// warnEvery keeps a crowd from filling the log.
	warnEvery = time.Minute
)

// Limits bounds the open connections of one port. The two kinds are counted
// apart, so no number of strangers costs a proved caller its connection.
type Limits struct {
	// Strangers have proved nothing yet. Every connection begins as one.
	Strangers int
	// Proved connections are those for which Prove was called.
	Proved int
}

type gate struct {
	net.Listener
	log logrus.FieldLogger

	mu                sync.Mutex
	strangers, proved *room
	warned            time.Time
}

// Guard puts limits on a TCP listener. A connection past a limit is let in, and
// the oldest of its kind from the host that has the most is closed. Refusing
// the newcomer instead would give the port to whoever filled it first.
func Guard(listener net.Listener, limits Limits, log logrus.FieldLogger) net.Listener {
	return &gate{
		Listener: listener, log: log.WithField("port", listener.Addr().String()),
		strangers: newRoom("unproved", limits.Strangers), proved: newRoom("proved", limits.Proved),
	}
}

func (g *gate) Accept() (net.Conn, error) {
	plain, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &guarded{TCPConn: plain.(*net.TCPConn), gate: g}
	c.host, _, _ = net.SplitHostPort(plain.RemoteAddr().String())
	// These fail only on a connection that has already ended.
	_ = c.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: probeEvery, Interval: probeEvery})
	_ = CloseWhenDead(c, deadAfter)
	c.move(g.strangers)
	return c, nil
}

// guarded is a connection that came through a gate, whose mutex guards room
// and closed.
type guarded struct {
	*net.TCPConn
	gate *gate
	host string

	room   *room
	closed bool
}

// move counts the connection in another room, or in none.
func (c *guarded) move(to *room) {
	g := c.gate
	g.mu.Lock()
	if c.closed || c.room == to {
		g.mu.Unlock()
		return
	}
	c.leave()
	var evicted *guarded
	c.room = to
	if to != nil {
		evicted = to.enter(c)
	}
	if evicted == nil {
		g.mu.Unlock()
		return
	}
	evicted.leave()
	evicted.closed = true
	warn := time.Since(g.warned) > warnEvery
	if warn {
		g.warned = time.Now()
	}
	g.mu.Unlock()

	_ = evicted.TCPConn.Close()
	if warn {
		g.log.WithField("host", evicted.host).
			Warnf("the limit of %d %s connections is reached; closing the oldest of the host that has the most", to.size, to.kind)
	}
}

func (c *guarded) leave() {
	if c.room != nil {
		c.room.remove(c)
		c.room = nil
	}
}

func (c *guarded) Close() error {
	c.gate.mu.Lock()
	c.leave()
	c.closed = true
	c.gate.mu.Unlock()
	return c.TCPConn.Close()
}

func guardedBy(conn net.Conn) (*guarded, bool) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	c, ok := conn.(*guarded)
	return c, ok
}

// Prove counts a connection as proved from now on. Like Hold, it sees through
// TLS, and does nothing to a connection that came through no Guard.
func Prove(conn net.Conn) {
	if c, ok := guardedBy(conn); ok {
		c.move(c.gate.proved)
	}
}

// Hold keeps a connection from being closed for another's sake until release,
// which makes it the newest stranger. The caller must bound how many it holds.
func Hold(conn net.Conn) (release func()) {
	c, ok := guardedBy(conn)
	if !ok {
		return func() {}
	}
	c.move(nil)
	return func() { c.move(c.gate.strangers) }
}

// CloseWhenDead has the kernel end a guarded connection once its far end has
// taken no data, or answered no probe, for the given time.
func CloseWhenDead(conn net.Conn, after time.Duration) error {
	c, ok := guardedBy(conn)
	if !ok {
		return errors.ErrUnsupported
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var setErr error
	err = raw.Control(func(fd uintptr) {
		setErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(after.Milliseconds()))
	})
	return errors.Join(err, setErr)
}
