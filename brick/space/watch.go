package space

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// diskCheckInterval spaces the writes that show whether a brick's disk works.
	diskCheckInterval = 30 * time.Second
	// spaceChecks bounds the calls to a full brick that does not refuse clients.
	spaceChecks = 5
	// roomRetry is the pause after a failure to keep room.
	roomRetry = 5 * time.Second
)

// roomWatch keeps room on one running brick. It needs no quorum.
type roomWatch struct {
	local      status.Local
	heals      Heals
	scrubber   Scrubber
	notes      ShortageNotes
	shards     *status.Controller
	indexGaps  *status.Notes[bool]
	diskFailed func(error)
	// walks has the walk that closes a gap in the index.
	walks sync.WaitGroup

	process *process.Brick
	// The records are as of the last look that found a change.
	brick  state.Brick
	login  state.Login
	subvol state.Subvol
	// reserved is set if the volume was given a storage.reserve.
	reserved bool
	sharded  bool

	space     space
	rationing rationing
	// refusing is set while the brick is known to refuse clients' writes.
	refusing    bool
	spaceChecks int
	// borrowedFrom is the kernel's reserve before a part of it was freed, or 0.
	borrowedFrom uint64
	hasBases     bool
	shortages    Shortages
	gap          gapState

	// rate is the fastest that the brick has filled since it was last idle.
	rate            float64
	looked, changed time.Time
	// lastWatched is about when a daemon last looked, before this watch began.
	lastWatched time.Time
	// retry is when all is done again, even if the brick's room has not changed.
	retry  time.Time
	warned sync.Once
}

// run lasts until the brick's process or ctx ends.
func (w *roomWatch) run(ctx context.Context) {
	defer w.walks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := w.process
	w.space.ballast = storage.Ballast(p.Path).Held()
	_, w.space.kernel = storage.KernelReserve(p.Path).Read()
	w.gap.open = w.indexGaps.Get(p.ID) || healindex.Gap(p.Path).Noted()
	w.shortages, w.lastWatched = w.notes.Read(p.ID), lastWatched(p)
	w.scrubber.CheckShortages(p.ID)
	defer w.giveBack()
	timer, checked := time.NewTimer(0), time.Now()
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.Done():
			return
		case <-timer.C:
		}
		now := time.Now()
		if now.Sub(checked) >= diskCheckInterval {
			checked = now
			if !w.checkDisk() {
				return
			}
		}
		w.look(ctx, now)
		switch {
		case now.Sub(w.changed) > idlePause:
			w.rate = 0
			timer.Reset(wake.UntilBeat(idlePause))
		case w.refusing || w.spaceChecks >= spaceChecks:
			timer.Reset(maxBusyPause)
		default:
			timer.Reset(w.space.busyPause(w.rate))
		}
	}
}

// lastWatched is the time that the last disk check set, or the start of a later process.
func lastWatched(p *process.Brick) time.Time {
	if info, err := os.Stat(ondisk.MetaPath(p.Path)); err == nil && info.ModTime().After(p.Started()) {
		return info.ModTime()
	}
	return cmp.Or(p.Started(), time.Now())
}

func (w *roomWatch) log() logrus.FieldLogger {
	return w.local.LogFor(w.process.ID, w.brick.VolumeName)
}

// checkDisk has a brick stopped whose file system has failed. It stands in for GlusterFS's
// own check, which needs a free block and so also stops a brick that is only full.
func (w *roomWatch) checkDisk() (works bool) {
	err := os.Chtimes(ondisk.MetaPath(w.process.Path), time.Time{}, time.Now())
	if err == nil || outOfRoom(err) || w.local.Table.Get(w.process.ID).Stopping {
		return true
	}
	err = fmt.Errorf("the brick's disk check failed: %w", err)
	w.log().WithError(err).Error("stopping a brick")
	w.diskFailed(err)
	return false
}

func outOfRoom(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// look costs one system call if the brick is idle and has room.
func (w *roomWatch) look(ctx context.Context, now time.Time) {
	room, err := storage.RoomAt(w.process.Path)
	least, before := room.Free, w.looked
	if err == nil && room != w.space.Room && w.space.nearsReserve(room.Free) && !w.refusing {
		storage.FreePreallocation(w.process.Path)
		room, err = storage.RoomAt(w.process.Path)
	}
	if err != nil {
		return // The disk check deals with that.
	}
	changed := room != w.space.Room
	if changed && !w.looked.IsZero() {
		w.changed, w.rate = now, max(w.rate, float64(minus(w.space.Free, room.Free))/now.Sub(w.looked).Seconds())
	}
	w.looked, w.space.Room = now, room
	retry := !w.retry.IsZero() && now.After(w.retry)
	if !changed && !retry && !w.gap.open && w.rationing.since.IsZero() {
		return
	}
	if !w.readRecords() {
		w.retry = now
		return
	}
	w.space.reserve, w.space.own = volfile.ReserveBytes(w.brick, room.Capacity), !w.brick.Explicit
	w.scrubber.LacksHealRoom(w.brick.ID, w.subvol.Kind == state.Disperse && w.space.usable() < ec.MaxWrite)
	// After a failure, only what frees room is tried until the retry is due.
	all := retry || w.retry.IsZero()
	err = errors.Join(w.noteGap(), w.keepRoom(ctx, now, all))
	if changed && w.sharded {
		w.shards.WakeAfter(w.brick.ID, controller.Background, markerPause)
	}
	if w.space.nearlyOut(least) {
		err = errors.Join(err, w.noteShortage(cmp.Or(before, w.lastWatched), now))
	}
	if all {
		err = errors.Join(err, w.makeBases(ctx), w.enlarge(ctx))
	}
	w.closeGap(ctx, now)
	if all && err == nil {
		w.retry = time.Time{}
	} else if all {
		w.retry = now.Add(roomRetry)
	}
	if err != nil && ctx.Err() == nil && w.process.Serving() {
		w.warned.Do(func() {
			w.log().WithError(err).Warn("cannot keep room on the brick for heals and removals; trying again")
		})
	}
}

func (w *roomWatch) readRecords() (known bool) {
	snap := w.local.Store.Snapshot()
	w.brick, _ = snap.Brick(w.local.Ref(w.process.ID))
	v, subvol, placed := status.PlaceOf(snap, w.brick)
	w.login, w.subvol, w.reserved = v.Login, subvol, cmp.Or(v.Options["storage/posix.reserve"], "0") != "0"
	w.sharded = volfile.Sharded(v)
	return placed
}

func (w *roomWatch) client() rpc.BrickClient { return w.local.ClientOf(w.process, w.login) }

// noteShortage passes over a brick that has a storage.reserve.
// That refuses a write whole, so its fragments may lack the rewrite of a stripe.
func (w *roomWatch) noteShortage(before, now time.Time) error {
	if w.subvol.Kind != state.Disperse || w.refusing || w.reserved {
		return nil
	}
	next, changed := w.shortages.with(before, now)
	if !changed {
		return nil
	}
	if err := next.write(w.notes.path(w.brick.ID)); err != nil {
		return fmt.Errorf("note that the brick is out of room: %w", err)
	}
	w.shortages = next
	w.scrubber.RanShort(w.brick.ID)
	return nil
}

// keepRoom has a full brick refuse clients, and then frees ballast for it.
func (w *roomWatch) keepRoom(ctx context.Context, now time.Time, mayTake bool) error {
	if !w.space.full() {
		w.spaceChecks = 0
	}
	if w.space.full() != w.refusing && w.spaceChecks < spaceChecks {
		ctx, cancel := context.WithTimeout(ctx, status.CallTimeout)
		defer cancel()
		// If the call fails, the brick checks by itself within 5 s.
		refusing, _ := w.client().CheckSpace(ctx)
		w.refusing = refusing && w.space.full()
		w.spaceChecks++
	}
	var due bool
	w.rationing, due = w.rationing.next(w.space, now)
	mayFree, held := due || w.refusing, w.space.ballast
	if mayFree && w.space.shortOfBytes() && held.Bytes == 0 {
		if err := w.borrow(); err != nil {
			return err
		}
	} else if held.Bytes >= w.space.byteTarget() {
		w.giveBack()
	}
	next := w.space.nextBallast(mayFree)
	if !mayTake {
		next = storage.Amount{Bytes: min(next.Bytes, held.Bytes), Inodes: min(next.Inodes, held.Inodes)}
	}
	ballast := storage.Ballast(w.process.Path)
	if err := ballast.Resize(held, next); err != nil {
		w.space.ballast = ballast.Held()
		return fmt.Errorf("resize the ballast: %w", err)
	}
	w.space.ballast = next
	return nil
}

// borrow frees up to half of the kernel's reserve, for a brick that has no ballast:
// it was full before it had any, or heals have used it up.
func (w *roomWatch) borrow() error {
	kernel := storage.KernelReserve(w.process.Path)
	if !w.space.own || w.borrowedFrom > 0 {
		return nil
	}
	whole, _ := kernel.Read()
	if err := kernel.Set(whole - min(whole/2, w.space.spareBytes()-w.space.usable())); err != nil {
		return fmt.Errorf("lower the file system's own reserve: %w", err)
	}
	w.borrowedFrom = whole
	_, w.space.kernel = kernel.Read()
	return nil
}

func (w *roomWatch) giveBack() {
	if kernel := storage.KernelReserve(w.process.Path); w.borrowedFrom > 0 && kernel.Set(w.borrowedFrom) == nil {
		w.borrowedFrom = 0
		_, w.space.kernel = kernel.Read()
	}
}

// makeBases spares the heal index the need for an inode when the brick has none.
func (w *roomWatch) makeBases(ctx context.Context) error {
	if w.hasBases || !w.subvol.Redundant() || w.space.exhausted() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, status.CallTimeout)
	defer cancel()
	if err := healindex.MakeBases(w.process.Path, func(name string) error { return w.client().IndexName(ctx, name) }); err != nil {
		return fmt.Errorf("make the heal index's base files: %w", err)
	}
	w.hasBases = true
	return nil
}
