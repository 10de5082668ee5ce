package backup

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/external"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// scheduledTimeout bounds one scheduled backup.
	scheduledTimeout = 10 * time.Minute
	// clockInterval spaces a voter's looks at the clock, which may be set at any time.
	clockInterval = 500 * time.Millisecond
)

// Config is what a Maker needs.
type Config struct {
	Self  uuid.UUID
	Epoch store.Epoch
	Dir   *Dir
	// Interval spaces each voter's backups; 0 turns them off.
	Interval time.Duration
	// External is set if the etcd is the operator's, and so not backed up here.
	External bool
	Secret   []byte
	Identity *identity.File
	Client   *clientv3.Client
	Store    *store.Store
	Mesh     *mesh.Mesh
	Metrics  *controller.Metrics
	Log      logrus.FieldLogger
}

// Maker makes this peer's backups of the store, on request and on a schedule.
type Maker struct {
	cfg Config

	// These belong to Run. No scheduled backup begins before retryAt.
	retryAt time.Time
	logged  controller.LogOnce

	mu sync.Mutex
	// newest is when the latest backup of this generation was made.
	newest  time.Time
	failure string
}

// NewMaker returns a Maker that goes on from the backups in its directory.
func NewMaker(cfg Config) *Maker {
	m := &Maker{cfg: cfg}
	for _, made := range cfg.Dir.List() {
		if made.Generation == cfg.Epoch.Generation {
			m.newest = made.Created
		}
	}
	return m
}

// Dir returns this peer's backups of the pool.
func (m *Maker) Dir() *Dir { return m.cfg.Dir }

// Make makes a backup on this peer that holds every acknowledged change.
func (m *Maker) Make(ctx context.Context) (Backup, error) {
	if m.cfg.External {
		return Backup{}, external.ErrNotManaged
	}
	made, err := m.copyStore(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.failure = err.Error()
	} else {
		m.newest, m.failure = made.Created, ""
	}
	return made, err
}

func (m *Maker) copyStore(ctx context.Context) (Backup, error) {
	snap, err := m.cfg.Store.Sync(ctx)
	if err != nil {
		return Backup{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	database, err := m.cfg.Client.SnapshotWithVersion(ctx)
	if err != nil {
		return Backup{}, err
	}
	defer func() { _ = database.Snapshot.Close() }()
	// The format may have risen between the first read and the copy.
	later, err := m.cfg.Store.Sync(ctx)
	if err != nil {
		return Backup{}, err
	}
	return m.cfg.Dir.Add(Manifest{
		Format:     later.Format(),
		PoolID:     m.cfg.Epoch.Pool,
		Generation: m.cfg.Epoch.Generation,
		Revision:   snap.Revision,
		Created:    time.Now(),
		MadeBy:     m.cfg.Self,
		Secret:     m.cfg.Secret,
		Authority:  m.cfg.Identity.Get().Authority,
		Peers:      snap.Peers(),
	}, database.Snapshot)
}

// Latest is when this peer's newest backup was made, and why its latest attempt failed, if it did.
func (m *Maker) Latest() (newest time.Time, failure string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.newest, m.failure
}

// OfPool sums up the backups of the peers that answer.
func (m *Maker) OfPool() quorum.Backups {
	all := quorum.Backups{Interval: m.cfg.Interval}
	for _, seen := range m.cfg.Mesh.Statuses() {
		if seen.Reachable && seen.Backup.After(all.Newest) {
			all.Newest = seen.Backup
		}
		if seen.Reachable && seen.BackupFailure != "" {
			all.Failure = max(all.Failure, seen.Name+": "+seen.BackupFailure)
		}
	}
	return all
}

// Scheduled reports whether the voters make backups by themselves.
func (m *Maker) Scheduled() bool { return !m.cfg.External && m.cfg.Interval > 0 }

// Run makes the scheduled backups while this peer is a voter, until ctx ends.
func (m *Maker) Run(ctx context.Context) {
	if !m.Scheduled() {
		return
	}
	controller.New(controller.Config[controller.Only]{
		Name: "backups", Reconcile: m.reconcile, Metrics: m.cfg.Metrics,
		Sources: []controller.Source[controller.Only]{controller.OnChange(m.cfg.Store.PoolChanged, controller.Only{})},
	}).Run(ctx)
}

func (m *Maker) reconcile(ctx context.Context, _ controller.Only) (controller.Result, error) {
	if seat, seated := m.cfg.Store.Snapshot().Seat(m.cfg.Self); !seated || seat.Learner || !m.cfg.Store.Quorate() {
		return controller.Result{}, nil
	}
	if newest, _ := m.Latest(); time.Since(newest).Abs() < m.cfg.Interval || time.Now().Before(m.retryAt) {
		return controller.Result{After: wake.UntilBeat(clockInterval)}, nil
	}
	limited, cancel := context.WithTimeout(ctx, scheduledTimeout)
	defer cancel()
	_, err := m.Make(limited)
	if m.logged.IsNew(err) && ctx.Err() == nil {
		m.cfg.Log.WithError(err).Warn("cannot back up the store yet")
	}
	if err != nil {
		m.retryAt = time.Now().Add(min(time.Minute, m.cfg.Interval))
	}
	return controller.Result{After: wake.UntilBeat(clockInterval)}, err
}
