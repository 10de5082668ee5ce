package membership

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/token"
	"github.com/bricklayer-storage/bricklayer/membership/advertise"
	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/external"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/join"
	"github.com/bricklayer-storage/bricklayer/membership/leader"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/membership/member"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/membership/register"
	"github.com/bricklayer-storage/bricklayer/membership/rollout"
	"github.com/bricklayer-storage/bricklayer/membership/view"
	"github.com/bricklayer-storage/bricklayer/membership/voters"
	"github.com/bricklayer-storage/bricklayer/store"
)

// externalEtcd is what the Node and its parts need of an etcd that the operator runs.
type externalEtcd interface {
	voters.ExternalEtcd
	join.ExternalEtcd
	Run(context.Context) error
}

// New returns a Node. Its Store shows the last known state at once.
func New(cfg Config) (*Node, error) {
	id := cfg.Identity.Get()
	certs, err := identity.NewCerts(id, cfg.CertLifetime, time.Now)
	if err != nil {
		return nil, err
	}
	n := &Node{
		cfg:        cfg,
		self:       id.PeerID,
		epoch:      store.Epoch{Pool: id.PoolID, Generation: id.Generation},
		introduced: make(chan struct{}),
		lifetime:   lifetime.New(cfg.Identity),
		certs:      certs,
		link:       member.NewLink(),
	}
	if err := n.openClient(); err != nil {
		return nil, fmt.Errorf("set up the etcd client: %w", err)
	}
	n.wireView()
	n.wireIdentity()
	n.wireEtcd()
	n.wireJoins()
	n.wireRollouts()
	n.wireLeader()
	return n, nil
}

func (n *Node) openClient() (err error) {
	if n.cfg.External == nil {
		n.client, err = n.link.NewClient()
		return err
	}
	client := member.ClientConfig(n.cfg.External.Endpoints)
	client.TLS = n.cfg.External.TLS
	etcd, err := external.New(external.Config{Client: client, Timing: n.cfg.Timing, Metrics: n.cfg.Metrics, Log: n.cfg.Log})
	if err != nil {
		return err
	}
	n.external, n.client = etcd, etcd.Client()
	return nil
}

// wireView builds what every part stands on: the records and the probes.
func (n *Node) wireView() {
	records := store.Open(store.Config{
		Client:  n.client,
		Epoch:   n.epoch,
		Self:    n.self,
		Journal: filepath.Join(n.cfg.StateDir, identity.JournalName),
		Log:     n.cfg.Log,
	})
	n.store = records
	n.mesh = mesh.New(mesh.Config{
		Self:         n.self,
		Generation:   n.epoch.Generation,
		Certs:        n.certs,
		Secret:       token.CleanSecret(n.cfg.Secret),
		Lease:        n.cfg.Timing.Lease,
		Revoked:      func(admission uuid.UUID) bool { return records.Snapshot().Revoked(admission) },
		Heartbeat:    n.heartbeat,
		OnGeneration: n.lifetime.FollowGeneration,
		OnRemoved:    n.lifetime.Leave,
		ErrorClasses: append([]error{join.ErrNotLone}, n.cfg.ErrorClasses...),
		Log:          n.cfg.Log,
	})
	n.view = view.New(n.self, n.store, n.mesh)
}

// wireIdentity builds the parts that keep true what this peer says of itself.
func (n *Node) wireIdentity() {
	cfg := n.cfg
	n.addresses = advertise.NewTracker(advertise.Config{
		Settings: cfg.Addresses, Grace: cfg.Timing.UnknownGrace,
		Self: n.self, Run: cfg.Run, Name: cfg.Name, Version: cfg.Version, BrickRoot: cfg.BrickRoot,
		Identity: cfg.Identity, Store: n.store, Mesh: n.mesh, View: n.view, Lifetime: n.lifetime,
		Metrics: cfg.Metrics, Log: cfg.Log,
	})
	n.registrar = register.New(register.Config{
		Self: n.self, Run: cfg.Run,
		Identity: cfg.Identity, Store: n.store, Mesh: n.mesh, View: n.view, Lifetime: n.lifetime,
		Addresses: n.addresses,
		Metrics:   cfg.Metrics, Log: cfg.Log,
	})
}

// wireEtcd builds the parts that run, watch, change and back up the store's members.
func (n *Node) wireEtcd() {
	cfg := n.cfg
	dir := &backup.Dir{
		Path: filepath.Join(cfg.StateDir, backup.DirName), Pool: n.epoch.Pool, Keep: cfg.BackupKeep, Check: embedded.CheckDatabase,
	}
	n.backups = backup.NewMaker(backup.Config{
		Self: n.self, Epoch: n.epoch, Dir: dir, Interval: cfg.BackupInterval, External: n.external != nil, Secret: cfg.Secret,
		Identity: cfg.Identity, Client: n.client, Store: n.store, Mesh: n.mesh,
		Metrics: cfg.Metrics, Log: cfg.Log,
	})
	n.member = member.New(member.Config{
		Self: n.self, Epoch: n.epoch, StateDir: cfg.StateDir, RunDir: cfg.RunDir, Quota: cfg.Quota, CertLifetime: cfg.CertLifetime,
		Identity: cfg.Identity, Certs: n.certs, Client: n.client, Store: n.store, Mesh: n.mesh, View: n.view,
		Addresses: n.addresses, Backups: dir,
		Log: cfg.Log,
	})
	n.member.Serve()
	n.observer = voters.NewObserver(voters.ObserverConfig{
		Timing: cfg.Timing, Store: n.store, Mesh: n.mesh, View: n.view,
		Link: n.link, External: n.external,
		Metrics: cfg.Metrics, Log: cfg.Log,
	})
	n.changer = voters.NewChanger(voters.ChangerConfig{
		External: n.external != nil, Client: n.client, Store: n.store, Mesh: n.mesh,
		Member: n.member, Observer: n.observer,
		Log: cfg.Log,
	})
	n.maintenance = member.NewMaintenance(member.MaintenanceConfig{
		Quota: cfg.Quota, Client: n.client, Store: n.store, Mesh: n.mesh,
		Member: n.member, Voters: n.observer,
		Metrics: cfg.Metrics, Log: cfg.Log,
	})
}

func (n *Node) wireJoins() {
	cfg := join.Config{
		Self: n.self, Epoch: n.epoch, StateDir: n.cfg.StateDir, Secret: n.cfg.Secret,
		Identity: n.cfg.Identity, Store: n.store, Mesh: n.mesh, View: n.view, Lifetime: n.lifetime,
		Addresses: n.addresses, Voters: n.observer, Backups: n.backups.Dir(), External: n.external,
		Log: n.cfg.Log,
	}
	n.inviter = join.NewInviter(cfg)
	n.guest = join.NewGuest(cfg)
	n.remover = join.NewRemover(cfg)
}

func (n *Node) wireRollouts() {
	cfg := rollout.Config{
		Self: n.self, Run: n.cfg.Run, External: n.external != nil, CheckRestart: n.cfg.CheckRestart,
		Store: n.store, Probes: n.mesh, Voters: n.observer, Lifetime: n.lifetime,
		Metrics: n.cfg.Metrics,
	}
	n.rollouts = rollout.NewCoordinator(cfg)
	n.restarter = rollout.NewRestarter(cfg)
}

func (n *Node) wireLeader() {
	n.leader = leader.New(leader.Config{
		Self: n.self, External: n.external != nil, Store: n.store, View: n.view, Member: n.member,
		Steps: []leader.Step{
			{What: "raise the number of voters", Do: n.changer.RaiseCount},
			{What: "change the store's members", Do: n.changer.Step},
			{What: "drop a peer", Do: n.remover.DropPeers},
			{What: "raise the pool's format", Do: leader.RaiseFormat(n.store)},
			{What: "go on with the rollout", Do: n.rollouts.Step},
		},
		Metrics: n.cfg.Metrics, Log: n.cfg.Log,
	})
}
