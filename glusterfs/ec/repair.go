package ec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Outcome is what RepairPartialWrites did about a file that GlusterFS cannot heal.
type Outcome struct {
	GFID uuid.UUID
	// How says in a word how the file was made healable. It is empty if it was not.
	How string
	// Unjudged is set if a brick ran out of room, and what that did cannot be told yet.
	Unjudged bool
	// Err is why an attempt at that failed.
	Err error
}

var (
	errSharded  = errors.New("the volume is sharded, so a client may be writing to it unseen")
	errLongLock = errors.New("disperse.eager-lock-timeout is so long that a client may yet record the write")
)

// hiddenWriter is why a quiet fragment that no one has open may still have a writer.
// Shards are written without being opened, and one that is cut reads as zeros. A trim
// waits for GlusterFS's lock instead, and takes only what a writer was told had failed.
func hiddenWriter(options map[string]string, v verdict) error {
	if value, set := options["features/shard.shard"]; set && value != "off" && v != trimmed {
		return errSharded
	}
	if value, set := options["cluster/disperse.eager-lock-timeout"]; set {
		if seconds, err := strconv.ParseFloat(value, 64); err != nil || seconds > ondisk.QuietTime.Seconds()/2 {
			return errLongLock
		}
	}
	return nil
}

// RepairPartialWrites finds, among some files of a disperse subvolume, those that a write
// which was cut short has left beyond GlusterFS's heal, and makes them healable
// where that takes no guess. It does nothing unless every brick answers.
// The options are the volume's.
func RepairPartialWrites(
	ctx context.Context, peers PeerClient, options map[string]string, sv state.Subvol, ids []uuid.UUID,
) ([]Outcome, error) {
	return repairFiles(ctx, peers, options, sv, ids, false)
}

// RepairSuspects is RepairPartialWrites for files whose holes are to be compared, whenever they were written.
func RepairSuspects(ctx context.Context, peers PeerClient, options map[string]string, sv state.Subvol, ids []uuid.UUID) ([]Outcome, error) {
	return repairFiles(ctx, peers, options, sv, ids, true)
}

// Repairer is RepairPartialWrites or RepairSuspects.
type Repairer func(ctx context.Context, peers PeerClient, options map[string]string, sv state.Subvol, ids []uuid.UUID) ([]Outcome, error)

func repairFiles(
	ctx context.Context, peers PeerClient, options map[string]string, sv state.Subvol, ids []uuid.UUID, suspect bool,
) ([]Outcome, error) {
	fragments, err := compare.Fragments(ctx, peers, sv, ids, false)
	if err != nil {
		return nil, err
	}
	rebuilt := map[int]bool{}
	for i, slot := range sv.Slots {
		if slot.Stage != state.StageHealed || slot.Stale {
			rebuilt[i] = true
		}
	}
	stale := slices.ContainsFunc(sv.Slots, func(s state.Slot) bool { return s.Stale })
	// What was written past a stale brick may be on one that no record names.
	traceable := len(sv.Rebuild.Former) > 0 && !slices.ContainsFunc(sv.Rebuild.Former, func(f state.Former) bool { return f.Stale })
	former := sync.OnceValues(func() ([][]wire.Fragment, error) {
		if err := hiddenWriter(options, stuck); err != nil {
			return nil, err
		}
		return compare.FormerFragments(ctx, peers, sv, ids)
	})
	var outcomes []Outcome
	for i, id := range ids {
		s, outcome := stripes{k: sv.DataBricks(), fragments: fragments[i], rebuilt: rebuilt, stale: stale}, Outcome{GFID: id}
		// A file that a client is writing is spared the locks.
		still := func() bool {
			return !slices.ContainsFunc(s.latest(), func(i int) bool { return time.Since(time.Unix(0, s.fragments[i].Written)).Abs() < stillTime })
		}
		if suspect || s.outOfSpace() && still() {
			outcome.Err = s.addExtents(ctx, peers, sv, id)
		}
		v, repairs := s.judge()
		if v == leave && outcome.Err != nil || slices.ContainsFunc(repairs, func(m wire.FragmentRepair) bool { return m.Seen.Fresh }) {
			outcomes = append(outcomes, Outcome{GFID: id, Unjudged: true})
			continue
		} else if v == leave {
			continue
		}
		if v == stuck && traceable && s.hangsOnFormer() {
			var found [][]wire.Fragment
			found, outcome.Err = former()
			if outcome.Err == nil {
				s.former, s.heard = found[i], true
				v, repairs = s.judge()
			}
		}
		if v != stuck {
			outcome.Err = hiddenWriter(options, v)
			if outcome.Err == nil {
				outcome.Err = applyInOrder(ctx, peers, sv, id, repairs)
			}
			if outcome.Err == nil {
				outcome.How = string(v)
			}
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// addExtents reads the latest fragments again, this time between two clients' changes.
func (s stripes) addExtents(ctx context.Context, peers PeerClient, sv state.Subvol, id uuid.UUID) error {
	for _, i := range s.latest() {
		found, err := compare.SlotFragments(ctx, peers, sv.Slots[i], wire.FileQuery{Extents: true}, []uuid.UUID{id})
		if err != nil {
			return err
		}
		s.fragments[i] = found[0]
	}
	return nil
}

// applyInOrder changes no fragment until all have set their bytes aside, because a
// heal may overwrite any of them from the first change on. Its first round also
// shows that the fragments, which were read one by one, were so at one time.
func applyInOrder(ctx context.Context, peers PeerClient, sv state.Subvol, id uuid.UUID, repairs []wire.FragmentRepair) error {
	var prepare, record, cuts []wire.FragmentRepair
	for i, m := range repairs {
		m.Brick, m.GFID, m.Seen.Extents = sv.Slots[i].BrickRef, id, nil
		switch {
		case m.Seen == wire.Fragment{} && slices.ContainsFunc(repairs, func(m wire.FragmentRepair) bool { return m.Trim }):
			continue // A trim has no part for a fragment that is behind, which a heal may be writing.
		case !m.Seen.Present:
		case m.Length != m.Seen.Length, m.Trim && m.Record.Version < SinkBit:
			cuts = append(cuts, m)
		case m.Record != m.Seen.FragmentRecord:
			// A fragment is marked as behind before any other comes to look like it.
			record = append(record, m)
		}
		m.Prepare = true
		prepare = append(prepare, m)
	}
	// A trim that is cut short goes on only if a brick that had no room holds least.
	if first := slices.IndexFunc(cuts, func(m wire.FragmentRepair) bool { return m.Trim && m.Seen.OutOfSpace }); first > 0 {
		cuts[0], cuts[first] = cuts[first], cuts[0]
	}
	// A record that outlived the others' contents would pass for one to complete.
	slices.SortStableFunc(cuts, func(a, b wire.FragmentRepair) int { return cmp.Compare(b.Seen.Size, a.Seen.Size) })
	return applyEach(ctx, peers, slices.Concat(prepare, record, cuts))
}

// PeerClient reaches the bricks of a subvolume.
type PeerClient interface {
	compare.FragmentReader
	RepairFragment(ctx context.Context, m wire.FragmentRepair) error
}

func applyEach(ctx context.Context, peers PeerClient, repairs []wire.FragmentRepair) error {
	for _, m := range repairs {
		if err := peers.RepairFragment(ctx, m); err != nil {
			return err
		}
	}
	return nil
}
