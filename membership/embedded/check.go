package embedded

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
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
// alone, so that comparison fails on the sound data of an idle member that was
// killed.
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

// CheckDatabase reads every record of a database file that no member uses. A
// snapshot's hash shows only that it is a true copy, of damaged pages as well.
func CheckDatabase(path string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("its database cannot be read: %w", err)
		}
	}()
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	return db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, value []byte) error {
				// The sum only makes sure that every byte is touched.
				_, err := crc32.NewIEEE().Write(value)
				return err
			})
		})
	})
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
		return Damaged(fmt.Errorf("%.200s", finding(failed.Stderr)))
	}
	return err
}

// Damaged classes a member's failure as ErrDamaged, unless the machine lacked
// something: such a member keeps its seat, and starts when it can. It goes by
// the text, which is all that is left of a crash.
func Damaged(cause error) error {
	lacks := []string{"out of memory"}
	for _, errno := range []syscall.Errno{
		syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EACCES,
	} {
		lacks = append(lacks, errno.Error())
	}
	if slices.ContainsFunc(lacks, func(lack string) bool { return strings.Contains(cause.Error(), lack) }) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrDamaged, cause)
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
