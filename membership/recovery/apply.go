package recovery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Apply carries the recovery out. The identity file is its commit point: before
// that nothing has changed, and after it the daemon's start finishes the rest.
func (r *Recovery) Apply(ctx context.Context) error {
	stateDir, id := r.request.StateDir, r.id
	dir := embedded.DirIn(stateDir)
	id.MemberID, id.Founding = 0, !r.request.Rejoin
	if !id.Founding && r.unusable == nil && dir.Epoch() == (store.Epoch{Pool: id.PoolID, Generation: id.Generation}) {
		// Only the identity was lost. The pool may need this member for its
		// quorum, or have no other.
		id.MemberID = r.own.MemberID
	}
	if id.Founding {
		id.Generation = r.nextGeneration(time.Now())
		if err := r.stage(ctx, dir, store.Epoch{Pool: id.PoolID, Generation: id.Generation}); err != nil {
			return err
		}
	}
	if _, err := os.Stat(filepath.Join(stateDir, identity.SecretName)); r.restored || (err != nil && r.request.Backup != "") {
		if err := identity.WriteSecret(stateDir, r.manifest.Secret); err != nil {
			return err
		}
	}
	if err := identity.Write(stateDir, id); err != nil || !id.Founding {
		return err
	}
	if dir.Exists() {
		if _, err := dir.SetAside("superseded", time.Now()); err != nil {
			return err
		}
	}
	return dir.Adopt()
}

// nextGeneration goes by the clock where it can, so that a recovery outranks
// earlier ones that this peer or its backup never heard of.
func (r *Recovery) nextGeneration(now time.Time) uint64 {
	highest := max(r.id.Generation, r.manifest.Generation)
	for _, beat := range r.others {
		highest = max(highest, beat.Generation)
	}
	return max(highest+1, uint64(max(0, now.UnixMilli())))
}

func (r *Recovery) stage(ctx context.Context, dir embedded.Dir, epoch store.Epoch) (err error) {
	scratch := string(dir) + ".scratch"
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	database := filepath.Join(scratch, "store.db")
	if r.request.Backup == "" {
		err = dir.Export(ctx, scratch, database, r.request.Log)
	} else {
		err = extract(r.request.Backup, database)
	}
	if err != nil {
		return err
	}
	// The leader corrects the address once the daemon runs.
	return dir.Staged().Restore(database, r.id.PeerID.String(), "localhost:2380", epoch, r.request.Backup != "")
}

func extract(archive, database string) error {
	if err := backup.Extract(archive, database); err != nil {
		return err
	}
	if err := embedded.CheckDatabase(database); err != nil {
		return fmt.Errorf("%s: %w; use an older backup", archive, err)
	}
	return nil
}
