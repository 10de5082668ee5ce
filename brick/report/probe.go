package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/clients"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// probe adds the answers to q.Probe to a report.
func (r *Reporter) probe(ctx context.Context, snap *store.Snapshot, q wire.Query, report *wire.Report) {
	for id, answer := range report.Bricks {
		b, _ := snap.Brick(r.Local.Ref(id))
		_, subvol, _ := status.PlaceOf(snap, b)
		if subvol.Name != q.Probe.Subvol || !slices.ContainsFunc(subvol.Joined(), func(s state.Slot) bool { return s.ID == id }) {
			continue
		}
		found, err := r.examine(ctx, b, subvol, q.Probe)
		// Neither's failure holds up the other.
		healed := slices.ContainsFunc(subvol.At(state.StageHealed), func(s state.Slot) bool { return s.ID == id })
		if q.Probe.Relist != uuid.Nil && r.Local.Table.Get(id).Online() && healed {
			var failure error
			found.Relisted, failure = r.Scrubber.Relist(id, q.Probe.Relist)
			err = cmp.Or(failure, err)
		}
		found.Done = err == nil
		if err != nil {
			found.Error = err.Error()
		}
		answer.Findings = found
		report.Bricks[id] = answer
	}
}

func (r *Reporter) examine(ctx context.Context, b state.Brick, subvol state.Subvol, probe wire.Probe) (found wire.Findings, err error) {
	s := r.Local.Table.Get(b.ID)
	if !s.Mounted {
		return found, errors.New("its storage is not mounted")
	}
	if err := brickroot.Verify(b.Path, b.VolumeID); err != nil {
		return found, err
	}
	if probe.Clients && s.Process != nil {
		if time.Since(s.Process.Started()) < status.ReconnectTime {
			return found, errors.New("it has only just started, and its clients may not be back yet")
		}
		connections, err := r.Runner.Connections(ctx, s.Process)
		if err != nil {
			return found, err
		}
		found.Outdated = clients.Identify(ctx, r.Runner, s.Process, subvol, clients.Outdated(subvol, connections))
	}
	if probe.Processes && s.Process != nil {
		connections, err := r.Runner.Connections(ctx, s.Process)
		if err != nil {
			return found, err
		}
		for _, c := range connections {
			found.Processes = append(found.Processes, c.Process)
		}
	}
	if probe.Versions {
		if found.Versions, err = ec.Versions(ctx, b.Path, subvol.DataBricks(), probe.Files); err != nil {
			return found, err
		}
	}
	isThis := func(slot state.Slot) bool { return slot.ID == b.ID }
	if probe.Flush && slices.ContainsFunc(subvol.At(state.Filling), isThis) {
		if err := ondisk.Flush(b.Path); err != nil {
			return found, fmt.Errorf("flush the brick: %w", err)
		}
	}
	if probe.Recheck != uuid.Nil && slices.ContainsFunc(subvol.Recheckers(), isThis) {
		if found.Rechecked, err = r.Scrubber.Recheck(b.ID, probe.Recheck); err != nil {
			return found, err
		}
	}
	if subvol.Rebuild.Active() && probe.Mark == subvol.Rebuild.ID {
		handover := healindex.PendingMarker{Path: b.Path, Kind: subvol.Kind}
		for _, slot := range subvol.At(state.Waiting) {
			handover.Slots = append(handover.Slots, slot.Name)
		}
		for _, former := range subvol.Rebuild.Former {
			handover.Replaced = append(handover.Replaced, former.ID)
		}
		found.Marked, err = handover.Mark()
	}
	return found, err
}
