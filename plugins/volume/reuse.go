package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/stripe"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// reuseTimeout bounds the wait for what the peers find in the listed directories.
const reuseTimeout = 12 * time.Second

// reused is a listed directory, with what it holds of a former brick.
type reused struct {
	wire.Remains
	// name is PEER:PATH, and slot the name that it would have in the new volume.
	name, slot string
	// unread is why its peer did not say, or empty.
	unread string
}

// checkReuse refuses, before anything is changed, former bricks from which the
// new volume would not read what the old one held. It returns the spec with
// what such bricks call for.
func (p *Plugin) checkReuse(ctx context.Context, o createSpec) (createSpec, error) {
	if o.listed == nil || !o.listed.allow.Reuse {
		return o, nil
	}
	snap, _ := p.cfg.Store.Read(ctx)
	ctx, cancel := context.WithTimeout(ctx, reuseTimeout)
	defer cancel()
	q := wire.Query{DevicesOnly: true, Directories: map[uuid.UUID][]string{}}
	for _, dir := range slices.Concat(o.listed.rows...) {
		q.Directories[dir.PeerID] = append(q.Directories[dir.PeerID], dir.Path)
	}
	owners := slices.DeleteFunc(slices.Collect(maps.Keys(q.Directories)), func(id uuid.UUID) bool { _, ok := snap.Peer(id); return !ok })
	answers := transaction.Gather(ctx, p.cfg.Peers, owners, q)
	volumes := snap.Volumes()
	subvols := state.Volume{Name: o.name}.NewSubvols(o.listed.like, len(o.listed.rows))
	rows := make([][]reused, len(subvols))
	for i, row := range o.listed.rows {
		for j, dir := range row {
			answer, known := answers[dir.PeerID]
			found, read := answer.Remains[dir.Path]
			r := reused{Remains: found, name: health.PeerName(snap, dir.PeerID) + ":" + dir.Path, slot: subvols[i].Slots[j].Name}
			owner := slices.IndexFunc(volumes, func(v state.Volume) bool { return v.ID == found.Volume })
			switch {
			case !known:
				o.unchecked = rest.Invalid("the peer of %s has only just joined, so nothing was changed; repeat the request", dir.Path)
				return o, nil
			case owner >= 0:
				o.unchecked = rest.Invalid("%s is or was a brick of volume %s, which still exists, so nothing was changed; "+
					"choose another directory", r.name, volumes[owner].Name)
				return o, nil
			case errors.Is(answer.Err, transaction.ErrOffline):
				r.unread = "its peer is offline; bring it back"
			case answer.Err != nil || found.Error != "":
				return o, rest.Errorf(http.StatusServiceUnavailable,
					"%s could not be examined, so nothing was changed: %s. Clear the cause, and repeat the request",
					r.name, cmp.Or(found.Error, fmt.Sprint(answer.Err)))
			case !read:
				r.unread = "its peer runs an older release; upgrade it"
			}
			rows[i] = append(rows[i], r)
		}
	}
	if err := judgeReuse(o.listed.like, rows); err != nil {
		return o, rest.Invalid("volume %s cannot be made from these bricks, so nothing was changed: %v", o.name, err)
	}
	all := slices.Concat(rows...)
	if slices.ContainsFunc(all, isUsed) {
		// A brick that came later would be refused for its files.
		o.noDeferral, o.saysDeferral = true, true
		o.options.sharded = slices.ContainsFunc(all, func(r reused) bool { return r.Sharded })
	}
	return o, nil
}

func shardOption() string { return volfile.Toggle("features/shard").String() }

func isUsed(r reused) bool { return r.Used }

const sameOrder = "list the former volume's bricks, all of them and in the same order"

// judgeReuse says why subvolumes like the given one, of those directories, would
// give wrong data, and what to do. It returns nil if they would not.
func judgeReuse(like state.Subvol, rows [][]reused) error {
	all := slices.Concat(rows...)
	first := slices.IndexFunc(all, isUsed)
	for _, r := range all {
		switch {
		case r.ServedBy != 0:
			return fmt.Errorf("%s is still served, by process %d; stop its volume", r.name, r.ServedBy)
		case first >= 0 && r.unread != "":
			return fmt.Errorf("%s was a brick, and cannot be checked against %s: %s", all[first].name, r.name, r.unread)
		case r.Used && r.Volume != all[first].Volume:
			return fmt.Errorf("%s and %s were bricks of different volumes; %s", all[first].name, r.name, sameOrder)
		}
	}
	if first < 0 {
		return nil
	}
	for _, row := range rows {
		if !slices.ContainsFunc(row, isUsed) {
			continue
		}
		err := judgeMembers(like, row)
		switch {
		case err == nil && like.Kind == state.Replicate:
			err = judgeReplicas(like, row)
		case err == nil && like.Kind == state.Disperse:
			err = judgeFragments(like, row)
		}
		if err != nil {
			return err
		}
	}
	return judgeShares(rows)
}

// judgeMembers requires that a row was one subvolume, of the same kind.
func judgeMembers(like state.Subvol, row []reused) error {
	used := row[slices.IndexFunc(row, isUsed)]
	for _, r := range row {
		if r.Volume != used.Volume {
			return fmt.Errorf("%s was not in the volume of %s, and nothing would heal it; %s. If a replica is lost, list one whole "+
				"replica of each subvolume alone, and then raise the replica count", r.name, used.name, sameOrder)
		}
		fragments := slices.ContainsFunc(r.Files, func(f wire.SampledFile) bool { return f.Bricks != 0 })
		if like.Kind == state.Disperse && len(r.Files) > 0 && !fragments {
			return fmt.Errorf("%s was not a brick of a dispersed volume; give the former volume's shape", r.name)
		}
		for _, f := range r.Files {
			if f.Bricks != 0 && (f.Bricks != len(row) || f.Redundancy != like.Redundancy) {
				return fmt.Errorf("%s was a brick of a dispersed volume, of %d bricks with redundancy %d; give that shape",
					r.name, f.Bricks, f.Redundancy)
			}
		}
		for _, other := range row {
			if r.Share != nil && other.Share != nil && *r.Share != *other.Share {
				return fmt.Errorf("the layouts of %s and %s show that they were in different subvolumes; %s", r.name, other.name, sameOrder)
			}
		}
	}
	return nil
}

// inNotedOrder reports whether each brick has noted the position that it is given.
func inNotedOrder(row []reused) bool {
	for i, r := range row {
		if r.Position != i+1 {
			return false
		}
	}
	return true
}

// judgeReplicas requires that pending heals will go on. A replica blames another
// by the name of its slot, and a slot that all the others blame is the last one's.
func judgeReplicas(like state.Subvol, row []reused) error {
	const cure = "let the former volume finish healing. If it is gone, give its name and its order of bricks; or list alone, " +
		"of each subvolume, a data brick that no other blames, and then raise the replica count"
	contents := slices.ContainsFunc(row, func(r reused) bool { return len(r.Files) > 0 })
	for i, r := range row {
		if contents && len(r.Files) == 0 && r.Empty > 0 && !like.Slots[i].Arbiter {
			return fmt.Errorf("%s has files without their contents, as an arbiter has; give it as the arbiter, last in its subvolume", r.name)
		}
		if r.Unlisted {
			return fmt.Errorf("%s has pending heals from when cluster.granular-entry-heal was off, which would never end; %s", r.name, cure)
		}
		for _, slot := range r.Blames {
			blamed := slices.IndexFunc(row, func(o reused) bool { return o.slot == slot })
			silent := slices.DeleteFunc(slices.Clone(row), func(o reused) bool { return slices.Contains(o.Blames, slot) })
			switch {
			case blamed < 0:
				return fmt.Errorf("%s has pending heals for %s, and its new subvolume has no brick of that name, so old contents would return; %s",
					r.name, slot, cure)
			case blamed == i:
				return fmt.Errorf("%s has pending heals for %s, which is the place that it is given, so old contents would return; %s",
					r.name, slot, cure)
			case len(silent) > 1 && !inNotedOrder(row):
				return fmt.Errorf("%s has pending heals for %s, and nothing shows which brick that was; %s", r.name, slot, cure)
			}
		}
	}
	return nil
}

// judgeFragments requires the order that wrote the fragments.
func judgeFragments(like state.Subvol, row []reused) error {
	if !slices.ContainsFunc(row, func(r reused) bool { return len(r.Files) > 0 || !r.AllSeen }) {
		return nil
	}
	k := len(row) - like.Redundancy
	verdict, better := stripe.Judge(stripesOf(row, k), len(row), k)
	noted := !slices.ContainsFunc(row, func(r reused) bool { return r.Position == 0 })
	var names []string
	switch {
	case verdict == stripe.Right, verdict == stripe.Unproved && inNotedOrder(row):
		return nil
	case verdict == stripe.Unproved && !noted && !slices.ContainsFunc(row, func(r reused) bool { return !r.Taken }):
		return nil // An older release noted no position, and its deleted volume cannot be given a file.
	case verdict == stripe.Unproved && !noted:
		return fmt.Errorf("the files on %s and the rest of its subvolume fit more than one order of the bricks, and a wrong one reads wrong "+
			"bytes; let the former volume finish healing, and write 100 small files to it", row[0].name)
	case noted && !inNotedOrder(row):
		for _, r := range slices.SortedFunc(slices.Values(row), func(a, b reused) int { return a.Position - b.Position }) {
			names = append(names, r.name)
		}
	default:
		for _, i := range better {
			names = append(names, row[i].name)
		}
	}
	cure := sameOrder
	if names != nil {
		cure = "list them as " + strings.Join(names, " ")
	}
	return fmt.Errorf("%s and the rest of its subvolume are not in the order that wrote their fragments, and would read wrong bytes; %s",
		row[0].name, cure)
}

// stripesOf pairs the bricks' parts of each version of each sampled file.
func stripesOf(row []reused, k int) []stripe.Stripe {
	type key struct {
		gfid          uuid.UUID
		version, size uint64
		last          bool
	}
	width, found := uint64(k*stripe.Chunk), map[key]stripe.Stripe{}
	for i, r := range row {
		for _, f := range r.Files {
			add := func(last bool, chunk []byte, length uint64) {
				id := key{f.GFID, f.Version, f.Size, last}
				if found[id].Chunks == nil {
					found[id] = stripe.Stripe{Chunks: make([][]byte, len(row)), Length: int(length)}
				}
				found[id].Chunks[i] = chunk
			}
			add(true, f.Last, (f.Size-1)%width+1)
			if f.Size > width {
				add(false, f.First, width)
			}
		}
	}
	return slices.Collect(maps.Values(found))
}

// judgeShares requires each of the former subvolumes, once.
func judgeShares(rows [][]reused) error {
	var shares [][2]uint32
	holders := map[uuid.UUID]string{}
	for _, row := range rows {
		own := map[uuid.UUID]string{}
		for _, r := range row {
			if r.Share != nil {
				shares = append(shares, *r.Share)
			}
			for _, f := range r.Files {
				if other := holders[f.GFID]; other != "" {
					return fmt.Errorf("%s and %s hold the same files, so they were in one subvolume; give the former volume's shape, and %s",
						other, r.name, sameOrder)
				}
				own[f.GFID] = r.name
			}
		}
		maps.Copy(holders, own)
	}
	slices.SortFunc(shares, func(a, b [2]uint32) int { return cmp.Compare(a[0], b[0]) })
	var next uint64
	for _, share := range shares {
		if uint64(share[0]) <= next {
			next = max(next, uint64(share[1])+1)
		}
	}
	if shares != nil && next <= math.MaxUint32 {
		return errors.New("their layouts show that the former volume had more subvolumes, whose files would be missing; " + sameOrder)
	}
	return nil
}
