package draft

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Directory is a place that a request names for a brick.
type Directory struct {
	PeerID uuid.UUID
	Path   string
}

// InDirectory returns the record of a new brick of v in a named directory. It checks
// what the records show; the directory's peer checks the rest.
func InDirectory(c *store.Change, v state.Volume, dir Directory, allow state.Allowances) (state.Brick, error) {
	owner, ok := c.Peer(dir.PeerID)
	if !ok {
		return state.Brick{}, refused(`the "peerid" %s is not a peer of this pool; GET /v1/peers lists the ids`, dir.PeerID)
	}
	if why := (placement.Filter{}).Excludes(owner); why != "" {
		return state.Brick{}, refused("%s %s, and takes no new brick; name another peer", owner.Name, why)
	}
	if err := explicit.Overlap(dir.Path, explicit.UsesOn(c.Snapshot, owner.ID, func(state.Brick) bool { return true })); err != nil {
		return state.Brick{}, refused("on %s, %v", owner.Name, err)
	}
	return state.Brick{
		BrickRef: state.BrickRef{ID: uuid.New(), PeerID: owner.ID}, VolumeID: v.ID, VolumeName: v.Name,
		Host: owner.Host(), Path: dir.Path, Explicit: true, Allow: allow,
	}, nil
}

// Unfit is the answer to a request of whose directories a peer refused some.
func Unfit(v state.Volume, outcome transaction.Outcome) error {
	fit := func(r wire.BrickReport) bool { return !r.Refused }
	v.Subvols = []state.Subvol{{Slots: slices.DeleteFunc(v.Slots(), func(slot state.Slot) bool {
		report, _ := outcome.Answers.Brick(slot.BrickRef)
		return fit(report)
	})}}
	return refused("a brick directory of volume %s was refused, so nothing was changed: %s",
		v.Name, health.Causes(outcome.Snapshot, v, outcome.Answers, fit))
}
