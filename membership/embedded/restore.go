package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/store"
)

// revisionBump puts a restored store's revisions far ahead of any that the old
// one can have reached, so that no revision ever means two things.
const revisionBump = 1_000_000_000

// Export writes the database of a stopped member to a file, with every change
// that is in its log. The database in the directory can lag behind the log, so
// a copy of the member is run, cut off from all others, until it has caught up.
// scratch is an empty directory for that copy.
//
// The log's own commit index is not the limit: it reaches the disk only with
// the next entry, so it leaves out the last changes that were acknowledged. An
// entry that never was committed belongs to a request whose outcome is unknown,
// and may take effect.
func (d Dir) Export(ctx context.Context, scratch, file string, log logrus.FieldLogger) (err error) {
	data := filepath.Join(scratch, DirName)
	if err := os.CopyFS(data, os.DirFS(string(d))); err != nil {
		return fmt.Errorf("copy %s: %w", d, err)
	}
	committed, err := Dir(data).commitLog()
	if err != nil {
		return fmt.Errorf("read the log in %s: %w", d, err)
	}
	if err := writeStrangersCertificates(scratch); err != nil {
		return err
	}
	const nowhere, noQuota = "localhost:1", -1
	server, err := Start(Config{
		Name: "export", DataDir: data, RunDir: scratch, PeerAddress: nowhere, ClientAddress: nowhere, Quota: noQuota, Log: log,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()

	for server.Status().Index < committed {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-server.Stopping():
			return errors.New("this peer was removed from the store's voters; recover on another, or from a backup")
		case <-server.Crashed():
			return ErrCrashed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	database := server.etcd.Server.Backend().Snapshot()
	_, err = database.WriteTo(out)
	return errors.Join(err, database.Close(), out.Close())
}

// writeStrangersCertificates gives a member credentials that no peer accepts.
func writeStrangersCertificates(runDir string) error {
	stranger, err := identity.Lone(uuid.New(), false)
	if err != nil {
		return err
	}
	certs, err := identity.NewCerts(stranger, time.Hour, time.Now)
	if err != nil {
		return err
	}
	pem, err := certs.PEM()
	if err != nil {
		return err
	}
	return WriteCertificates(runDir, stranger.Authority, pem)
}

// Restore fills the directory from a database file, for a new cluster whose
// sole voter has the given name and peer address. The stamp comes last, so a
// directory that has one is whole. hashed says that the file ends in a
// hash, as one that etcd streamed does.
func (d Dir) Restore(file, name, peerAddress string, epoch store.Epoch, hashed bool) error {
	if err := os.RemoveAll(string(d)); err != nil {
		return err
	}
	err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath:        file,
		Name:                name,
		OutputDataDir:       string(d),
		PeerURLs:            []string{URL(peerAddress)},
		InitialCluster:      name + "=" + URL(peerAddress),
		InitialClusterToken: Token(epoch),
		SkipHashCheck:       !hashed,
		RevisionBump:        revisionBump,
		MarkCompacted:       true,
	})
	if err != nil {
		return fmt.Errorf("restore the store: %w", err)
	}
	if err := d.sync(); err != nil {
		return err
	}
	return d.Stamp(epoch)
}

func (d Dir) sync() error {
	return filepath.WalkDir(string(d), func(path string, _ os.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

// Token is the cluster token of an epoch. etcd derives its ids from it, so
// members of different epochs refuse each other.
func Token(epoch store.Epoch) string { return fmt.Sprintf("%s-%d", epoch.Pool, epoch.Generation) }
