package space

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state"
)

// A client removes a file's shards only if no brick has the file open, and a heal or an
// eager lock can keep it open. The client then tries again in 10 minutes, or at its next
// removal. Any client also tries at its first lookup of a file, so the daemon has a new
// one make that lookup.

const (
	// markerPause is how long each brick of a subvolume leaves a marker to the one before.
	markerPause = 2 * time.Second
	// markerLife is the age at which the client that made a marker has tried again.
	markerLife = 10 * time.Minute
	// removalTimeout bounds one mount, and removalPoll spaces its looks at the markers.
	removalTimeout, removalPoll = 30 * time.Second, 100 * time.Millisecond
)

// markersOf returns a brick's markers of removed files that were made since a time.
// Each is named for the GFID of its file.
func markersOf(brick string, since time.Time) (paths []string, oldest time.Duration) {
	dir := filepath.Join(brick, ondisk.RemovedShardsDir)
	entries, _ := os.ReadDir(dir) // No file may have been removed yet.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().After(since) {
			paths, oldest = append(paths, filepath.Join(dir, entry.Name())), max(oldest, time.Since(info.ModTime()))
		}
	}
	return paths, oldest
}

// shardRemover finishes the removals that clients have put off.
type shardRemover struct {
	local  status.Local
	runner *process.Runner
	bricks *status.Controller
	// removing is held by the one mount that has shards removed.
	removing *semaphore.Weighted
}

func newShardRemover(local status.Local, runner *process.Runner) *shardRemover {
	r := &shardRemover{local: local, runner: runner, removing: semaphore.NewWeighted(1)}
	r.bricks = local.NewQuorateController("shards", r.removeShards)
	return r
}

// removeShards has the shards removed that a client has put off removing.
func (r *shardRemover) removeShards(ctx context.Context, id uuid.UUID) time.Duration {
	b, v, subvol, placed := r.local.Find(id)
	markers, age := markersOf(b.Path, time.Now().Add(-markerLife))
	if !placed || !status.Serves(v) || len(markers) == 0 {
		return 0
	}
	wait := markerPause * time.Duration(1+slices.IndexFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == id }))
	away := slices.ContainsFunc(v.Subvols, func(s state.Subvol) bool { return slices.ContainsFunc(s.Slots, r.local.Away) })
	if age < wait || away {
		return markerPause
	}
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	if err := r.removing.Acquire(ctx, 1); err != nil {
		return markerPause
	}
	defer r.removing.Release(1)
	err := r.runner.WithInternalMount(ctx, volfile.ClientID(v.Name), func(root *os.File) error {
		return triggerRemoval(ctx, root, v, b.Path, markers)
	})
	if err != nil {
		r.local.LogFor(id, v.Name).WithError(err).Debug("the shards of a removed file cannot be removed yet")
	}
	return max(markerPause, age)
}

// requireEveryBrick fails unless each brick of a volume answers the mount that has this root.
func requireEveryBrick(root *os.File, v state.Volume) error {
	const longestAttribute = 64 << 10
	answered := make([]byte, longestAttribute)
	n, err := unix.Fgetxattr(int(root.Fd()), ondisk.PathInfoAttribute, answered)
	if err != nil {
		return os.NewSyscallError("list the bricks that answer", err)
	}
	if silent := silentBricks(v, answered[:n]); silent > 0 {
		return fmt.Errorf("%d of the bricks do not answer", silent)
	}
	return nil
}

// silentBricks counts those of a volume that the pathinfo of its root leaves out.
func silentBricks(v state.Volume, pathinfo []byte) int {
	bricks := 0
	for _, subvol := range v.Subvols {
		bricks += len(subvol.WithoutQueued().Slots)
	}
	return bricks - bytes.Count(pathinfo, []byte("<POSIX("))
}

// triggerRemoval looks up a marker whose file is gone, and waits for the client to finish with it.
func triggerRemoval(ctx context.Context, root *os.File, v state.Volume, brick string, markers []string) error {
	lookUp := func(gfid string) error { return unix.Fstatat(int(root.Fd()), ".gfid/"+gfid, new(unix.Stat_t), 0) }
	for _, marker := range markers {
		file := filepath.Base(marker)
		if _, err := os.Lstat(filepath.Join(ondisk.UnlinkPath(brick), file)); err == nil {
			continue // It is still open.
		}
		// GlusterFS takes a file that it cannot reach for one that is gone.
		if err := requireEveryBrick(root, v); err != nil {
			return err
		}
		if err := lookUp(file); err == nil {
			continue
		} else if !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE) {
			return os.NewSyscallError("look up a removed file", err)
		}
		var gfid uuid.UUID
		if _, err := unix.Lgetxattr(marker, ondisk.GFIDAttribute, gfid[:]); err != nil || lookUp(gfid.String()) != nil {
			continue // Another client has been quicker.
		}
		if err := (retry.Backoff{First: removalPoll, Max: removalPoll}).Until(ctx, func() (bool, error) {
			_, err := os.Lstat(marker)
			return errors.Is(err, fs.ErrNotExist), nil
		}); err != nil {
			return err
		}
	}
	return nil
}
