// Package report answers a query about this peer's bricks and devices, from what the
// other parts of brick know.
package report

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// diskReaders bounds the bricks that one report reads at once.
const diskReaders = 16

// Report says what this peer sees of its bricks and devices. A brick's failure
// is part of the report, not an error. Only a query with Revision or Converge
// needs the store, and only one with Converge waits for work on bricks.
func (r *Reporter) Report(ctx context.Context, q wire.Query) (wire.Report, error) {
	if _, err := r.Local.Store.Reach(ctx, q.Revision); err != nil {
		return wire.Report{}, fmt.Errorf("wait for revision %d of the store: %w", q.Revision, err)
	}
	if q.Converge {
		if err := r.Bricks.Converge(ctx, q); err != nil {
			return wire.Report{}, fmt.Errorf("bring the bricks to their recorded state: %w", err)
		}
	}
	report := wire.Report{Boot: r.Boot, Bricks: map[uuid.UUID]wire.BrickReport{}, DeviceErrors: r.Local.Table.DeviceErrors()}
	report.Faults = r.Local.Table.Faults()
	r.Devices.NoteFailed(ctx, &report, q.DevicesOnly)
	report.OldBricks = r.Directories.FormerBricks(ctx, q.Directories[r.Local.Self])
	report.Refusals = r.Directories.Refusals(q.Successors)
	if q.Running {
		report.Running = r.Local.Table.Running()
	}
	if q.DevicesOnly {
		return report, nil
	}
	r.Bricks.CatchUp()
	snap := r.Local.Store.Snapshot()
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(diskReaders)
	for _, id := range r.asked(q) {
		if record := status.RecordOf(snap, r.Local.Ref(id)); record.Live {
			readers.Go(func() error {
				if q.Flush && r.Local.Table.Get(id).Mounted {
					if err := r.Disks.Flush(ctx, record.Brick); err != nil {
						return fmt.Errorf("flush brick %s: %w", record.Path, err)
					}
				}
				b := r.reportBrick(ctx, snap, record, q)
				mu.Lock()
				defer mu.Unlock()
				report.Bricks[id] = b
				return ctx.Err()
			})
		}
	}
	if err := readers.Wait(); err != nil {
		return wire.Report{}, err
	}
	if q.Locks {
		r.Locks.List(ctx, snap, report)
	}
	if q.PortMap {
		if err := r.Ports.PromisePorts(ctx, report); err != nil {
			return wire.Report{}, err
		}
	}
	if q.Probe.Subvol != "" {
		r.probe(ctx, snap, q, &report)
	}
	return report, nil
}

// asked lists the bricks that a query is about.
func (r *Reporter) asked(q wire.Query) []uuid.UUID {
	if len(q.VolumeIDs) == 0 {
		return r.Local.Table.Recorded(q.VolumeID)
	}
	var ids []uuid.UUID
	for _, volume := range q.VolumeIDs {
		ids = append(ids, r.Local.Table.Recorded(volume)...)
	}
	return ids
}

func (r *Reporter) reportBrick(ctx context.Context, snap *store.Snapshot, record status.Record, q wire.Query) wire.BrickReport {
	s := r.Local.Table.Get(record.ID)
	// These are read before the disk is: each ends only once the backlog shows what it stands for.
	indexGap, behind := r.Space.IndexGap(record.ID), r.Scrubber.Behind(record.ID, time.Now())
	b := describe(record, s, r.Local.Store.Quorate())
	_, subvol, placed := status.PlaceOf(snap, record.Brick)
	if !placed && q.Blame {
		// One of two replicas may be alone in knowing what the other missed.
		subvol, placed = status.FormerPlaceOf(snap, record.Brick)
	}
	if !s.Mounted || (!q.Usage && (!placed || !subvol.Redundant())) {
		return b
	}
	query := healindex.Query{Path: record.Path, Kind: subvol.Kind, Now: time.Now(), Blame: q.Blame, History: r.Disks.FirstSeen()}
	if b.Online {
		query.Started = s.Process.Started()
	}
	found, err := r.Disks.Read(ctx, record.Brick, query, q.Usage)
	if err != nil && b.Error == "" {
		b.Error = err.Error()
	}
	b.HealBacklog, b.Blames, b.Usage = found.Backlog.Count(), found.Backlog.Blames, found.Usage
	if q.Held && record.Explicit && err == nil {
		b.Held = r.Disks.Held(ctx, record.Brick, subvol.Kind)
	}
	b.Marks, b.Changing = found.Backlog.Marks, found.Backlog.Changing
	if err != nil && placed && subvol.Redundant() {
		b.HealBacklog, b.BacklogUnread = 1, true // A backlog that cannot be read must not pass for none.
	}
	if placed && (indexGap || found.IndexGap) {
		b = withIndexGap(b, record.Brick, subvol, q.Blame)
	}
	if behind {
		b.HealBacklog = max(b.HealBacklog, 1)
	}
	b.Uncompared, b.HealHold = r.Scrubber.Uncompared(record.ID), found.Backlog.Hold
	if b.HealBacklog > 0 {
		b.Unhealable, b.Stalled = r.Heals.Unhealable(record.ID), r.Heals.Stalled(record.ID)
	}
	b.Leftovers = found.Backlog.Leftovers.Any() || r.Renames.Unmended(record.ID)
	if b.Leftovers || b.HealBacklog > 0 {
		r.Heals.WakeIdle(record.ID)
	}
	return b
}

// describe is the part of a brick's report that comes from memory.
func describe(record status.Record, s status.Brick, quorate bool) wire.BrickReport {
	b := wire.BrickReport{
		Provisioned: record.Provisioned, Online: s.Online(), Restarts: s.Restarts,
		LastError: s.LastError, StorageLost: errors.Is(s.Fault, status.ErrStorageLost),
		Refused: !record.Provisioned && errors.Is(s.Fault, explicit.ErrRefused),
	}
	if b.Online {
		b.PID, b.Port, b.Uptime = s.Process.PID(), s.Process.Port, time.Since(s.Process.Started())
	}
	var causes []string
	if s.Fault != nil {
		causes = append(causes, s.Fault.Error())
	}
	if !quorate && !b.Online && (record.Wanted || !record.Provisioned) && !errors.Is(s.Fault, store.ErrNoQuorum) {
		causes = append(causes, "work on the brick must wait: "+store.ErrNoQuorum.Error())
	}
	b.Error = strings.Join(causes, "; ")
	return b
}

// withIndexGap has a report say that any other brick of the subvolume may be behind.
func withIndexGap(r wire.BrickReport, b state.Brick, subvol state.Subvol, blame bool) wire.BrickReport {
	r.IndexGap, r.HealBacklog = true, max(r.HealBacklog, 1)
	if blame && subvol.Kind == state.Replicate {
		r.Blames = nil
		for _, slot := range subvol.Slots {
			if slot.ID != b.ID {
				r.Blames = append(r.Blames, slot.Name)
			}
		}
	}
	return r
}
