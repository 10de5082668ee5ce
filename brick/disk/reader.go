// Package disk reads a brick's backlog and usage from its disk, and gives up on a disk
// that hangs.
package disk

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// Timeout is how long a read waits for one brick's disk, and
	// blameTimeout how long if it reads the whole backlog.
	Timeout      = time.Second
	blameTimeout = 30 * time.Second
)

// Reader reads this peer's bricks.
type Reader struct {
	reads     singleflight.Group
	firstSeen healindex.History
	used      *status.Notes[usedBytes]
}

// NewReader returns a Reader of the bricks in a table.
func NewReader(table *status.Table) *Reader { return &Reader{used: status.NewNotes[usedBytes](table)} }

// FirstSeen is where the queries of all bricks' backlogs note when they first saw a mark.
func (r *Reader) FirstSeen() *healindex.History { return &r.firstSeen }

// Facts is what one read finds.
type Facts struct {
	Backlog Backlog
	Usage   wire.Usage
	// IndexGap is set if the brick has noted that its index may lack files.
	IndexGap bool
}

// Read gives up on a disk that hangs. Later calls join the read that is
// stuck, so such a disk does not collect threads.
func (r *Reader) Read(ctx context.Context, b state.Brick, q healindex.Query, usage bool) (Facts, error) {
	timeout := Timeout
	if q.Blame {
		timeout = blameTimeout
	}
	read := r.reads.DoChan(fmt.Sprint(b.ID, q.Blame, usage), func() (any, error) {
		// Others may join, so the read does not end with its first caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		return readDisk(ctx, b, q, usage)
	})
	select {
	case result := <-read:
		found, _ := result.Val.(Facts)
		return found, result.Err
	case <-time.After(timeout):
		return Facts{}, fmt.Errorf("%s did not answer within %s", storage.MountPoint(b), timeout)
	case <-ctx.Done():
		return Facts{}, ctx.Err()
	}
}

func readDisk(ctx context.Context, b state.Brick, q healindex.Query, usage bool) (found Facts, err error) {
	point := storage.MountPoint(b)
	if b.Explicit {
		point = b.Path
		if err := VerifyDirectory(b); err != nil {
			return found, err
		}
	} else if mounted, err := storage.MountedAt(point); err != nil {
		return found, err
	} else if mounted.Device == 0 {
		return found, fmt.Errorf("%s is not mounted", point)
	}
	if usage {
		if found.Usage, err = storage.Usage(point); err != nil {
			return found, err
		}
	}
	// This is read first: the note goes only once the index is whole.
	found.IndexGap = healindex.Gap(b.Path).Noted()
	found.Backlog, err = ReadBacklog(ctx, b, q)
	return found, err
}

// Flush puts a brick on disk. A disk that hangs keeps one thread, and no caller.
func (r *Reader) Flush(ctx context.Context, b state.Brick) error {
	select {
	case result := <-r.reads.DoChan("flush "+b.ID.String(), func() (any, error) { return struct{}{}, ondisk.Flush(b.Path) }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// VerifyDirectory makes sure that an explicit brick's directory is in place.
func VerifyDirectory(b state.Brick) error {
	err := explicit.Verify(b)
	if errors.Is(err, brickroot.ErrMissing) || errors.Is(err, brickroot.ErrForeign) {
		return storage.Errorf(status.ErrStorageLost, "%w; it is not made again, since it held data: mount its disk or replace the brick", err)
	}
	return err
}
