// Package membership makes a daemon a peer of a pool. It runs the embedded
// etcd, carries out the quorum engine's decisions about it, and handles peers
// that join, leave, restart or recover.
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

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/internal/token"
	"github.com/bricklayer-storage/bricklayer/membership/advertise"
	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

var (
	// ErrMoved ends a Node whose identity now names another pool or
	// generation. The daemon goes on with a new Node.
	ErrMoved = errors.New("this peer has moved to another pool or generation")
	// ErrRestart ends a Node whose daemon must execute itself again.
	ErrRestart = errors.New("the daemon is restarting")
)

// Config is what a Node needs.
type Config struct {
	Identity *identity.File
	Secret   []byte
	// Run is new at each start of the daemon.
	Run uuid.UUID
	// Name, Version and BrickRoot are those of state.Presence.
	Name, Version, BrickRoot string
	Addresses                advertise.Settings
	GlusterFS                state.GlusterFS
	StateDir                 string
	RunDir                   string
	Timing                   quorum.Timing
	// Quota bounds the embedded etcd's database, in bytes.
	Quota int64
	// BackupInterval spaces each voter's backups; 0 turns them off.
	BackupInterval time.Duration
	BackupKeep     int
	CertLifetime   time.Duration
	// External is the operator's etcd, or nil for the embedded one.
	External *External
	// CheckRestart says why the program and the configuration that are on
	// disk now would not start.
	CheckRestart func(context.Context) error
	// ErrorClasses lists the errors that keep their class between peers.
	ErrorClasses []error
	Log          logrus.FieldLogger
}

// Listeners are a Node's sockets. The etcd ones are nil with an external etcd.
type Listeners struct {
	Peer, EtcdPeer, EtcdClient net.Listener
}

// Node is a daemon's life in one generation of one pool.
type Node struct {
	cfg       Config
	log       logrus.FieldLogger
	self      uuid.UUID
	epoch     store.Epoch
	certs     *identity.Certs
	mesh      *mesh.Mesh
	client    *clientv3.Client
	store     *store.Store
	link      *link
	member    *member
	pulses    *pulses
	backups   *backups
	outside   *outside
	addresses *addresses

	// changes is shared by requests that change the pool, and taken for
	// good when this peer joins another.
	changes        sync.RWMutex
	moving         sync.Once
	restartProblem atomic.Value
	// introduced is closed once the other peers have had a moment to answer.
	introduced chan struct{}
	// ended is done, with the cause, once the Node cannot go on.
	ended context.Context
	end   context.CancelCauseFunc
}

// OpenIdentity reads the identity in a state directory, or makes one.
func OpenIdentity(stateDir string, external bool) (*identity.File, error) {
	return identity.Open(stateDir, external, embedded.DirName, backup.DirName, identity.JournalName)
}

// New returns a Node. Its Store shows the last known state at once.
func New(cfg Config) (*Node, error) {
	id := cfg.Identity.Get()
	n := &Node{
		cfg:        cfg,
		log:        cfg.Log,
		self:       id.PeerID,
		epoch:      store.Epoch{Pool: id.PoolID, Generation: id.Generation},
		pulses:     &pulses{},
		introduced: make(chan struct{}),
	}
	n.ended, n.end = context.WithCancelCause(context.Background())
	var err error
	if n.certs, err = identity.NewCerts(id, cfg.CertLifetime, time.Now); err != nil {
		return nil, err
	}
	n.mesh = mesh.New(mesh.Config{
		Self:         n.self,
		Generation:   id.Generation,
		Certs:        n.certs,
		Secret:       token.CleanSecret(cfg.Secret),
		Lease:        cfg.Timing.Lease,
		Revoked:      func(admission uuid.UUID) bool { return n.store.Snapshot().Revoked(admission) },
		Heartbeat:    n.heartbeat,
		OnGeneration: n.yield,
		OnRemoved:    n.leave,
		ErrorClasses: append([]error{ErrNotLone}, cfg.ErrorClasses...),
		Log:          n.log,
	})
	n.member = newMember(n)
	n.backups = newBackups(n)
	n.link = newLink(n)
	if cfg.External != nil {
		n.outside = &outside{node: n}
		n.client, err = cfg.External.client()
	} else {
		n.client, err = n.link.client()
	}
	if err != nil {
		return nil, fmt.Errorf("set up the etcd client: %w", err)
	}
	n.store = store.Open(store.Config{
		Client:  n.client,
		Epoch:   n.epoch,
		Self:    n.self,
		Journal: filepath.Join(cfg.StateDir, identity.JournalName),
		Log:     n.log,
	})
	n.addresses = newAddresses(n)
	n.setContacts(n.store.Snapshot(), false)

	greet.ServeStrangers(n.mesh, n.answerGreeting)
	welcome.ServeStrangers(n.mesh, n.answerWelcome)
	apply.ServeBearers(n.mesh, id.Authority.JoinKey, n.answerApplication)
	arrive.Serve(n.mesh, n.answerArrival)
	callBack.Serve(n.mesh, n.answerCallBack)
	lookUp.Serve(n.mesh, address.Lookup)
	digest.Serve(n.mesh, n.answerDigest)
	defragment.Serve(n.mesh, n.answerDefragment)
	return n, nil
}

// Self is this peer's id.
func (n *Node) Self() uuid.UUID { return n.self }

// RunID names this start of the daemon.
func (n *Node) RunID() uuid.UUID { return n.cfg.Run }

// Store returns the pool's records.
func (n *Node) Store() *store.Store { return n.store }

// Mesh returns the connections to the other daemons.
func (n *Node) Mesh() *mesh.Mesh { return n.mesh }

// Introduced is closed once Online can be trusted.
func (n *Node) Introduced() <-chan struct{} { return n.introduced }

// Ended is closed once the Node cannot go on. Its users should then stop, and
// after them Run, which gives the cause.
func (n *Node) Ended() <-chan struct{} { return n.ended.Done() }

// Online reports whether a peer can take work: it answers probes, and is not
// known to be cut off from a store that this peer reaches.
func (n *Node) Online(peer uuid.UUID) bool {
	if peer == n.self {
		return true
	}
	seen := n.mesh.Status(peer)
	_, leased := n.store.Snapshot().Lease(peer)
	return seen.Reachable && (leased || !seen.CutOff || !n.store.Quorate())
}

// Run keeps the peer in its pool until ctx ends, and closes the listeners. It
// returns ErrMoved, ErrRestart, a fault that stops the daemon, or nil.
func (n *Node) Run(ctx context.Context, listeners Listeners) error {
	// Each layer needs those before it, and stops first. A leader can hand
	// over only while the gateways are open, for example.
	network := n.start(ctx, n.watch, func(ctx context.Context) error { return n.mesh.Serve(ctx, listeners.Peer) })
	gateways := n.start(ctx, n.gateways(listeners)...)
	n.introduce(ctx)

	etcd := n.start(ctx, n.etcdLoops()...)
	records := n.start(ctx, n.store.Run, n.found)
	duties := n.start(ctx, n.holdLease, n.addresses.keep, n.register, n.keepContacts, n.followFormat, n.steward, n.takeTurns)

	<-ctx.Done()
	duties()
	records()
	_ = n.client.Close()
	etcd()
	gateways()
	network()
	return context.Cause(n.ended)
}

// loop runs until its context ends. An error ends the Node.
type loop func(context.Context) error

// start runs loops until the function that it returns is called.
func (n *Node) start(ctx context.Context, loops ...loop) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	for _, run := range loops {
		wg.Go(func() {
			if err := run(ctx); err != nil && !errors.Is(err, context.Canceled) {
				n.end(err)
			}
		})
	}
	return func() {
		cancel()
		wg.Wait()
	}
}

func (n *Node) watch(ctx context.Context) error {
	n.mesh.Watch(ctx)
	return nil
}

func (n *Node) etcdLoops() []loop {
	switch {
	case n.ended.Err() != nil:
		// What the others said must keep this peer's member from starting.
		return nil
	case n.outside != nil:
		return []loop{n.outside.run}
	}
	return []loop{n.member.run, n.link.run, n.backups.run, n.upkeep}
}

func (n *Node) gateways(listeners Listeners) []loop {
	if n.outside != nil {
		return nil
	}
	gateway := func(listener net.Listener, socket embedded.Socket) loop {
		return func(ctx context.Context) error {
			embedded.Gateway{
				Certs:    n.certs,
				Admitted: func(h identity.Holder) bool { return !n.store.Snapshot().Revoked(h.Admission) },
				Changed:  n.store.PoolChanged,
				Dial:     func(ctx context.Context) (net.Conn, error) { return n.member.dial(ctx, socket) },
			}.Serve(ctx, listener)
			return nil
		}
	}
	return []loop{gateway(listeners.EtcdPeer, embedded.PeerSocket), gateway(listeners.EtcdClient, embedded.ClientSocket)}
}

// introduce gives the other peers a moment to tell this one that it was
// removed, that it runs elsewhere or that the pool was recovered, before it
// acts on what it has.
func (n *Node) introduce(ctx context.Context) {
	defer close(n.introduced)
	if err := n.checkDuplicate(ctx, n.cfg.Identity.Get().Contacts[n.self]); err != nil {
		n.end(err)
		return
	}
	moment, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	// A copy may have taken this peer's place at an address that it never had.
	checked := map[string]bool{}
	for _, beat := range n.mesh.ProbeAll(moment, false) {
		if checked[beat.DuplicateAt] {
			continue
		}
		checked[beat.DuplicateAt] = true
		if err := n.checkDuplicate(ctx, beat.DuplicateAt); err != nil {
			n.end(err)
			return
		}
	}
}

func (n *Node) holdLease(ctx context.Context) error {
	n.store.HoldLease(ctx, state.Lease{PeerID: n.self, Run: n.cfg.Run, PID: os.Getpid(), Format: state.Format}, n.cfg.Timing.Lease)
	return nil
}

func (n *Node) heartbeat(ctx context.Context, examine bool) mesh.Heartbeat {
	beat := mesh.Heartbeat{
		PeerID:     n.self,
		Run:        n.cfg.Run,
		Generation: n.epoch.Generation,
		Presence:   n.Presence(),
		GlusterFS:  n.cfg.GlusterFS,
		Quorate:    n.store.Quorate(),
		CutOff:     n.store.CutOff(),
		Member:     n.member.describe(ctx, examine),
	}
	beat.Backup, beat.BackupFailure = n.backups.latest()
	beat.RestartProblem, _ = n.restartProblem.Load().(string)
	return beat
}
