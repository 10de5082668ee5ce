package volume

import (
	"fmt"
	"path"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// maxBrickPath keeps a brick's path within what GlusterFS takes as the name of
// a translator, and within one line of a volfile.
const maxBrickPath = 255

// listing is like subvolumes of explicit bricks.
type listing struct {
	// like is each subvolume, but for its names and bricks.
	like state.Subvol
	// rows holds the directory of each slot of each subvolume.
	rows  [][]draft.Directory
	allow state.Allowances
}

// mayHoldFiles reports whether the peers accept directories that are not empty.
func (l listing) mayHoldFiles() bool { return l.allow.Reuse || !l.like.Redundant() }

func allowancesOf(force bool, flags map[string]bool) state.Allowances {
	return state.Allowances{
		Reuse: force || flags[api.FlagReuseBricks], RootFilesystem: force || flags[api.FlagAllowRootDir],
		MountPoint: force || flags[api.FlagAllowMountAsBrick], Create: force || flags[api.FlagCreateBrickDir],
	}
}

// listingOf reads the subvolumes of a create request.
func listingOf(req api.VolumeCreateRequest) (listing, error) {
	if req.Distribute > 1 || req.Replica > 1 || req.Arbiter != 0 || req.Disperse != 0 || req.DisperseData != 0 || req.DisperseRedundancy != 0 {
		return listing{}, rest.Invalid(`with "subvols", counts such as "replica" belong in each subvolume; move them there, or give a "size"`)
	}
	var like state.Subvol
	var bricks []api.BrickRequest
	for i, given := range req.Subvols {
		sv, err := subvolOf(given)
		if err != nil {
			return listing{}, rest.Invalid(`field "subvols", subvolume %d: %v`, i, err)
		}
		if i == 0 {
			like = sv
		} else if sv.Kind != like.Kind || sv.Redundancy != like.Redundancy || !slices.Equal(sv.Slots, like.Slots) {
			return listing{}, rest.Invalid(`field "subvols" has subvolumes of different shapes; give each the type and counts of the first`)
		}
		// GlusterFS takes the last brick for the arbiter.
		arbiter := slices.IndexFunc(given.Bricks, isArbiter)
		bricks = append(bricks, slices.DeleteFunc(slices.Clone(given.Bricks), isArbiter)...)
		if arbiter >= 0 {
			bricks = append(bricks, given.Bricks[arbiter])
		}
	}
	return list("subvols", like, bricks, req.Force, req.Flags)
}

func isArbiter(b api.BrickRequest) bool { return b.Type == api.RequestBrickArbiter }

func subvolOf(given api.SubvolRequest) (state.Subvol, error) {
	n := len(given.Bricks)
	counts := api.VolumeCreateRequest{
		Replica: given.Replica, Arbiter: given.Arbiter,
		Disperse: given.DisperseCount, DisperseData: given.DisperseData, DisperseRedundancy: given.DisperseRedundancy,
	}
	all := []int{counts.Replica, counts.Arbiter, counts.Disperse, counts.DisperseData, counts.DisperseRedundancy}
	switch {
	case n == 0 || len(given.Subvols) > 0:
		return state.Subvol{}, fmt.Errorf(`it must have "bricks", and no "subvols" of its own`)
	case slices.Min(all) < 0 || slices.Max(all) > n:
		return state.Subvol{}, fmt.Errorf("each count must be from 0 to its %d bricks", n)
	case given.Type == api.RequestSubvolDisperse && counts.Disperse == 0:
		counts.Disperse = n
	}
	s, err := layoutOf(counts)
	if err != nil {
		return state.Subvol{}, err
	}
	switch arbiters := n - len(slices.DeleteFunc(slices.Clone(given.Bricks), isArbiter)); {
	case given.Type != string(s.Kind):
		return state.Subvol{}, fmt.Errorf(`its "type" is %q, but its counts make it %q; the types are "distribute", "replicate" and "disperse"`,
			given.Type, s.Kind)
	case s.Kind != state.Distribute && s.Width != n:
		return state.Subvol{}, fmt.Errorf("its counts call for %d bricks, but it has %d", s.Width, n)
	case arbiters != given.Arbiter:
		return state.Subvol{}, fmt.Errorf(`its "arbiter" is %d, but %d of its bricks have that type`, given.Arbiter, arbiters)
	}
	sv := s.Subvol()
	sv.Slots[s.Width-1].Arbiter = given.Arbiter > 0
	return sv, nil
}

// list deals bricks, in order, into subvolumes like the given one.
func list(field string, like state.Subvol, bricks []api.BrickRequest, force bool, flags map[string]bool) (listing, error) {
	l, width := listing{like: like, allow: allowancesOf(force, flags)}, len(like.Slots)
	switch {
	case len(bricks) > maxBricks:
		return l, rest.Invalid("field %q has %d bricks, and a volume has at most %d", field, len(bricks), maxBricks)
	case len(bricks)%width != 0:
		return l, rest.Invalid("field %q has %d bricks, and each subvolume takes %d; give a multiple of that", field, len(bricks), width)
	}
	for chunk := range slices.Chunk(bricks, width) {
		var row []draft.Directory
		for i, b := range chunk {
			dir, err := directoryOf(field, b)
			switch {
			case err != nil:
				return l, err
			case isArbiter(b) && !like.Slots[i].Arbiter:
				return l, rest.Invalid(
					`field %q has the arbiter %s in the place of a data brick; only the last brick of a subvolume with an arbiter is one`, field, b.Path)
			case !force && slices.ContainsFunc(row, func(other draft.Directory) bool { return other.PeerID == dir.PeerID }):
				return l, rest.Invalid(
					`field %q puts two bricks of one subvolume on peer %s, so its failure would take both; use another peer, or set "force"`,
					field, dir.PeerID)
			}
			row = append(row, dir)
		}
		l.rows = append(l.rows, row)
	}
	return l, nil
}

func directoryOf(field string, b api.BrickRequest) (draft.Directory, error) {
	peer, err := uuid.Parse(b.PeerID)
	switch {
	case err != nil:
		return draft.Directory{}, rest.Invalid(`field %q has the "peerid" %q, which is not a peer id; GET /v1/peers lists the ids`,
			field, b.PeerID)
	case b.Type != "" && b.Type != api.RequestBrickData && !isArbiter(b):
		return draft.Directory{}, rest.Invalid(`field %q has a brick of "type" %q; give "brick" or "arbiter"`, field, b.Type)
	case len(b.Path) > maxBrickPath:
		return draft.Directory{}, rest.Invalid(`field %q has a "path" of %d bytes; give at most %d`, field, len(b.Path), maxBrickPath)
	}
	if err := volfile.CheckPath(b.Path); err != nil {
		return draft.Directory{}, rest.Invalid("field %q: %v", field, err)
	}
	return draft.Directory{PeerID: peer, Path: path.Clean(b.Path)}, nil
}

// draftListed writes the bricks of a listing, and returns their subvolumes. It
// checks what the records show; each brick's peer checks the rest.
func (vs volumes) draftListed(c *store.Change, v state.Volume, l listing, gone []uuid.UUID, noDeferral bool) ([]state.Subvol, error) {
	subvols := v.NewSubvols(l.like, len(l.rows))
	for i, row := range l.rows {
		for j, dir := range row {
			b, err := draft.InDirectory(c, v, dir, l.allow)
			if err != nil {
				return nil, err
			}
			if err := transaction.AddBrick(c, b); err != nil {
				return nil, err
			}
			subvols[i].Slots[j].BrickRef = b.BrickRef
		}
	}
	v.Subvols = subvols
	assumed := vs.assumeOnlineOK(c.Snapshot, v)
	for _, peer := range gone {
		assumed[peer] = transaction.Answer{Err: transaction.ErrOffline}
	}
	return subvols, requireOwners(c.Snapshot, v, assumed, noDeferral)
}
