package rpc

import (
	"context"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyAProcessThatFollowsAVolfileMayStaySilent(t *testing.T) {
	for name, c := range map[string]struct {
		do    func(caller)
		stays bool
	}{
		"a mount":                     {func(c caller) { c.mount("data") }, true},
		"a mount of a stopped volume": {func(c caller) { c.status(getspec("unknown")) }, true},
		"no call":                     {func(caller) {}, false},
		"a caller that has its port":  {func(c caller) { c.status(portmap(procPortByBrick)) }, false},
		"half a record": {func(c caller) {
			c.mount("data")
			_, err := c.Write(pingCall().encode()[:9])
			require.NoError(c.t, err)
		}, false},
		"an answer left unread": {func(c caller) { c.send(getspec("/data")) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conn := connect(t, newServer(), false)
				c.do(conn)
				time.Sleep(stallTimeout + time.Second)
				want := io.EOF
				if c.stays {
					want = os.ErrDeadlineExceeded
					require.NoError(t, conn.SetDeadline(time.Now().Add(30*24*time.Hour)))
				}
				_, err := conn.Read(make([]byte, 1))
				require.ErrorIs(t, err, want)
			})
		})
	}
}

// slowPorts takes longer to tell a port than a caller may be silent.
type slowPorts struct{ backend }

func (slowPorts) BeforePort(context.Context, string, bool) error {
	time.Sleep(3 * stallTimeout)
	return nil
}

func TestACallerMayWaitForAPortForAsLongAsItTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		server.backend = slowPorts{}
		conn := connect(t, server, false)
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Hour)))
		_, err := conn.Write(portmap(procPortByBrick).encode())
		require.NoError(t, err)
		_, err = readRecord(conn, maxCallSize)
		require.NoError(t, err)
	})
}
