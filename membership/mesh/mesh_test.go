package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	echo  Procedure[string, string] = "echo"
	knock Procedure[string, string] = "knock"
)

var errClassed = errors.New("a class of error")

// end is one daemon's mesh on loopback. It probes only when a test says so.
type end struct {
	*Mesh
	id      identity.Identity
	address string
	stop    func()

	served     atomic.Int32
	generation atomic.Uint64
	removed    atomic.Bool
	// drops is how many of the next probes it leaves unanswered.
	drops   atomic.Int32
	revoked sync.Map
}

func newPool(t *testing.T) identity.Identity {
	id, err := identity.Lone(uuid.New(), false)
	require.NoError(t, err)
	return id
}

func peerOf(pool identity.Identity) identity.Identity {
	pool.PeerID, pool.Admission = uuid.New(), uuid.New()
	return pool
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func start(t *testing.T, id identity.Identity, edits ...func(*Config)) *end {
	certs, err := identity.NewCerts(id, time.Hour, time.Now)
	require.NoError(t, err)
	listener, run := listen(t), uuid.New()
	log, _ := test.NewNullLogger()
	e := &end{id: id, address: listener.Addr().String()}
	cfg := Config{
		Self: id.PeerID, Generation: id.Generation, Certs: certs, Secret: []byte("secret"), Lease: time.Minute, Log: log,
		Revoked: func(admission uuid.UUID) bool {
			_, revoked := e.revoked.Load(admission)
			return revoked
		},
		Heartbeat: func(context.Context, bool) Heartbeat {
			if e.drops.Add(-1) >= 0 {
				panic(http.ErrAbortHandler)
			}
			return Heartbeat{PeerID: id.PeerID, Run: run, Generation: id.Generation, Presence: state.Presence{PeerAddress: e.address}}
		},
		OnGeneration: e.generation.Store,
		OnRemoved:    func() { e.removed.Store(true) },
		ErrorClasses: []error{errClassed},
	}
	for _, edit := range edits {
		edit(&cfg)
	}
	e.Mesh = New(cfg)
	serve := func(_ context.Context, text string) (string, error) {
		if e.served.Add(1); text == "" {
			return "", fmt.Errorf("no text: %w", errClassed)
		}
		return text, nil
	}
	echo.Serve(e.Mesh, serve)
	knock.ServeStrangers(e.Mesh, serve)
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { _ = e.Serve(ctx, listener) })
	e.stop = func() { cancel(); wg.Wait() }
	t.Cleanup(e.stop)
	return e
}

func (e *end) meet(t *testing.T, other *end) (Heartbeat, bool) {
	e.SetContacts(map[uuid.UUID]string{other.id.PeerID: other.address}, true)
	return e.Probe(t.Context(), other.id.PeerID, false)
}

func pair(t *testing.T) (a, b *end) {
	pool := newPool(t)
	a, b = start(t, peerOf(pool)), start(t, peerOf(pool))
	_, ok := a.meet(t, b)
	require.True(t, ok)
	return a, b
}

func (e *end) knockAt(t *testing.T, address string) error {
	in, err := e.Introduce(t.Context(), address)
	require.NoError(t, err)
	defer in.Close()
	_, err = knock.CallStranger(t.Context(), in, "hello")
	return err
}

func TestPeersCallEachOtherUntilOneStops(t *testing.T) {
	a, b := pair(t)
	answer, err := echo.Call(t.Context(), a.Mesh, b.id.PeerID, "hello")
	require.NoError(t, err)
	require.Equal(t, "hello", answer)
	_, err = echo.Call(t.Context(), a.Mesh, b.id.PeerID, "")
	require.ErrorIs(t, err, errClassed)

	b.stop()
	_, err = echo.Call(t.Context(), a.Mesh, b.id.PeerID, "hello")
	require.ErrorIs(t, err, ErrUnreachable)
	require.True(t, a.Status(b.id.PeerID).Refused)
	require.False(t, a.Answers(t.Context(), b.id.PeerID))
}

func TestOneUnansweredProbeDoesNotMakeAPeerDead(t *testing.T) {
	a, b := pair(t)
	// net/http sends the probe a second time by itself.
	b.drops.Store(2)
	require.True(t, a.Answers(t.Context(), b.id.PeerID))
}

func TestOnlyTheExpectedPeerOfThePoolIsTakenForIt(t *testing.T) {
	a, b := pair(t)
	_, err := a.ProbeAt(t.Context(), uuid.New(), b.address)
	require.ErrorIs(t, err, identity.ErrStranger)
	namesake := newPool(t)
	namesake.PeerID = b.id.PeerID
	_, err = a.ProbeAt(t.Context(), b.id.PeerID, start(t, namesake).address)
	require.ErrorIs(t, err, identity.ErrStranger)
}

func TestAnIntroductionNeedsTheSecretOnBothSides(t *testing.T) {
	host, guest := start(t, newPool(t)), start(t, newPool(t))
	require.NoError(t, host.knockAt(t, guest.address))

	other := start(t, newPool(t), func(c *Config) { c.Secret = []byte("another") })
	require.ErrorIs(t, host.knockAt(t, other.address), ErrWrongSecret)
	require.ErrorIs(t, other.knockAt(t, host.address), ErrWrongSecret)
	require.Zero(t, other.served.Load()+host.served.Load())
}

func TestTheSecretAloneOpensNoProcedureOfPeers(t *testing.T) {
	stranger, peer := start(t, newPool(t)), start(t, newPool(t))
	in, err := stranger.Introduce(t.Context(), peer.address)
	require.NoError(t, err)
	defer in.Close()
	_, err = echo.CallStranger(t.Context(), in, "hello")
	require.Error(t, err)
	require.Zero(t, peer.served.Load())
}

func TestAProofIsWorthlessOnAnotherConnection(t *testing.T) {
	host, guest, relay := start(t, newPool(t)), start(t, newPool(t)), listen(t)
	onward, err := start(t, newPool(t)).Introduce(t.Context(), guest.address)
	require.NoError(t, err)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer onward.Close()
	// The relay ends the TLS and passes every byte on, the proof included.
	wg.Go(func() {
		if plain, err := relay.Accept(); err == nil {
			conn := tls.Server(plain, onward.mesh.cfg.Certs.UncheckedTLS())
			wg.Go(func() { _, _ = io.Copy(conn, onward.conn) })
			_, _ = io.Copy(onward.conn, conn)
			_ = plain.Close()
		}
	})
	require.ErrorIs(t, host.knockAt(t, relay.Addr().String()), ErrWrongSecret)
	require.Zero(t, guest.served.Load())
}

func TestARevokedCallerIsRefusedOnItsOpenConnectionAndLearnsWhy(t *testing.T) {
	a, b := pair(t)
	b.revoked.Store(a.id.Admission, true)
	_, err := echo.Call(t.Context(), a.Mesh, b.id.PeerID, "hello")
	require.ErrorContains(t, err, "removed from the pool")
	require.Zero(t, b.served.Load())
	_, ok := a.meet(t, b)
	require.False(t, ok)
	require.True(t, a.removed.Load())
	_, err = b.ProbeAt(t.Context(), a.id.PeerID, a.address)
	require.ErrorIs(t, err, identity.ErrStranger)
}

func TestOnlyProbesCrossGenerationsAndTheLowerOneYields(t *testing.T) {
	pool := newPool(t)
	recovered := peerOf(pool)
	recovered.Generation = 2
	high, asking, asked := start(t, recovered), start(t, peerOf(pool)), start(t, peerOf(pool))
	_, ok := asking.meet(t, high)
	require.False(t, ok)
	_, ok = high.meet(t, asked)
	require.False(t, ok)
	require.Equal(t, []uint64{0, 2, 2}, []uint64{high.generation.Load(), asking.generation.Load(), asked.generation.Load()})

	var refusal *failure
	require.ErrorAs(t, asking.post(t.Context(), asking.client(recovered.PeerID), high.address, string(echo), "hello", new(string)), &refusal)
	require.Equal(t, http.StatusConflict, refusal.status)

	// What a superseded store revoked does not count.
	asked.revoked.Store(recovered.Admission, true)
	high.meet(t, asked)
	require.False(t, high.removed.Load())
}

func TestAConnectionOutlivesTheCertificateThatOpenedIt(t *testing.T) {
	pool := newPool(t)
	var ahead atomic.Int64
	clock := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	id := peerOf(pool)
	certs, err := identity.NewCerts(id, time.Hour, clock)
	require.NoError(t, err)
	a, b := start(t, peerOf(pool)), start(t, id, func(c *Config) { c.Certs = certs })
	for range 2 {
		_, ok := a.meet(t, b)
		require.True(t, ok)
		ahead.Add(int64(2 * time.Hour))
	}
}

func TestASecondRunOfAPeerIsToldOfTheFirstAndDoesNotDisplaceIt(t *testing.T) {
	a, b := pair(t)
	beat, _ := b.meet(t, a)
	require.Empty(t, beat.DuplicateAt)
	duplicate := start(t, b.id)
	beat, _ = duplicate.meet(t, a)
	require.Equal(t, b.address, beat.DuplicateAt)
	beat, _ = a.meet(t, b)
	require.Equal(t, b.address, beat.PeerAddress)

	b.stop()
	require.False(t, a.Answers(t.Context(), b.id.PeerID))
	beat, _ = a.meet(t, b)
	require.Equal(t, duplicate.address, beat.PeerAddress, "the address moves once the old one is dead")
}
