package scrub

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/bricklayer-storage/bricklayer/brick/space"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Fragments reads and changes the files on this peer's disperse bricks, for the peer that compares them.
type Fragments struct {
	local     status.Local
	shortages space.ShortageNotes
	booted    time.Time
	// mending is held by the one change to a fragment.
	mending *semaphore.Weighted
}

// Read describes a disperse brick's parts of the query's files.
func (f *Fragments) Read(ctx context.Context, q wire.FileQuery) ([]wire.Fragment, error) {
	locate := f.local.ServingPath
	if q.Former {
		locate = f.formerPath
	}
	path, err := locate(q.Brick.ID)
	if err != nil {
		return nil, err
	}
	fragments, short := make([]wire.Fragment, len(q.Files)), f.shortages.Read(q.Brick.ID)
	for i, file := range q.Files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		switch {
		case q.Metadata:
			fragments[i], err = ec.ReadMetadata(path, file.GFID)
		case q.Extents:
			fragments[i], err = ec.ReadExtents(path, file.GFID, func(read func() error) error {
				return f.exclusively(ctx, q.Brick.ID, file.GFID, read)
			})
		default:
			fragments[i], err = ondisk.ReadFragment(path, file.GFID, time.Now())
		}
		fragments[i].OutOfSpace = !q.Metadata && short.Include(time.Unix(0, fragments[i].Written))
		fragments[i].SameBoot = !q.Metadata && fragments[i].Written > f.booted.UnixNano()
		if err != nil {
			return nil, err
		}
	}
	return fragments, nil
}

// RepairFragment does a brick's share in repairing a write that was cut short.
func (f *Fragments) RepairFragment(ctx context.Context, mend wire.FragmentRepair) error {
	if mend.HoldHeals > 0 {
		return f.holdHeals(ctx, mend)
	}
	if len(mend.HalfMade) > 0 {
		return f.removeHalfMade(ctx, mend)
	}
	if err := f.mending.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.mending.Release(1)
	path, err := f.local.ServingPath(mend.Brick.ID)
	if err != nil {
		return err
	}
	if !mend.Trim {
		return ec.Apply(ctx, path, mend)
	}
	return f.exclusively(ctx, mend.Brick.ID, mend.GFID, func() error { return ec.Apply(ctx, path, mend) })
}

// formerPath refuses a replaced brick that may still change, or is not mounted.
func (f *Fragments) formerPath(id uuid.UUID) (string, error) {
	snap, s := f.local.Store.Snapshot(), f.local.Table.Get(id)
	b, known := snap.Brick(f.local.Ref(id))
	switch _, former := status.FormerPlaceOf(snap, b); {
	case !known || b.Abandoned:
		return "", fmt.Errorf("brick %s was given up", id)
	case !former:
		return "", fmt.Errorf("brick %s is not known here to have been replaced", id)
	case s.Process != nil:
		return "", fmt.Errorf("brick %s has yet to stop", id)
	case !s.Mounted:
		return "", fmt.Errorf("the storage of brick %s is not mounted", id)
	}
	return b.Path, nil
}

func (f *Fragments) removeHalfMade(ctx context.Context, mend wire.FragmentRepair) error {
	b, known := f.local.Store.Snapshot().Brick(f.local.Ref(mend.Brick.ID))
	s := f.local.Table.Get(b.ID)
	if !known || !s.Online() {
		return fmt.Errorf("brick %s does not run on this peer", mend.Brick.ID)
	}
	removed, err := ecdir.RemoveHalfMade(ctx, b.Path, mend.HalfMade, s.Process.Started())
	if removed > 0 {
		f.local.LogFor(b.ID, b.VolumeName).WithField("names", removed).
			Info("removed empty files and directories that the brick was making as it ended")
	}
	return err
}

// exclusively runs work while no client or heal can use a running brick's part of a file.
func (f *Fragments) exclusively(ctx context.Context, id, file uuid.UUID, work func() error) error {
	lock, err := f.lockFile(ctx, id, file, "", false)
	if err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

// lockFile takes a lock in a domain that is named for the brick's subvolume.
func (f *Fragments) lockFile(ctx context.Context, id, file uuid.UUID, suffix string, shared bool) (io.Closer, error) {
	snap, p := f.local.Store.Snapshot(), f.local.Table.Get(id).Process
	b, _ := snap.Brick(f.local.Ref(id))
	v, subvol, placed := status.PlaceOf(snap, b)
	if !placed || p == nil {
		return nil, fmt.Errorf("brick %s does not run on this peer", id)
	}
	ctx, cancel := context.WithTimeout(ctx, status.CallTimeout)
	defer cancel()
	return f.local.ClientOf(p, v.Login).LockInode(ctx, file, subvol.Name+suffix, shared)
}

// holdHeals keeps heals away from a file for a while. Its lock is shared, so holds can overlap.
func (f *Fragments) holdHeals(ctx context.Context, mend wire.FragmentRepair) error {
	lock, err := f.lockFile(ctx, mend.Brick.ID, mend.GFID, ":self-heal", true)
	if err == nil {
		time.AfterFunc(mend.HoldHeals, func() { _ = lock.Close() })
	}
	return err
}
