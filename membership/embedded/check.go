package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// CheckCommand is the daemon's hidden command that calls Check on its argument.
const CheckCommand = "check-store"

// ErrDamaged is returned for a data directory that a member cannot start from.
var ErrDamaged = errors.New("the store's data on this peer is damaged")

// Check reads the whole directory. It can crash on a damaged database, so the
// daemon calls it only through CheckInChild.
//
// It does not compare the database's index with the log's commit index, as
// etcd's own verifier does: etcd does not flush a change of the commit index
// alone, so after a kill that comparison can fail on sound data.
func (d Dir) Check() error {
	_, compacted, err := d.readLog()
	if err != nil {
		return fmt.Errorf("its log: %w", err)
	}
	path := datadir.ToBackendFileName(string(d))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !compacted {
		// etcd builds it again from the log.
		return nil
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: time.Second})
	if err != nil {
		return fmt.Errorf("its database: %w", err)
	}
	return errors.Join(db.View(func(tx *bbolt.Tx) (first error) {
		for err := range tx.Check() {
			if first == nil {
				first = fmt.Errorf("its database: %w", err)
			}
		}
		return first
	}), db.Close())
}

// readLog returns the index up to which the log is known to be committed, and
// whether its beginning has given way to a snapshot.
func (d Dir) readLog() (committed uint64, compacted bool, err error) {
	dir := datadir.ToWALDir(string(d))
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return 0, false, err
	}
	if len(snapshots) == 0 {
		return 0, false, errors.New("it is empty")
	}
	last := snapshots[len(snapshots)-1]
	hard, err := wal.Verify(zap.NewNop(), dir, last)
	return hard.GetCommit(), last.GetIndex() > 0, err
}

// CheckInChild runs Check in a new process of this program. The error is
// ErrDamaged only if the check ran and did not pass.
func (d Dir) CheckInChild(ctx context.Context) error {
	if !d.HasLog() {
		return fmt.Errorf("%w: %s holds no log", ErrDamaged, d)
	}
	_, err := command.Run(ctx, "/proc/self/exe", CheckCommand, string(d))
	var failed *command.Error
	if errors.As(err, &failed) && failed.ExitCode > 0 {
		// A crash prints every goroutine; the cause comes first.
		return fmt.Errorf("%w: %.200s", ErrDamaged, failed.Stderr)
	}
	return err
}
