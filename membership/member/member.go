// Package member runs this peer's member of the embedded etcd, links the peer's etcd
// client to a member that works, and keeps the members' databases sound and small.
package member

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

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/membership/view"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// examineTimeout is shorter than the time that a prober waits.
	examineTimeout = 800 * time.Millisecond
	// lostDelay is how long a member that cannot start waits to be replaced
	// before it tries its data again. Without quorum nobody can replace it,
	// and the cause may have passed: a failing disk, say.
	lostDelay = 15 * time.Second
	// retryDelay is the longest wait between attempts at a step that failed.
	retryDelay = 200 * time.Millisecond
	// crashNote, in the run directory, carries a crash over the restart.
	crashNote = "crashed"
)

var (
	errRemoved     = errors.New("this peer no longer has its seat")
	errAddressLost = errors.New("the machine has lost an address, so the member connects anew")
)

// Addresses says where the other members find this one.
type Addresses interface {
	Presence() state.Presence
}

// Backups names the backup that a damaged sole voter is to be recovered from.
type Backups interface {
	NewestPath() string
}

// Config is what a Member needs.
type Config struct {
	Self             uuid.UUID
	Epoch            store.Epoch
	StateDir, RunDir string
	// Quota bounds the database, in bytes.
	Quota        int64
	CertLifetime time.Duration
	Identity     *identity.File
	Certs        *identity.Certs
	Client       *clientv3.Client
	Store        *store.Store
	Mesh         *mesh.Mesh
	View         *view.View
	Addresses    Addresses
	Backups      Backups
	Log          logrus.FieldLogger
}

// Member runs this peer's etcd member for as long as the records give the peer one.
type Member struct {
	cfg    Config
	dir    embedded.Dir
	runDir string
	// open is set once the running member may take clients.
	open atomic.Bool

	mu     sync.Mutex
	phase  mesh.Phase
	server *embedded.Server
}

// New returns a Member that has yet to Run.
func New(cfg Config) *Member {
	m := &Member{cfg: cfg, dir: embedded.DirIn(cfg.StateDir), runDir: filepath.Join(cfg.RunDir, "etcd")}
	if cfg.Identity.Get().MemberID != 0 {
		m.phase = mesh.Starting
	}
	return m
}

// Serve registers the procedures by which other peers examine and maintain the member.
func (m *Member) Serve() {
	hashKV.Serve(m.cfg.Mesh, m.answerHash)
	defragment.Serve(m.cfg.Mesh, m.answerDefragment)
}

// Running returns the server, or nil.
func (m *Member) Running() *embedded.Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.server
}

func (m *Member) set(phase mesh.Phase, server *embedded.Server) {
	m.mu.Lock()
	m.phase, m.server = phase, server
	m.mu.Unlock()
	m.cfg.Mesh.Announce()
}

// Describe is the member's part of a heartbeat. With examine it also tests the member with a read.
func (m *Member) Describe(ctx context.Context, examine bool) mesh.Member {
	m.mu.Lock()
	phase, server := m.phase, m.server
	m.mu.Unlock()
	if server == nil {
		return mesh.Member{ID: m.cfg.Identity.Get().MemberID, Phase: phase}
	}
	healthy := examine && server.Examine(ctx, examineTimeout) == nil
	s := server.Status()
	return mesh.Member{
		ID: server.ID(), Phase: phase, Healthy: healthy,
		Serving: m.open.Load(), Learner: s.Learner, Leader: s.Leader, Index: s.Index, Size: s.Size, InUse: s.InUse,
	}
}

// Leading returns the server if it is the leader, or nil.
func (m *Member) Leading() *embedded.Server {
	if server := m.Running(); server != nil && server.Status().Leader == server.ID() {
		return server
	}
	return nil
}

// Dial connects to one of the running member's sockets.
func (m *Member) Dial(ctx context.Context, socket embedded.Socket) (net.Conn, error) {
	if server := m.Running(); server != nil && (socket != embedded.ClientSocket || m.open.Load()) {
		return server.Dial(ctx, socket)
	}
	return nil, net.ErrClosed
}

// Run starts and restarts the member until ctx ends. It needs no quorum. An error
// is one that the daemon cannot go on with.
func (m *Member) Run(ctx context.Context) error {
	if err := os.MkdirAll(m.runDir, 0o700); err != nil {
		return err
	}
	for ctx.Err() == nil {
		var server *embedded.Server
		var err error
		switch id := m.cfg.Identity.Get(); {
		case id.MemberID != 0:
			server, err = m.resume(ctx)
		case id.Founding:
			// Nobody could replace the only member, so a failure is final.
			if server, err = m.bootstrap(ctx, id); err != nil {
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
