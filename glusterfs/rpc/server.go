package rpc

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

const (
	// maxCallSize is ample: the largest call holds one path and a small dict.
	maxCallSize = 16 << 10
	// maxFetches bounds the volfile ids and the waiting fetches of one
	// connection. A process has one of each for every brick that it serves.
	maxFetches       = 1024
	maxRemoteFetches = 16
	// stallTimeout is how long a caller may take over sending or reading any
	// one message, and how long one that follows no volfile may be silent.
	stallTimeout = 30 * time.Second
)

// Server serves volfiles and the port map. It has no goroutines but those of
// the ServeConn calls in progress.
type Server struct {
	backend Backend
	log     logrus.FieldLogger
	spacing spacing

	mu       sync.Mutex
	sessions map[*session]struct{}
}

// NewServer returns a Server that answers from backend.
func NewServer(backend Backend, log logrus.FieldLogger) *Server {
	return &Server{backend: backend, log: log, sessions: map[*session]struct{}{}}
}

// session is one connection.
type session struct {
	*Server
	conn   net.Conn
	local  bool
	hangUp context.CancelCauseFunc
	// fetches holds the calls of the handshake program that wait for their turn.
	fetches chan call
	// changed holds a token while an announcement waits to be sent.
	changed chan struct{}
	// fetched holds each id that was asked for, and the digest of the last
	// text sent for it. Server.mu guards it.
	fetched map[volfile.ID]Digest
	// sent differs from fetched where a text stands for another. Server.mu guards it.
	sent map[volfile.ID]Digest
	// wirings holds the digest of those texts' wiring. Only fetches use it, and they take turns.
	wirings map[volfile.ID]Digest
	// barrierEnds is when the caller's newest graph may lower its barrier. Only fetches use it.
	barrierEnds time.Time
	// primed is set once prime has run. Fetches take turns, so it needs no lock.
	primed bool
	// portCalls counts those that wait for their answers.
	portCalls atomic.Int32

	writing sync.Mutex
}

// ServeConn serves a connection, from its first byte, until the caller hangs
// up or ctx ends. It closes the connection. The caller counts as local if the
// connection's local address is a Unix socket, which must therefore be open to
// the daemon's own user alone.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	_, local := conn.LocalAddr().(*net.UnixAddr)
	c := &session{
		Server: s, conn: conn, local: local, hangUp: hangUp,
		changed: make(chan struct{}, 1), fetched: map[volfile.ID]Digest{}, wirings: map[volfile.ID]Digest{},
		sent: map[volfile.ID]Digest{},
	}
	c.fetches = make(chan call, c.fetchLimit())
	s.mu.Lock()
	s.sessions[c] = struct{}{}
	s.mu.Unlock()

	// Calls that may wait take turns apart from the rest. They keep their
	// order, so an old volfile never overtakes a newer one.
	ports := make(chan call, c.fetchLimit())
	var workers sync.WaitGroup
	workers.Go(func() { hangUp(c.read(ctx, ports)) })
	workers.Go(func() { hangUp(each(ctx, c.fetches, func(next call) error { return c.answer(ctx, next) })) })
	workers.Go(func() {
		hangUp(each(ctx, ports, func(next call) error {
			defer c.portCalls.Add(-1)
			return c.answer(ctx, next)
		}))
	})
	workers.Go(func() { hangUp(each(ctx, c.changed, func(struct{}) error { return c.send(fetchAgain()) })) })

	<-ctx.Done()
	s.mu.Lock()
	delete(s.sessions, c)
	s.mu.Unlock()
	_ = conn.Close() // nothing is left to say on it
	workers.Wait()
	s.log.WithField("caller", conn.RemoteAddr()).WithError(context.Cause(ctx)).Debug("GlusterFS connection ended")
}

// each handles a channel's values until one fails or ctx ends.
func each[T any](ctx context.Context, values <-chan T, handle func(T) error) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case v := <-values:
			if err := handle(v); err != nil {
				return err
			}
		}
	}
}

func (c *session) fetchLimit() int {
	if c.local {
		return maxFetches
	}
	return maxRemoteFetches
}

var errTooManyFetches = errors.New("too many volfile fetches on one connection")

func (c *session) read(ctx context.Context, ports chan call) error {
	// A process that has asked for a volfile waits to hear of changes, and may
	// rightly be silent for ever. Any other remote caller came for a port.
	for follows := false; ; {
		record, err := c.nextRecord(follows)
		if err != nil {
			return err
		}
		next, err := decodeCall(record)
		if err != nil {
			return err
		}
		follows = follows || c.local || next.program.number == handshakeProgram && next.procedure == procGetspec
		slow := c.fetches
		if next.program.number == portmapProgram && next.procedure == procPortByBrick {
			slow = ports
			c.portCalls.Add(1)
		} else if next.program.number != handshakeProgram {
			if err := c.answer(ctx, next); err != nil {
				return err
			}
			continue
		}
		select {
		case slow <- next:
		default:
			return errTooManyFetches
		}
	}
}

// nextRecord gives a record stallTimeout from its first byte. That byte has as long,
// unless patient is set or the caller waits for a port.
func (c *session) nextRecord(patient bool) ([]byte, error) {
	first := make([]byte, 1)
	for {
		deadline := time.Now().Add(stallTimeout)
		if patient {
			deadline = time.Time{}
		}
		if err := c.conn.SetReadDeadline(deadline); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(c.conn, first); err == nil {
			break
		} else if !errors.Is(err, os.ErrDeadlineExceeded) || c.portCalls.Load() == 0 {
			return nil, err
		}
	}
	if err := c.conn.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return nil, err
	}
	return readRecord(io.MultiReader(bytes.NewReader(first), c.conn), maxCallSize)
}

func (c *session) send(message []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.conn.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return err
	}
	_, err := c.conn.Write(message)
	return err
}

// Announce tells every process that asked for a matching volfile, with or
// without success, to fetch it again. It never waits for a process. One that
// gets the text it already has does nothing. match must not call the Server.
func (s *Server) Announce(match func(volfile.ID) bool) {
	s.eachHolder(match, func(c *session, _ volfile.ID) {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	})
}

// Drop hangs up on every process that asked for a matching volfile. A mount
// goes on with its I/O, and turns to its next server.
func (s *Server) Drop(match func(volfile.ID) bool) {
	s.eachHolder(match, func(c *session, _ volfile.ID) { c.hangUp(ErrAskAnotherPeer) })
}

// NoteHolder notes that the processes which asked for holder were given the text
// of another volfile by other means.
func (s *Server) NoteHolder(holder, id volfile.ID, text string) {
	digest := DigestOf(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.sessions {
		// What a process has fetched since is newer.
		if _, ok := c.fetched[holder]; ok && c.fetched[id] == (Digest{}) {
			c.fetched[id] = digest
		}
	}
}

// Forget notes that no process holds a volfile any more.
func (s *Server) Forget(id volfile.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.sessions {
		delete(c.fetched, id)
		delete(c.sent, id)
	}
}

// Digest identifies the text of a volfile.
type Digest [sha256.Size]byte

// DigestOf returns the Digest of a text.
func DigestOf(text string) Digest { return sha256.Sum256([]byte(text)) }

// Holder is a connected process that was sent a volfile.
type Holder struct {
	ID volfile.ID
	// Digest is that of the text last sent.
	Digest Digest
}

// Holders lists who holds the matching volfiles, in no order.
func (s *Server) Holders(match func(volfile.ID) bool) []Holder {
	var holders []Holder
	s.eachHolder(match, func(c *session, id volfile.ID) {
		h := Holder{ID: id, Digest: c.fetched[id]}
		if h.Digest != (Digest{}) {
			holders = append(holders, h)
		}
	})
	return holders
}

func (s *Server) eachHolder(match func(volfile.ID) bool, do func(*session, volfile.ID)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.sessions {
		for id := range c.fetched {
			if match(id) {
				do(c, id)
			}
		}
	}
}
