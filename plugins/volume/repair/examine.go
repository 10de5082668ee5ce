package repair

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// queryTimeout bounds one question to the peers of a subvolume.
	queryTimeout = 12 * time.Second
	// maxDisputed bounds the files whose fragments are compared a second time.
	maxDisputed = 10_000
)

// examine returns the view with what it takes to tell whether the other slots
// hold all the data of the leaving ones. heard is false if fragments had to be
// compared and could not be.
func (r *Repairer) examine(ctx context.Context, s subvolView, leaving []state.Slot) (_ subvolView, heard bool) {
	sv := s.subvol()
	s = r.look(ctx, s, wire.Query{Blame: true, Usage: true, Probe: wire.Probe{Subvol: sv.Name}})
	if sv.Kind != state.Disperse {
		return s, true
	}
	s.complete, heard = r.fragmentsAgree(ctx, s, s.survivors(leaving), sv.DataBricks())
	return s, heard
}

// look returns the view with fresh answers from the peers of its slots.
func (r *Repairer) look(ctx context.Context, s subvolView, q wire.Query) subvolView {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	q.Revision, q.VolumeID = s.snap.Revision, s.v.ID
	s.answers = transaction.Gather(ctx, r.cfg.Peers, transaction.Owners(state.Volume{Subvols: []state.Subvol{s.subvol()}}), q)
	return s
}

// fragmentsAgree reports whether, of each file in the slots' backlogs, need of
// them have whole fragments of one version. A file that is being written agrees
// between writes, so those in dispute are read again a few times. heard is false
// if a brick did not say.
func (r *Repairer) fragmentsAgree(ctx context.Context, s subvolView, slots []state.Slot, need int) (agree, heard bool) {
	const rounds, pause = 5, 200 * time.Millisecond
	probe := wire.Probe{Subvol: s.subvol().Name, Versions: true}
	for range rounds {
		s = r.look(ctx, s, wire.Query{Probe: probe})
		var versions []map[uuid.UUID]string
		for _, slot := range slots {
			report, _ := s.answers.Brick(slot.BrickRef)
			if !report.Findings.Done {
				return false, false
			}
			versions = append(versions, report.Findings.Versions)
		}
		if probe.Files = disputed(versions, need); len(probe.Files) == 0 || len(probe.Files) > maxDisputed {
			return len(probe.Files) == 0, true
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false, false
		}
	}
	return false, true
}

// disputed lists the files of which fewer than need bricks gave one version.
func disputed(versions []map[uuid.UUID]string, need int) []uuid.UUID {
	byFile := map[uuid.UUID][]string{}
	for _, brick := range versions {
		for file, version := range brick {
			byFile[file] = append(byFile[file], version)
		}
	}
	var files []uuid.UUID
	for file, given := range byFile {
		whole := slices.DeleteFunc(given, func(version string) bool { return version == wire.ShortFragment })
		if _, agreed := quorum.Agreed(whole, need); !agreed {
			files = append(files, file)
		}
	}
	return files
}

// reports asks each owner of a volume once, and waits no longer than a read would.
func (r *Repairer) reports(ctx context.Context, q wire.Query, v state.Volume) transaction.Answers {
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	q.VolumeID = v.ID
	return transaction.Gather(ctx, r.cfg.Peers, transaction.Owners(v), q)
}
