package accept

import (
	"crypto/tls"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
)

// port is a guarded listener on loopback, where every 127.x address is a host.
type port struct {
	net.Listener
	t   *testing.T
	log *test.Hook
}

func newPort(t *testing.T, limits Limits) port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	log, hook := test.NewNullLogger()
	return port{Guard(listener, limits, log), t, hook}
}

// from connects from a host, and returns the server's end.
func (p port) from(host byte) net.Conn {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, host)}}
	far, err := dialer.Dial("tcp", p.Addr().String())
	require.NoError(p.t, err)
	near, err := p.Accept()
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _, _ = far.Close(), near.Close() })
	return near
}

func open(conns ...net.Conn) (are []bool) {
	for _, conn := range conns {
		are = append(are, conn.SetDeadline(time.Time{}) == nil)
	}
	return are
}

func TestACrowdDisplacesOnlyItself(t *testing.T) {
	p := newPort(t, Limits{Strangers: 3, Proved: 1})
	slow, proved, held := p.from(1), p.from(2), p.from(2)
	Prove(tls.Server(proved, nil))
	Hold(held)
	var crowd []net.Conn
	for range 5 {
		crowd = append(crowd, p.from(2))
	}
	require.Equal(t, []bool{true, true, true}, open(slow, proved, held))
	require.Equal(t, []bool{false, false, false, true, true}, open(crowd...))
	require.Len(t, p.log.AllEntries(), 1)
	require.Equal(t, "127.0.0.2", p.log.LastEntry().Data["host"])
}

func TestAmongEqualHostsTheOldestConnectionGoes(t *testing.T) {
	p := newPort(t, Limits{Strangers: 2})
	require.Equal(t, []bool{false, false, true, true}, open(p.from(4), p.from(3), p.from(2), p.from(1)))
}

func TestProvedConnectionsAreBoundedToo(t *testing.T) {
	p := newPort(t, Limits{Strangers: 4, Proved: 2})
	conns := []net.Conn{p.from(1), p.from(2), p.from(2)}
	for _, conn := range conns {
		Prove(conn)
		Prove(conn)
	}
	require.Equal(t, []bool{true, false, true}, open(conns...))
}

func TestAClosedConnectionTakesNoRoom(t *testing.T) {
	p := newPort(t, Limits{Strangers: 2, Proved: 1})
	first, gone := p.from(1), p.from(1)
	release := Hold(gone)
	require.NoError(t, gone.Close())
	release()
	require.NoError(t, p.from(1).Close())
	require.Equal(t, []bool{true, true}, open(first, p.from(1)))
}

func TestAReleasedConnectionIsTheNewestStranger(t *testing.T) {
	p := newPort(t, Limits{Strangers: 1})
	held := p.from(1)
	release := Hold(held)
	other := p.from(1)
	release()
	require.Equal(t, []bool{true, false}, open(held, other))
	p.from(1)
	require.Equal(t, []bool{false}, open(held))
}

func TestAReaderThatNeverReadsIsCutOff(t *testing.T) {
	conn := newPort(t, Limits{Strangers: 1}).from(1)
	require.NoError(t, CloseWhenDead(conn, 300*time.Millisecond))
	require.NoError(t, conn.SetWriteDeadline(time.Now().Add(time.Minute)))
	_, err := conn.Write(make([]byte, 64<<20))
	require.ErrorIs(t, err, syscall.ETIMEDOUT)
}
