// Package embedded runs one etcd member inside the daemon, and handles its
// data directory.
//
// The member listens on Unix sockets only. A Gateway stands before each, so
// that the pool's own rules, revocation included, decide who gets in.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Socket names one of a member's two sockets.
type Socket string

// The sockets.
const (
	PeerSocket   Socket = "peer.sock"
	ClientSocket Socket = "client.sock"
)

// maxLearners lets one voter gather all its future peers before any votes.
const maxLearners = 4

// A silent leader is replaced after one to two election timeouts. With etcd's
// default of a second, that alone could take the two seconds that a read has.
const tickMillis, electionMillis = 100, 600

// ErrCrashed is returned once etcd has hit a fault that it cannot survive. Its
// goroutines are then stuck for good, and the process must be started again.
var ErrCrashed = errors.New("the embedded etcd crashed")

// ErrStopped is for a member that has stopped without being told to.
var ErrStopped = errors.New("etcd stopped by itself")

// Config is what a member needs to start.
type Config struct {
	// Name is unique among the members.
	Name    string
	DataDir string
	// RunDir is a private directory for sockets and certificate files.
	RunDir string
	// PeerAddress and ClientAddress are those of the gateways.
	PeerAddress   string
	ClientAddress string
	// Join maps the name of every member, this one included, to its peer
	// address. It is set only to join a cluster with an empty directory.
	// Without it, an empty directory founds a cluster of one.
	Join map[string]string
	// Token makes the ids of a cluster that is founded unique.
	Token string
	Quota int64
	Log   logrus.FieldLogger
}

// Server is a running member.
type Server struct {
	etcd    *embed.Etcd
	sockets *os.File
	crash   *crash
	calls   *calls
	peers   *reconnector

	// users keeps Stop from closing the database under a reader.
	users   sync.RWMutex
	stopped bool
	// defragmenting keeps Status from waiting for the database.
	defragmenting atomic.Bool
}

// Start starts a member. It does not wait for a leader.
func Start(cfg Config) (*Server, error) {
	// A socket's path is limited to 108 bytes. This spelling of it is short
	// however deep the directory lies.
	sockets, err := os.Open(cfg.RunDir)
	if err != nil {
		return nil, err
	}
	s := &Server{sockets: sockets, crash: newCrash(), peers: &reconnector{log: cfg.Log}}
	s.calls = newCalls(s.Stopping)
	settings := s.settings(cfg)

	started := make(chan error, 1)
	go func() {
		defer s.crash.catch()
		var err error
		s.etcd, err = embed.StartEtcd(settings)
		started <- err
	}()
	select {
	case err = <-started:
	case <-s.crash.done:
		err = s.crash.err
	}
	if err != nil {
		_ = sockets.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) settings(cfg Config) *embed.Config {
	c := embed.NewConfig()
	c.Name, c.Dir = cfg.Name, cfg.DataDir
	c.ListenPeerUrls = []url.URL{{Scheme: "unix", Host: s.path(PeerSocket)}}
	c.ListenClientUrls = []url.URL{{Scheme: "unix", Host: s.path(ClientSocket)}}
	c.AdvertisePeerUrls = []url.URL{{Scheme: "https", Host: cfg.PeerAddress}}
	c.AdvertiseClientUrls = []url.URL{{Scheme: "https", Host: cfg.ClientAddress}}
	// These files serve etcd's calls to the other members' gateways.
	c.PeerTLSInfo = transport.TLSInfo{
		CertFile:      filepath.Join(cfg.RunDir, certFile),
		KeyFile:       filepath.Join(cfg.RunDir, certFile),
		TrustedCAFile: filepath.Join(cfg.RunDir, authorityFile),
		ServerName:    identity.ServerName,
	}
	c.InitialClusterToken, c.InitialCluster = cfg.Token, cfg.Name+"="+URL(cfg.PeerAddress)
	if cfg.Join != nil {
		c.ClusterState = embed.ClusterStateFlagExisting
		for name, address := range cfg.Join {
			if name != cfg.Name {
				c.InitialCluster += "," + name + "=" + URL(address)
			}
		}
	}
	c.MaxLearners = maxLearners
	c.TickMs, c.ElectionMs = tickMillis, electionMillis
	c.MaxTxnOps, c.MaxRequestBytes = store.MaxTxnOps, store.MaxRequestBytes
	c.QuotaBackendBytes = cfg.Quota
	c.EnableGRPCGateway = false
	c.GRPCAdditionalServerOptions = append(s.calls.serverOptions(), s.peers.serverOption())
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(newLogger(cfg.Log, s.crash))
	return c
}

// URL is the form that an address has in etcd's member list.
func URL(address string) string { return (&url.URL{Scheme: "https", Host: address}).String() }

func (s *Server) path(socket Socket) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", s.sockets.Fd(), socket)
}

// Dial connects to one of the member's sockets.
func (s *Server) Dial(ctx context.Context, socket Socket) (net.Conn, error) {
	conn, err := use(s, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", s.path(socket)) })
	if err == nil && socket == PeerSocket {
		conn = s.peers.track(conn)
	}
	return conn, err
}

// use runs f unless the member has stopped. It does not wait for f once the
// member has crashed, since the goroutine that crashed may hold a lock for good.
func use[T any](s *Server, f func() (T, error)) (zero T, _ error) {
	if !s.users.TryRLock() {
		return zero, net.ErrClosed
	}
	if s.stopped {
		s.users.RUnlock()
		return zero, net.ErrClosed
	}
	var (
		value T
		err   error
		done  = make(chan struct{})
	)
	go func() {
		defer close(done)
		defer s.users.RUnlock()
		value, err = f()
	}()
	select {
	case <-done:
		return value, err
	case <-s.crash.done:
		return zero, s.crash.err
	}
}

// look is use for what cannot fail. It gives zero for a member that has ended.
func look[T any](s *Server, f func() T) T {
	value, _ := use(s, func() (T, error) { return f(), nil })
	return value
}

// Stop stops the member. A leader first hands over. It returns ErrCrashed, at
// once, for a member that has crashed.
func (s *Server) Stop() error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.users.Lock()
		defer s.users.Unlock()
		s.stopped = true
		s.handOver()
		s.calls.close()
		// Close alone hangs on a member that never had a leader.
		s.etcd.Server.HardStop()
		s.etcd.Close()
		_ = s.sockets.Close()
	}()
	select {
	case <-done:
		return nil
	case <-s.crash.done:
		return s.crash.err
	}
}

// handOver spares the others an election. Its successor may be stopping too,
// which etcd would take seven seconds to give up on.
func (s *Server) handOver() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = s.etcd.Server.TryTransferLeadershipOnShutdown()
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

// Stopping is closed when the member stops, as it does once it is removed.
func (s *Server) Stopping() <-chan struct{} { return s.etcd.Server.StoppingNotify() }

// Crashed is closed if the member crashes. Stop then gives the cause.
func (s *Server) Crashed() <-chan struct{} { return s.crash.done }

// Serving is closed once the member takes clients.
func (s *Server) Serving() <-chan struct{} { return s.etcd.Server.ReadyNotify() }

// LeaderChanged is closed when the member next learns of a new leader.
func (s *Server) LeaderChanged() <-chan struct{} { return s.etcd.Server.LeaderChangedNotify() }

// ID is the member's id.
func (s *Server) ID() uint64 { return uint64(s.etcd.Server.MemberID()) }

// Applied is how far the member has applied its log. Unlike Status, it answers
// even if the member has crashed with its database locked.
func (s *Server) Applied() uint64 { return s.etcd.Server.AppliedIndex() }

// Status is what a member knows without asking another.
type Status struct {
	Learner       bool
	Leader, Index uint64
	Size, InUse   int64
}

// Status describes the member.
func (s *Server) Status() Status {
	return look(s, func() Status {
		server := s.etcd.Server
		status := Status{Leader: server.Lead(), Index: server.AppliedIndex()}
		// A newcomer is not in its own list until it has copied the log.
		self := server.Cluster().Member(server.MemberID())
		status.Learner = self == nil || self.IsLearner
		if !s.defragmenting.Load() {
			status.Size, status.InUse = server.Backend().Size(), server.Backend().SizeInUse()
		}
		return status
	})
}

// Member is an entry of etcd's member list.
type Member struct {
	ID      uint64
	URL     string
	Learner bool
}

// Members returns the member list as far as this member has applied it.
func (s *Server) Members() []Member {
	var members []Member
	for _, m := range s.etcd.Server.Cluster().Members() {
		members = append(members, Member{ID: uint64(m.ID), URL: m.PeerURLs[0], Learner: m.IsLearner})
	}
	return members
}

// Examine makes a read through the leader by way of this member alone. It
// works only if the member has caught up.
func (s *Server) Examine(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, err := use(s, func() (*pb.RangeResponse, error) {
		return s.etcd.Server.Range(ctx, &pb.RangeRequest{Key: []byte("/")})
	})
	return err
}

// Digest sums up a member's records and their history up to a revision.
// Members that have compacted to the same point have the same Hash.
type Digest struct {
	Hash      uint32 `json:"hash"`
	Revision  int64  `json:"revision"`
	Compacted int64  `json:"compacted"`
}

// Digest reads the member's whole database. Revision 0 is the latest.
func (s *Server) Digest(revision int64) (Digest, error) {
	return use(s, func() (Digest, error) {
		hash, _, err := s.etcd.Server.KV().HashStorage().HashByRev(revision)
		return Digest{Hash: hash.Hash, Revision: hash.Revision, Compacted: hash.CompactRevision}, err
	})
}

// Revision is the latest revision that the member has applied.
func (s *Server) Revision() int64 {
	return look(s, func() int64 { return s.etcd.Server.KV().Rev() })
}

// Defragment gives the database's free pages back. The member serves nothing
// meanwhile. It first lets a compaction finish, which each member does in its
// own time, and which frees the pages.
func (s *Server) Defragment(ctx context.Context) error {
	for s.compacting() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.defragmenting.Store(true)
	defer s.defragmenting.Store(false)
	_, err := use(s, func() (struct{}, error) { return struct{}{}, s.etcd.Server.Defragment() })
	return err
}

func (s *Server) compacting() bool {
	return look(s, func() bool {
		tx := s.etcd.Server.Backend().ReadTx()
		tx.RLock()
		defer tx.RUnlock()
		scheduled, _ := mvcc.UnsafeReadScheduledCompact(tx)
		finished, _ := mvcc.UnsafeReadFinishedCompact(tx)
		return finished < scheduled
	})
}

// FullMembers lists the members for which the quota alarm is raised.
func (s *Server) FullMembers() []uint64 {
	return look(s, func() (ids []uint64) {
		for _, alarm := range s.etcd.Server.Alarms() {
			if alarm.GetAlarm() == pb.AlarmType_NOSPACE {
				ids = append(ids, alarm.GetMemberID())
			}
		}
		return ids
	})
}
