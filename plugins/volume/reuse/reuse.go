// Package reuse judges whether a new volume that is made from former bricks would
// read what the old one held. It is pure.
package reuse

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/stripe"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Directory is a listed directory, with what it holds of a former brick.
type Directory struct {
	wire.OldBrick
	// Name is PEER:PATH, and Slot the name that it would have in the new volume.
	Name, Slot string
	// Unread is why its peer did not say, or empty.
	Unread string
}

func isUsed(r Directory) bool { return r.Used }

const sameOrder = "list the former volume's bricks, all of them and in the same order"

// Judge says why subvolumes like the given one, of those directories, would
// give wrong data, and what to do. It returns nil if they would not.
func Judge(like state.Subvol, rows [][]Directory) error {
	all := slices.Concat(rows...)
	first := slices.IndexFunc(all, isUsed)
	for _, r := range all {
		switch {
		case r.ServedBy != 0:
			return fmt.Errorf("%s is still served, by process %d; stop its volume", r.Name, r.ServedBy)
		case first >= 0 && r.Unread != "":
			return fmt.Errorf("%s was a brick, and cannot be checked against %s: %s", all[first].Name, r.Name, r.Unread)
		case r.Used && r.Volume != all[first].Volume:
			return fmt.Errorf("%s and %s were bricks of different volumes; %s", all[first].Name, r.Name, sameOrder)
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
func judgeMembers(like state.Subvol, row []Directory) error {
	used := row[slices.IndexFunc(row, isUsed)]
	for _, r := range row {
		if r.Volume != used.Volume {
			return fmt.Errorf("%s was not in the volume of %s, and nothing would heal it; %s. If a replica is lost, list one whole "+
				"replica of each subvolume alone, and then raise the replica count", r.Name, used.Name, sameOrder)
		}
		fragments := slices.ContainsFunc(r.Files, func(f wire.SampledFile) bool { return f.Bricks != 0 })
		if like.Kind == state.Disperse && len(r.Files) > 0 && !fragments {
			return fmt.Errorf("%s was not a brick of a dispersed volume; give the former volume's shape", r.Name)
		}
		for _, f := range r.Files {
			if f.Bricks != 0 && (f.Bricks != len(row) || f.Redundancy != like.Redundancy) {
				return fmt.Errorf("%s was a brick of a dispersed volume, of %d bricks with redundancy %d; give that shape",
					r.Name, f.Bricks, f.Redundancy)
			}
		}
		for _, other := range row {
			if r.Share != nil && other.Share != nil && *r.Share != *other.Share {
				return fmt.Errorf("the layouts of %s and %s show that they were in different subvolumes; %s", r.Name, other.Name, sameOrder)
			}
		}
	}
	return nil
}

// inNotedOrder reports whether each brick has noted the position that it is given.
func inNotedOrder(row []Directory) bool {
	for i, r := range row {
		if r.Position != i+1 {
			return false
		}
	}
	return true
}

// judgeReplicas requires that pending heals will go on. A replica blames another
// by the name of its slot, and a slot that all the others blame is the last one's.
func judgeReplicas(like state.Subvol, row []Directory) error {
	const cure = "let the former volume finish healing. If it is gone, give its name and its order of bricks; or list alone, " +
		"of each subvolume, a data brick that no other blames, and then raise the replica count"
	contents := slices.ContainsFunc(row, func(r Directory) bool { return len(r.Files) > 0 })
	for i, r := range row {
		if contents && len(r.Files) == 0 && r.Empty > 0 && !like.Slots[i].Arbiter {
			return fmt.Errorf("%s has files without their contents, as an arbiter has; give it as the arbiter, last in its subvolume", r.Name)
		}
		if r.Unlisted {
			return fmt.Errorf("%s has pending heals from when cluster.granular-entry-heal was off, which would never end; %s", r.Name, cure)
		}
		for _, slot := range r.Blames {
			blamed := slices.IndexFunc(row, func(o Directory) bool { return o.Slot == slot })
			silent := slices.DeleteFunc(slices.Clone(row), func(o Directory) bool { return slices.Contains(o.Blames, slot) })
			switch {
			case blamed < 0:
				return fmt.Errorf("%s has pending heals for %s, and its new subvolume has no brick of that name, so old contents would return; %s",
					r.Name, slot, cure)
			case blamed == i:
				return fmt.Errorf("%s has pending heals for %s, which is the place that it is given, so old contents would return; %s",
					r.Name, slot, cure)
			case len(silent) > 1 && !inNotedOrder(row):
				return fmt.Errorf("%s has pending heals for %s, and nothing shows which brick that was; %s", r.Name, slot, cure)
			}
		}
	}
	return nil
}

// judgeFragments requires the order that wrote the fragments.
func judgeFragments(like state.Subvol, row []Directory) error {
	if !slices.ContainsFunc(row, func(r Directory) bool { return len(r.Files) > 0 || !r.AllSeen }) {
		return nil
	}
	k := len(row) - like.Redundancy
	verdict, better := stripe.Judge(stripesOf(row, k), len(row), k)
	noted := !slices.ContainsFunc(row, func(r Directory) bool { return r.Position == 0 })
	var names []string
	switch {
	case verdict == stripe.Right, verdict == stripe.Unproved && inNotedOrder(row):
		return nil
	case verdict == stripe.Unproved && !noted && !slices.ContainsFunc(row, func(r Directory) bool { return !r.Taken }):
		return nil // An older release noted no position, and its deleted volume cannot be given a file.
	case verdict == stripe.Unproved && !noted:
		return fmt.Errorf("the files on %s and the rest of its subvolume fit more than one order of the bricks, and a wrong one reads wrong "+
			"bytes; let the former volume finish healing, and write 100 small files to it", row[0].Name)
	case noted && !inNotedOrder(row):
		for _, r := range slices.SortedFunc(slices.Values(row), func(a, b Directory) int { return a.Position - b.Position }) {
			names = append(names, r.Name)
		}
	default:
		for _, i := range better {
			names = append(names, row[i].Name)
		}
	}
	cure := sameOrder
	if names != nil {
		cure = "list them as " + strings.Join(names, " ")
	}
	return fmt.Errorf("%s and the rest of its subvolume are not in the order that wrote their fragments, and would read wrong bytes; %s",
		row[0].Name, cure)
}

// stripesOf pairs the bricks' parts of each version of each sampled file.
func stripesOf(row []Directory, k int) []stripe.Stripe {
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
func judgeShares(rows [][]Directory) error {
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
						other, r.Name, sameOrder)
				}
				own[f.GFID] = r.Name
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
