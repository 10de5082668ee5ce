package brick

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// suspectPause is the least pause between two looks at a brick's suspects.
	suspectPause = time.Second
	// repairBatch is how many suspects are compared within callTimeout.
	repairBatch = 64
)

// suspects follows the files that changed on a disperse brick since it ran out of room.
// The backlog will not do: a heal drops from it a file whose fragments differ only in
// their holes, and can itself leave such a hole.
type suspects struct {
	// due is set until all are known to be whole or in the backlog.
	due bool
	// walked is when the last walk through the brick began.
	walked time.Time
	files  []uuid.UUID
}

// checkSuspects has a brick's suspects compared with their other fragments, until each
// has been healed or found like those.
func (m *Manager) checkSuspects(ctx context.Context, id uuid.UUID) time.Duration {
	began, snap, s := time.Now(), m.local.Store.Snapshot(), m.suspected.Get(id)
	b, _ := snap.Brick(m.local.Ref(id))
	_, subvol, placed := status.PlaceOf(snap, b)
	since, short := readShortages(m.shortageNote(id)).after(s.walked)
	if !short && !s.due || m.local.Table.Get(id).Process == nil {
		return 0
	} else if !placed {
		return suspectPause // The records may have yet to be read.
	}
	var err error
	if short {
		var found []uuid.UUID
		if found, err = heal.ChangedSince(b.Path, since, func() bool { return ctx.Err() == nil && m.local.Table.Get(id).Online() }); err == nil {
			s.walked = began
		}
		s.files = slices.Concat(s.files, found)
		slices.SortFunc(s.files, func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
		s.files = slices.Compact(s.files)
	}
	pause := suspectPause + 10*time.Since(began)
	left, failure := m.compareSuspects(ctx, b, subvol, s.files, pause)
	if err = errors.Join(err, failure); err != nil {
		m.local.Log.WithField("brick", id).WithError(err).Debug("the files that met a full brick cannot be compared yet")
	}
	s.files, s.due = left, len(left) > 0 || err != nil
	if m.local.Table.Get(id).Process != nil {
		m.suspected.Set(id, s)
	}
	return pause
}

// compareSuspects returns the files that need another look after the pause.
func (m *Manager) compareSuspects(ctx context.Context, b state.Brick, subvol state.Subvol, files []uuid.UUID, pause time.Duration) (left []uuid.UUID, failure error) {
	failure = m.holdSuspects(ctx, b, subvol, files, 5*pause)
	var unsure []uuid.UUID
	for _, gfid := range files {
		s, is, err := heal.ReadSuspect(b.Path, subvol.DataBricks(), gfid)
		if s.Sink || err != nil && !errors.Is(err, fs.ErrNotExist) {
			left = append(left, gfid)
		} else if is {
			unsure = append(unsure, gfid)
		}
	}
	for some := range slices.Chunk(unsure, repairBatch) {
		_, again, err := m.healer.repairWith(ctx, heal.SettleSuspects, b.ID, some, false)
		if err != nil {
			again, failure = some, err
		}
		left = append(left, again...)
	}
	if len(left) > 0 {
		m.healer.backlogs.WakeIdle(b.ID)
	}
	return left, failure
}

// exclusively runs work while no client or heal can use a running brick's part of a file.
func (m *Manager) exclusively(ctx context.Context, id, file uuid.UUID, work func() error) error {
	lock, err := m.lockFile(ctx, id, file, "", false)
	if err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

// lockFile takes a lock in a domain that is named for the brick's subvolume.
func (m *Manager) lockFile(ctx context.Context, id, file uuid.UUID, suffix string, shared bool) (io.Closer, error) {
	snap, p := m.local.Store.Snapshot(), m.local.Table.Get(id).Process
	b, _ := snap.Brick(m.local.Ref(id))
	v, subvol, placed := status.PlaceOf(snap, b)
	if !placed || p == nil {
		return nil, fmt.Errorf("brick %s does not run on this peer", id)
	}
	ctx, cancel := context.WithTimeout(ctx, brickCallTimeout)
	defer cancel()
	return m.local.ClientOf(p, v.Login).LockInode(ctx, file, subvol.Name+suffix, shared)
}
