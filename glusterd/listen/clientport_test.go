package listen

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/address"
)

func TestACallerWhoComesWhileASessionEndsIsServedByTheNext(t *testing.T) {
	socket, err := listenTCP(t.Context(), NewBinder(t.TempDir()), "clientaddress", address.Address{Host: "127.0.0.1"})
	require.NoError(t, err)
	defer socket.Close()
	open := func() (*ClientPort, <-chan struct{}) {
		listener, err := net.FileListener(socket)
		require.NoError(t, err)
		port, served := NewClientPort(listener, func(context.Context, net.Conn) {}, nil), make(chan struct{})
		go func() {
			defer close(served)
			port.Serve(t.Context())
		}()
		t.Cleanup(func() { <-served })
		return port, served
	}

	ending, ended := open()
	require.NoError(t, ending.Close())
	select {
	case <-ended:
	case <-time.After(30 * time.Second):
		require.FailNow(t, "the closed port still takes connections")
	}
	caller, err := net.Dial("tcp", ending.Addr().String())
	require.NoError(t, err)
	_, err = io.WriteString(caller, "GET")
	require.NoError(t, err)
	require.NoError(t, caller.Close())

	next, _ := open()
	conn, err := next.Accept()
	require.NoError(t, err)
	defer conn.Close()
	sent, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Equal(t, "GET", string(sent))
}
