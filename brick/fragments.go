package brick

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// callTimeout bounds one look at a backlog. A copy that outlasts it
	// goes on, and the next look finds it made.
	callTimeout = 30 * time.Second
	// namedFiles bounds the unhealable files that a report names.
	namedFiles = 5
	// walkRetry is the pause after a failed walk through all of a brick's files.
	walkRetry = 10 * time.Minute
)

// Fragments describes a disperse brick's parts of the query's files.
func (m *Manager) Fragments(ctx context.Context, q wire.FileQuery) ([]wire.Fragment, error) {
	locate := m.local.ServingPath
	if q.Former {
		locate = m.formerPath
	}
	path, err := locate(q.Brick.ID)
	if err != nil {
		return nil, err
	}
	fragments, short := make([]wire.Fragment, len(q.Files)), readShortages(m.shortageNote(q.Brick.ID))
	for i, f := range q.Files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		switch {
		case q.Metadata:
			fragments[i], err = heal.ReadMetadata(path, f.GFID)
		case q.Extents:
			fragments[i], err = heal.ReadExtents(path, f.GFID, func(read func() error) error { return m.exclusively(ctx, q.Brick.ID, f.GFID, read) })
		default:
			fragments[i], err = heal.ReadFragment(path, f.GFID, time.Now())
		}
		fragments[i].Starved = !q.Metadata && short.include(time.Unix(0, fragments[i].Written))
		fragments[i].Lasting = !q.Metadata && fragments[i].Written > m.boot.Time.UnixNano()
		if err != nil {
			return nil, err
		}
	}
	return fragments, nil
}

// Mend does a brick's share in repairing a write that was cut short.
func (m *Manager) Mend(ctx context.Context, mend wire.Mend) error {
	if mend.HoldHeals > 0 {
		return m.holdHeals(ctx, mend)
	}
	if len(mend.HalfMade) > 0 {
		return m.removeHalfMade(ctx, mend)
	}
	if err := m.healer.mending.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.healer.mending.Release(1)
	path, err := m.local.ServingPath(mend.Brick.ID)
	if err != nil {
		return err
	}
	if !mend.Trim {
		return heal.Mend(ctx, path, mend)
	}
	return m.exclusively(ctx, mend.Brick.ID, mend.GFID, func() error { return heal.Mend(ctx, path, mend) })
}

// formerPath refuses a replaced brick that may still change, or is not mounted.
func (m *Manager) formerPath(id uuid.UUID) (string, error) {
	snap, s := m.local.Store.Snapshot(), m.local.Table.Get(id)
	b, known := snap.Brick(m.local.Ref(id))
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

// repairPartialWrites makes healable what it can of a disperse brick's backlog, and returns
// what no heal can mend. Metadata is compared only once the backlog has stalled.
func (h *healer) repairPartialWrites(ctx context.Context, id uuid.UUID, files []uuid.UUID, stalled bool) (left wire.Unhealable, err error) {
	left, _, err = h.repairWith(ctx, heal.Settle, id, files, stalled)
	return left, err
}

// repairWith also returns the files that were changed, or are to be tried again.
func (h *healer) repairWith(ctx context.Context, settle heal.Settler, id uuid.UUID, files []uuid.UUID, stalled bool) (left wire.Unhealable, again []uuid.UUID, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// This changes fragments, so a view that may be stale will not do.
	snap, err := h.local.Store.Sync(ctx)
	if err != nil {
		return left, nil, err
	}
	b, _ := snap.Brick(h.local.Ref(id))
	v, subvol, ok := status.PlaceOf(snap, b)
	if !ok || volfile.SelfHealOff(v) {
		return left, nil, nil
	}
	if stalled {
		settled, err := heal.SettleMetadata(ctx, h.peers, subvol, files)
		for _, gfid := range settled {
			h.local.Log.WithFields(logrus.Fields{"volume": v.Name, "file": string(heal.Identify(b.Path, wire.File{GFID: gfid}).Path), "gfid": gfid}).
				Warn("too few bricks agreed on a file's owner, mode and attributes; all now have the newest")
		}
		if err != nil {
			h.local.Log.WithError(err).Debug("the fragments' metadata cannot be compared yet")
		}
	}
	outcomes, err := settle(ctx, h.peers, v.Options, subvol, files)
	for _, o := range outcomes {
		if o.Unjudged || o.Err != nil || o.How != "" {
			again = append(again, o.GFID)
		}
		if o.Unjudged {
			continue
		}
		file := heal.Identify(b.Path, wire.File{GFID: o.GFID})
		if o.How != "" {
			h.local.Log.WithFields(logrus.Fields{"volume": v.Name, "file": string(file.Path), "gfid": o.GFID, "outcome": o.How}).
				Warnf("settled a write that was cut short; unless it was trimmed, each brick keeps what that took from it in %s", heal.AsideDir)
			continue
		}
		if left.Count++; len(left.Files) < namedFiles {
			left.Files = append(left.Files, file)
		}
		if o.Err != nil {
			left.Obstacle = fmt.Sprintf("%q waits because of this: %v", file.Name(), o.Err)
		}
	}
	return left, again, err
}

// checkLengths has a disperse brick's fragments that lost bytes healed.
func (h *healer) checkLengths(ctx context.Context, id uuid.UUID) time.Duration {
	b, _, subvol, ok := h.local.Find(id)
	wanted := func() bool { return ctx.Err() == nil && h.local.Table.Get(id).Online() }
	if !ok || subvol.Kind != state.Disperse || !wanted() {
		return 0
	}
	log := h.local.Log.WithFields(logrus.Fields{"volume": b.VolumeName, "brick": id})
	marked, err := heal.MarkShort(b.Path, subvol.DataBricks(), wanted)
	if marked > 0 {
		log.WithField("files", marked).Warn("found fragments that have lost bytes, as after a power cut; they are healed from the other bricks")
		h.healNow(id)
	}
	h.backlogs.WakeIdle(id) // Half-healed fragments are marked, but not counted.
	if err != nil && wanted() {
		log.WithError(err).Warnf("cannot check the lengths of the brick's fragments; trying again in %s", walkRetry)
		return walkRetry
	}
	return 0
}

// unhealable returns what the last look at a brick's backlog found.
func (h *healer) unhealable(id uuid.UUID) wire.Unhealable {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.progress[id].unhealable
}
