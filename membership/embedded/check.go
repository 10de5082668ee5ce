package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/datadir"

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
	log, err := d.ReadLog()
	if err != nil {
		return fmt.Errorf("its log: %w", err)
	}
	path := datadir.ToBackendFileName(string(d))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !log.compacted {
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

// CheckInChild runs Check in a new process of this program. The error is
// ErrDamaged only if the check ran and did not pass.
func (d Dir) CheckInChild(ctx context.Context) error {
	if !d.HasLog() {
		return fmt.Errorf("%w: %s holds no log", ErrDamaged, d)
	}
	_, err := command.Run(ctx, "/proc/self/exe", CheckCommand, string(d))
	var failed *command.Error
	if errors.As(err, &failed) && failed.ExitCode > 0 {
		return fmt.Errorf("%w: %.200s", ErrDamaged, finding(failed.Stderr))
	}
	return err
}

// finding words what the check printed. Its crash is a finding about the
// database, and must not read in the daemon's log as if the daemon had crashed.
func finding(stderr string) string {
	for _, crash := range []string{"panic: ", "fatal error: "} {
		if i := strings.LastIndex(stderr, crash); i >= 0 {
			cause, _, _ := strings.Cut(stderr[i+len(crash):], " goroutine ")
			return "its database cannot be read: " + cause
		}
	}
	return strings.TrimPrefix(stderr, "glusterd2: ")
}
