package membership

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/quorum"
)

// backupTimeout bounds one scheduled backup.
const backupTimeout = 10 * time.Minute

// backups makes this peer's backups of the store.
type backups struct {
	node *Node
	dir  *backup.Dir

	mu sync.Mutex
	// newest is when the latest backup of this generation was made.
	newest  time.Time
	failure string
}

func newBackups(n *Node) *backups {
	b := &backups{node: n, dir: &backup.Dir{
		Path: filepath.Join(n.cfg.StateDir, backup.DirName), Pool: n.epoch.Pool, Keep: n.cfg.BackupKeep, Check: embedded.CheckDatabase,
	}}
	for _, made := range b.dir.List() {
		if made.Generation == n.epoch.Generation {
			b.newest = made.Created
		}
	}
	return b
}

// Backups returns this peer's backups of the pool.
func (n *Node) Backups() *backup.Dir { return n.backups.dir }

// NewestBackup is when the newest backup on any peer that answers was made, or
// zero if there is none.
func (n *Node) NewestBackup() time.Time { return n.backups.ofPool().Newest }

// Backup makes a backup on this peer that holds every acknowledged change.
func (n *Node) Backup(ctx context.Context) (backup.Backup, error) {
	if n.outside != nil {
		return backup.Backup{}, errExternal
	}
	made, err := n.backups.make(ctx)
	n.backups.mu.Lock()
	defer n.backups.mu.Unlock()
	if err != nil {
		n.backups.failure = err.Error()
	} else {
		n.backups.newest, n.backups.failure = made.Created, ""
	}
	return made, err
}

func (b *backups) make(ctx context.Context) (backup.Backup, error) {
	n := b.node
	snap, err := n.store.Sync(ctx)
	if err != nil {
		return backup.Backup{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	database, err := n.client.SnapshotWithVersion(ctx)
	if err != nil {
		return backup.Backup{}, err
	}
	defer func() { _ = database.Snapshot.Close() }()
	// The format may have risen between the first read and the copy.
	later, err := n.store.Sync(ctx)
	if err != nil {
		return backup.Backup{}, err
	}
	return b.dir.Add(backup.Manifest{
		Format:     later.Format(),
		PoolID:     n.epoch.Pool,
		Generation: n.epoch.Generation,
		Revision:   snap.Revision,
		Created:    time.Now(),
		MadeBy:     n.self,
		Secret:     n.cfg.Secret,
		Authority:  n.cfg.Identity.Get().Authority,
		Peers:      snap.Peers(),
	}, database.Snapshot)
}

func (b *backups) latest() (newest time.Time, failure string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.newest, b.failure
}

func (b *backups) scheduled() bool { return b.node.outside == nil && b.node.cfg.BackupInterval > 0 }

// ofPool sums up the backups of the peers that answer.
func (b *backups) ofPool() quorum.Backups {
	all := quorum.Backups{Interval: b.node.cfg.BackupInterval}
	for _, seen := range b.node.mesh.Statuses() {
		if seen.Reachable && seen.Backup.After(all.Newest) {
			all.Newest = seen.Backup
		}
		if seen.Reachable && seen.BackupFailure != "" {
			all.Failure = max(all.Failure, seen.Name+": "+seen.BackupFailure)
		}
	}
	return all
}

// run makes the scheduled backups while this peer is a voter.
func (b *backups) run(ctx context.Context) error {
	n := b.node
	trouble := complaint{log: n.log}
	for b.scheduled() && wake.After(ctx, wake.UntilBeat(500*time.Millisecond)) {
		newest, _ := b.latest()
		seat, seated := n.store.Snapshot().Seat(n.self)
		if !seated || seat.Learner || !n.store.Quorate() || time.Since(newest).Abs() < n.cfg.BackupInterval {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, backupTimeout)
		_, err := n.Backup(limited)
		cancel()
		if trouble.note(ctx, "back up the store", err) {
			wake.After(ctx, min(time.Minute, n.cfg.BackupInterval))
		}
	}
	return nil
}
