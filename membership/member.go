package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// examineTimeout is shorter than the time that a prober waits.
	examineTimeout = 800 * time.Millisecond
	// lostDelay is how long a member that cannot start waits to be replaced
	// before it tries its data again. Without quorum nobody can replace it,
	// and the cause may have passed: a failing disk, say.
	lostDelay = 15 * time.Second
	// crashNote, in the run directory, carries a crash over the restart.
	crashNote = "crashed"
)

var (
	errUnseated = errors.New("this peer no longer has its seat")
	errStopped  = errors.New("etcd stopped by itself")
	errStranded = errors.New("the machine has lost an address, so the member connects anew")
)

// member runs this peer's etcd member for as long as the peer has a seat.
type member struct {
	node   *Node
	dir    embedded.Dir
	runDir string
	// open is set once the running member may take clients.
	open atomic.Bool

	mu     sync.Mutex
	phase  mesh.Phase
	server *embedded.Server
}

func newMember(n *Node) *member {
	m := &member{node: n, dir: embedded.DirIn(n.cfg.StateDir), runDir: filepath.Join(n.cfg.RunDir, "etcd")}
	if n.cfg.Identity.Get().MemberID != 0 {
		m.phase = mesh.Starting
	}
	return m
}

// running returns the server, or nil.
func (m *member) running() *embedded.Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.server
}

func (m *member) set(phase mesh.Phase, server *embedded.Server) {
	m.mu.Lock()
	m.phase, m.server = phase, server
	m.mu.Unlock()
	m.node.mesh.Announce()
}

func (m *member) describe(ctx context.Context, examine bool) mesh.Member {
	m.mu.Lock()
	phase, server := m.phase, m.server
	m.mu.Unlock()
	if server == nil {
		return mesh.Member{ID: m.node.cfg.Identity.Get().MemberID, Phase: phase}
	}
	healthy := examine && server.Examine(ctx, examineTimeout) == nil
	s := server.Status()
	return mesh.Member{
		ID: server.ID(), Phase: phase, Healthy: healthy,
		Serving: m.open.Load(), Learner: s.Learner, Leader: s.Leader, Index: s.Index, Size: s.Size, InUse: s.InUse,
	}
}

// leading returns the server if it is the leader, or nil.
func (m *member) leading() *embedded.Server {
	if server := m.running(); server != nil && server.Status().Leader == server.ID() {
		return server
	}
	return nil
}

func (m *member) leaderChanged() <-chan struct{} {
	if server := m.running(); server != nil {
		return server.LeaderChanged()
	}
	return nil
}

func (m *member) dial(ctx context.Context, socket embedded.Socket) (net.Conn, error) {
	if server := m.running(); server != nil && (socket != embedded.ClientSocket || m.open.Load()) {
		return server.Dial(ctx, socket)
	}
	return nil, net.ErrClosed
}

func (m *member) run(ctx context.Context) error {
	if err := os.MkdirAll(m.runDir, 0o700); err != nil {
		return err
	}
	for ctx.Err() == nil {
		var server *embedded.Server
		var err error
		switch id := m.node.cfg.Identity.Get(); {
		case id.MemberID != 0:
			server, err = m.resume(ctx)
		case id.Founding:
			// Nobody could replace the only member, so a failure is final.
			if server, err = m.found(ctx, id); err != nil {
				return fmt.Errorf("start the pool's store: %w", err)
			}
		default:
			server, err = m.join(ctx)
		}
		if err == nil {
			err = m.supervise(ctx, server)
		}
		if err := m.afterStop(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) start(join map[string]string) (*embedded.Server, error) {
	n := m.node
	if err := m.writeCertificates(); err != nil {
		return nil, err
	}
	server, err := embedded.Start(embedded.Config{
		Name:          n.self.String(),
		DataDir:       string(m.dir),
		RunDir:        m.runDir,
		PeerAddress:   n.Presence().EtcdPeerAddress,
		ClientAddress: n.Presence().EtcdClientAddress,
		Join:          join,
		Token:         embedded.Token(n.epoch),
		Quota:         n.cfg.Quota,
		Log:           n.log,
	})
	crash.Point("started a member")
	return server, err
}

func (m *member) writeCertificates() error {
	pem, err := m.node.certs.PEM()
	if err != nil {
		return err
	}
	return embedded.WriteCertificates(m.runDir, m.node.cfg.Identity.Get().Authority, pem)
}

// supervise stops the server when it should no longer run, and says why.
func (m *member) supervise(ctx context.Context, server *embedded.Server) (err error) {
	m.set(mesh.Running, server)
	watching, stopWatching := context.WithCancel(ctx)
	unseated := make(chan struct{})
	go func() {
		defer close(unseated)
		_ = m.awaitUnseated(watching)
	}()
	var helpers sync.WaitGroup
	audited := make(chan error, 1)
	helpers.Go(func() { audited <- m.audit(watching, server) })
	helpers.Go(func() { m.noteProgress(watching, server) })
	stranded := make(chan struct{})
	helpers.Go(func() {
		if m.awaitStranded(watching, server) == nil {
			close(stranded)
		}
	})
	renew := time.NewTicker(min(time.Hour, m.node.cfg.CertLifetime/8))
	defer renew.Stop()

	for err == nil {
		select {
		case <-server.LeaderChanged():
			m.node.mesh.Announce()
		case <-renew.C:
			if err := m.writeCertificates(); err != nil {
				m.node.log.WithError(err).Error("cannot renew etcd's certificate")
			}
		case err = <-audited:
		case <-server.Stopping():
			err = errStopped
		case <-server.Crashed():
			err = embedded.ErrCrashed
		case <-stranded:
			err = errStranded
		case <-unseated:
			err = errUnseated
		}
	}
	stopWatching()
	<-unseated
	helpers.Wait()
	m.open.Store(false)
	m.set("", nil)
	if fault := server.Stop(); fault != nil {
		return fault
	}
	return err
}

// noteProgress keeps the note by which a rolled-back directory is known, and
// brings it up to date a last time when ctx ends.
func (m *member) noteProgress(ctx context.Context, server *embedded.Server) {
	trouble := complaint{log: m.node.log}
	var noted uint64
	for running := true; running; {
		running = wake.After(ctx, wake.UntilBeat(time.Second))
		if index := server.Applied(); index > noted && !trouble.note(ctx, "note the store's progress", m.dir.NoteProgress(server.ID(), index)) {
			noted = index
		}
	}
}

// awaitUnseated returns nil once the store, read afresh, has no seat for the
// member.
func (m *member) awaitUnseated(ctx context.Context) error {
	n := m.node
	gone := func(snap *store.Snapshot) bool {
		seat, _ := snap.Seat(n.self)
		return seat.MemberID != n.cfg.Identity.Get().MemberID
	}
	return n.await(ctx, func() bool {
		if !n.store.Quorate() || !gone(n.store.Snapshot()) {
			return false
		}
		snap, err := n.store.Sync(ctx)
		return err == nil && gone(snap)
	})
}

// afterStop deals with a member that did not start or has stopped. Its data
// stays in place until a quorum has taken its seat away: until then it may be
// the best copy that the pool has.
func (m *member) afterStop(ctx context.Context, cause error) error {
	n := m.node
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(cause, embedded.ErrCrashed):
		if os.WriteFile(filepath.Join(m.runDir, crashNote), []byte(cause.Error()), 0o600) != nil {
			wake.After(ctx, time.Second)
		}
		return fmt.Errorf("%w: %w", ErrRestart, cause)
	case errors.Is(cause, identity.ErrReplaced):
		<-ctx.Done()
		return nil
	case errors.Is(cause, errStranded):
		n.log.Info(cause)
		return nil
	case n.cfg.Identity.Get().MemberID == 0:
		n.log.WithError(cause).Warn("cannot take a seat in the store yet")
		wake.After(ctx, time.Second)
		return nil
	}

	lost, delay := errors.Is(cause, embedded.ErrDamaged), time.Second
	if lost {
		delay = lostDelay
		m.set(mesh.Lost, nil)
		n.log.WithError(cause).Error(m.advice())
	} else if !errors.Is(cause, errUnseated) {
		m.set("", nil)
		n.log.WithError(cause).Warn("this peer's etcd member is not running")
	}
	if !errors.Is(cause, errUnseated) {
		limited, cancel := context.WithTimeout(ctx, delay)
		defer cancel()
		if m.awaitUnseated(limited) != nil {
			return nil
		}
	}
	if err := m.vacate(lost); errors.Is(err, identity.ErrReplaced) {
		// The new identity has no seat, and the Node is ending.
		<-ctx.Done()
	} else if err != nil {
		n.log.WithError(err).Error("cannot give up this peer's seat")
		wake.After(ctx, time.Second)
	}
	return nil
}

// advice tells the operator what becomes of a member whose data is lost.
func (m *member) advice() string {
	n := m.node
	if seats := n.store.Snapshot().Seats(); len(seats) == 1 && seats[0].PeerID == n.self {
		return "the only voter cannot start; if that lasts, stop this daemon and run `glusterd2 recover` or, should that refuse, `glusterd2 recover --from-backup " + n.backups.dir.NewestPath() + "`"
	}
	return "this peer's etcd member waits to be replaced; if the other voters are gone too, see `glusterd2 recover --help`"
}
