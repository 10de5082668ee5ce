package brick

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// diskReaders bounds the bricks that one report reads at once.
const diskReaders = 16

// Report says what this peer sees of its bricks and devices. A brick's failure
// is part of the report, not an error. Only a query with Revision or Converge
// needs the store, and only one with Converge waits for work on bricks.
func (m *Manager) Report(ctx context.Context, q wire.Query) (wire.Report, error) {
	if _, err := m.local.Store.Reach(ctx, q.Revision); err != nil {
		return wire.Report{}, fmt.Errorf("wait for revision %d of the store: %w", q.Revision, err)
	}
	if q.Converge {
		if err := m.converge(ctx, q); err != nil {
			return wire.Report{}, fmt.Errorf("bring the bricks to their recorded state: %w", err)
		}
	}
	report := wire.Report{Boot: m.boot.ID, Bricks: map[uuid.UUID]wire.BrickReport{}, DeviceErrors: m.local.Table.DeviceErrors()}
	report.Faults = m.local.Table.Faults()
	m.Devices.NoteFailed(ctx, &report, q.DevicesOnly)
	report.Remains = m.formerBricks(ctx, q.Directories[m.local.Self])
	report.Refusals = m.refusals(q.Successors)
	if q.Running {
		report.Running = m.local.Table.Running()
	}
	if q.DevicesOnly {
		return report, nil
	}
	m.handleEvents()
	snap := m.local.Store.Snapshot()
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(diskReaders)
	for _, id := range m.asked(q) {
		if r := status.RecordOf(snap, m.local.Ref(id)); r.Live {
			readers.Go(func() error {
				if q.Flush && m.local.Table.Get(id).Mounted {
					if err := m.disks.Flush(ctx, r.Brick); err != nil {
						return fmt.Errorf("flush brick %s: %w", r.Path, err)
					}
				}
				b := m.reportBrick(ctx, snap, r, q)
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
		m.listLocks(ctx, snap, report)
	}
	if q.PortMap {
		if err := m.promisePorts(ctx, report); err != nil {
			return wire.Report{}, err
		}
	}
	if q.Probe.Subvol != "" {
		m.probe(ctx, snap, q, &report)
	}
	return report, nil
}

// asked lists the bricks that a query is about.
func (m *Manager) asked(q wire.Query) []uuid.UUID {
	if len(q.VolumeIDs) == 0 {
		return m.local.Table.Recorded(q.VolumeID)
	}
	var ids []uuid.UUID
	for _, volume := range q.VolumeIDs {
		ids = append(ids, m.local.Table.Recorded(volume)...)
	}
	return ids
}

// converge gives each brick and removal of a volume a pass. If one finds no
// room, it gets another after the removals that hold its device's bytes.
func (m *Manager) converge(ctx context.Context, q wire.Query) error {
	// A revision that was reached names the bricks, and each pass confirms its view.
	if q.Revision == 0 || !m.local.Store.Quorate() {
		if _, err := m.local.Store.Sync(ctx); err != nil {
			return err
		}
	}
	m.handleEvents()
	ids := m.local.Table.Recorded(q.VolumeID)
	// A named directory is taken only once the brick before has released it.
	snap := m.local.Store.Snapshot()
	releases := slices.DeleteFunc(slices.Clone(ids), func(id uuid.UUID) bool {
		removal, _ := snap.Removal(m.local.Ref(id))
		return !removal.Brick.Explicit
	})
	for _, batch := range [][]uuid.UUID{releases, ids} {
		if err := m.work.Await(ctx, batch); err != nil {
			return err
		}
	}

	m.awaitVolfiles(ctx, ids)

	var again, removals []uuid.UUID
	outOfSpace, full := m.local.Table.OutOfSpace(), map[uuid.UUID]bool{}
	for _, id := range ids {
		if device, ok := outOfSpace[id]; ok {
			again, full[device] = append(again, id), true
		}
	}
	if len(again) == 0 {
		return nil
	}
	for _, r := range m.local.Store.Snapshot().RemovalsOf(m.local.Self) {
		if full[r.Brick.DeviceID] {
			removals = append(removals, r.Brick.ID)
		}
	}
	if err := m.work.Await(ctx, removals); err != nil {
		return err
	}
	return m.work.Await(ctx, again)
}

func (m *Manager) reportBrick(ctx context.Context, snap *store.Snapshot, r status.Record, q wire.Query) wire.BrickReport {
	s := m.local.Table.Get(r.ID)
	// These are read before the disk is: each ends only once the backlog shows what it stands for.
	indexGap, behind := m.space.IndexGap(r.ID), m.Scrubber.Behind(r.ID, time.Now())
	b := describe(r, s, m.local.Store.Quorate())
	_, subvol, placed := status.PlaceOf(snap, r.Brick)
	if !placed && q.Blame {
		// One of two replicas may be alone in knowing what the other missed.
		subvol, placed = status.FormerPlaceOf(snap, r.Brick)
	}
	if !s.Mounted || (!q.Usage && (!placed || !subvol.Redundant())) {
		return b
	}
	query := heal.Query{Path: r.Path, Kind: subvol.Kind, Now: time.Now(), Blame: q.Blame, Sightings: m.disks.FirstSeen()}
	if b.Online {
		query.Started = s.Process.Started()
	}
	found, err := m.disks.Read(ctx, r.Brick, query, q.Usage)
	if err != nil && b.Error == "" {
		b.Error = err.Error()
	}
	b.HealBacklog, b.Blames, b.Usage = found.Backlog.Count(), found.Backlog.Blames, found.Usage
	if q.Held && r.Explicit && err == nil {
		b.Held = m.disks.Held(ctx, r.Brick, subvol.Kind)
	}
	b.Marks, b.Changing = found.Backlog.Marks, found.Backlog.Changing
	if err != nil && placed && subvol.Redundant() {
		b.HealBacklog, b.BacklogUnread = 1, true // A backlog that cannot be read must not pass for none.
	}
	if placed && (indexGap || found.IndexGap) {
		b = withIndexGap(b, r.Brick, subvol, q.Blame)
	}
	if behind {
		b.HealBacklog = max(b.HealBacklog, 1)
	}
	b.Uncompared, b.HealHold = m.Scrubber.Uncompared(r.ID), found.Backlog.Hold
	if b.HealBacklog > 0 {
		b.Unhealable, b.Stalled = m.trigger.Unhealable(r.ID), m.trigger.Stalled(r.ID)
	}
	if b.Leftovers = found.Backlog.Leftovers.Any() || m.renames.Unmended(r.ID); b.Leftovers || b.HealBacklog > 0 {
		m.trigger.WakeIdle(r.ID)
	}
	return b
}

// describe is the part of a brick's report that comes from memory.
func describe(r status.Record, s status.Brick, quorate bool) wire.BrickReport {
	b := wire.BrickReport{
		Provisioned: r.Provisioned, Online: s.Online(), Restarts: s.Restarts,
		LastError: s.LastError, StorageLost: errors.Is(s.Fault, status.ErrStorageLost),
		Refused: !r.Provisioned && errors.Is(s.Fault, explicit.ErrRefused),
	}
	if b.Online {
		b.PID, b.Port, b.Uptime = s.Process.PID(), s.Process.Port, time.Since(s.Process.Started())
	}
	var causes []string
	if s.Fault != nil {
		causes = append(causes, s.Fault.Error())
	}
	if !quorate && !b.Online && (r.Wanted || !r.Provisioned) && !errors.Is(s.Fault, store.ErrNoQuorum) {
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
