package embedded

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

func TestOnlyAnUnbrokenRunOfRefusalsIsLasting(t *testing.T) {
	for name, c := range map[string]struct{ asked, granted, lasting []int }{
		"the wait for a new connection": {asked: []int{0, 1, 2, 3, 4, 5, 6}},
		"two waits in a row":            {asked: []int{0, 4, 5, 6, 10, 11}, granted: []int{5, 11}},
		"refusals far apart":            {asked: []int{0, 4, 60, 64, 3600}},
		"a run":                         {asked: []int{0, 4, 9, 10}, lasting: []int{10}},
		"new connections get time":      {asked: []int{0, 5, 10, 11, 15, 19, 21}, lasting: []int{10, 21}},
	} {
		var run refusals
		var found []int
		start := time.Now()
		for _, second := range c.asked {
			answer, lasting := rpctypes.ErrGRPCUnhealthy, false
			if slices.Contains(c.granted, second) {
				answer = nil
			}
			run, lasting = run.after(answer, start.Add(time.Duration(second)*time.Second))
			if lasting {
				found = append(found, second)
			}
		}
		require.Equal(t, c.lasting, found, name)
	}
}

// outage takes away the streams on which the first member writes to the second,
// and holds what it sends in their place until they are back.
type outage struct {
	mu sync.Mutex
	// streams counts the reads from each.
	streams       map[net.Conn]int
	shut, holding bool
	held, ended   int
	fail          chan struct{}
}

func (o *outage) locked(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f()
}

func (o *outage) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	eventually(t, what, func(context.Context) (err error) {
		o.locked(func() {
			if !holds() {
				err = errors.New("it is not so")
			}
		})
		return err
	})
}

// streaming reports whether both streams have carried more than their headers.
func (o *outage) streaming() bool {
	working := 0
	for _, reads := range o.streams {
		if reads > 1 {
			working++
		}
	}
	return working == 2
}

type streamEnd struct {
	net.Conn
	*outage
}

func (c streamEnd) Write(request []byte) (_ int, err error) {
	c.locked(func() {
		if c.shut {
			err = net.ErrClosed
		} else if bytes.HasPrefix(request, []byte("GET /raft/stream/")) {
			c.streams[c.Conn] = 0
		}
	})
	if err != nil {
		return 0, err
	}
	return c.Conn.Write(request)
}

func (c streamEnd) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	c.locked(func() {
		if _, stream := c.streams[c.Conn]; stream && err == nil {
			c.streams[c.Conn]++
		} else if stream {
			// Only the member ends a stream that is still listed.
			delete(c.streams, c.Conn)
			c.holding = false
			c.ended++
		}
	})
	return n, err
}

type messageEnd struct {
	net.Conn
	*outage
}

func (c messageEnd) Write(request []byte) (int, error) {
	hold := false
	c.locked(func() {
		hold = c.holding && bytes.HasPrefix(request, []byte("POST /raft "))
		if hold {
			c.held++
		}
	})
	if hold {
		<-c.fail
		return 0, net.ErrClosed
	}
	return c.Conn.Write(request)
}

func TestAMemberCanBeAddedAfterAMessageFromAnOutageHasFailedLate(t *testing.T) {
	t.Parallel()
	third := listen(t)
	o := &outage{streams: map[net.Conn]int{}, fail: make(chan struct{})}
	client := startPair(t,
		func(conn net.Conn) net.Conn { return streamEnd{conn, o} },
		func(conn net.Conn) net.Conn { return messageEnd{conn, o} })
	failHeld := sync.OnceFunc(func() { close(o.fail) })
	defer failHeld()

	o.await(t, "the streams are up", o.streaming)
	o.locked(func() {
		o.shut, o.holding, o.ended = true, true, 0
		for stream := range o.streams {
			_ = stream.Close()
		}
		clear(o.streams)
	})
	o.await(t, "a message is sent outside the streams", func() bool { return o.held > 0 })
	o.locked(func() { o.shut = false })
	o.await(t, "the streams are back", o.streaming)
	failHeld()
	eventually(t, "both members take a write", func(ctx context.Context) error {
		_, err := client.Put(ctx, "key", "value")
		return err
	})

	eventually(t, "a third member is added", func(ctx context.Context) error {
		_, err := client.MemberAddAsLearner(ctx, []string{URL(third.Addr().String())})
		return err
	})
	o.locked(func() { require.Equal(t, 1, o.ended, "the member ends one stream, and keeps the other") })
}
