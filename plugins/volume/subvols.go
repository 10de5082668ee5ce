package volume

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// draftPlanned places a spec's bricks and writes them with their claims. It
// returns their subvolumes.
func draftPlanned(c *store.Change, v state.Volume, spec createSpec, candidates []placement.Candidate) ([]state.Subvol, error) {
	devices, err := placement.Plan(spec.request(), candidates)
	if err != nil {
		return nil, err
	}
	subvols := v.NewSubvols(spec.shape.Subvol(), len(devices))
	for i, row := range devices {
		for j, dev := range row {
			owner, _ := c.Peer(dev.PeerID)
			b := draft.OnDevice(v, owner, dev, spec.shape.SizeOf(j), spec.shape.ReservePercent)
			if err := transaction.AddBrick(c, b); err != nil {
				return nil, err
			}
			subvols[i].Slots[j].BrickRef = b.BrickRef
		}
	}
	return subvols, nil
}

// draftExpansion writes the bricks of the subvolumes that a request adds, and v
// with those joining it.
func (h expander) draftExpansion(
	c *store.Change, v *state.Volume, req api.VolumeExpandRequest, id uuid.UUID, increase uint64, outages candidate.Outages,
) error {
	e := state.Expansion{ID: id, Creator: h.self, Generation: c.Pool().Generation, NoDeferral: forbidsDeferral(c.Snapshot, req)}
	like := v.Subvols[len(v.Subvols)-1]
	count := req.Distribute - len(v.Subvols)
	if len(req.Bricks) > 0 {
		count = len(req.Bricks) / len(like.Slots)
	}
	if total := len(v.Subvols) + count; total*len(like.Slots) > maxBricks {
		return rest.Invalid(`field "distribute" or "bricks" makes %d bricks, and a volume has at most %d`, total*len(like.Slots), maxBricks)
	}
	if len(req.Bricks) > 0 {
		l, err := list("bricks", like, req.Bricks, req.Force, req.Flags)
		if err != nil {
			return err
		}
		if e.Subvols, err = h.volumes.draftListed(c, *v, l, outages.Peers, e.NoDeferral); err != nil {
			return err
		}
		v.Scattered = v.Scattered || l.mayHoldFiles()
		if total := len(v.Subvols) + count; req.Distribute != 0 && req.Distribute != total {
			return rest.Invalid(`field "distribute" is %d, but with "bricks" the volume has %d subvolumes; leave it out`, req.Distribute, total)
		}
	} else {
		spec, err := extensionOf(c.Snapshot, *v, req, count, increase)
		if err != nil {
			return err
		}
		e.Capacity = spec.capacity
		if e.Subvols, err = draftPlanned(c, *v, spec, h.finder.List(c.Snapshot, outages)); err != nil {
			return err
		}
	}
	v.Expansion = &e
	c.Put(*v)
	return nil
}

// extensionOf is the spec for count more subvolumes like the last one that the
// pool placed. They share the increase, if the request names one.
func extensionOf(
	snap *store.Snapshot, v state.Volume, req api.VolumeExpandRequest, count int, increase uint64,
) (spec createSpec, err error) {
	placed := placedSubvols(snap, v)
	if len(placed) == 0 {
		return spec, rest.Invalid(`the bricks of volume %s are directories that the pool did not make; name more of them in "bricks"`, v.Name)
	}
	like := placed[len(placed)-1]
	spec = createSpec{name: v.Name, capacity: increase, noDeferral: forbidsDeferral(snap, req)}
	spec.shape = placement.Shape{Kind: like.Kind, Subvols: count, Width: len(like.Slots), Redundancy: like.Redundancy}
	for _, b := range snap.BricksIn(v) {
		spec.shape.ReservePercent = max(spec.shape.ReservePercent, b.ReservePercent)
	}
	columns := uint64(count * like.DataBricks())
	if req.Size == 0 && req.Capacity == 0 {
		spec.capacity = columns * dataBrickSize(snap, like)
	}
	spec.shape.BrickSize = storage.Units(spec.capacity, columns)
	if like.Slots[len(like.Slots)-1].Arbiter {
		spec.shape.ArbiterSize = placement.ArbiterSizeFor(spec.shape.BrickSize, v.AverageFileSize)
	}
	spec.filter, err = expansionFilterOf(req)
	switch {
	case err != nil:
		return spec, err
	case spec.shape.BrickSize < storage.MinSize:
		return spec, rest.Invalid(`field "size" or "capacity" leaves %s for each new brick, and the smallest is %s; `+
			`raise it, or leave out "distribute" to grow the present bricks`,
			size.Format(spec.shape.BrickSize), size.Format(storage.MinSize))
	case draft.Claim(spec.filter.Provisioner, spec.shape.BrickSize, spec.shape.ReservePercent) == math.MaxUint64:
		return spec, rest.Invalid(`field "size" or "capacity" makes bricks of %s, which no device can hold; lower it or raise "distribute"`,
			size.Format(spec.shape.BrickSize))
	}
	return spec, nil
}

// join sees through the expansion of v that was committed in snap, and answers
// the request. If only the loss of peers undid it, it returns those instead.
func (h expander) join(
	ctx context.Context, w http.ResponseWriter, r *http.Request, snap *store.Snapshot, v state.Volume, gone []uuid.UUID,
) (lost []uuid.UUID, err error) {
	deadline, _ := ctx.Deadline()
	outcome, err := transaction.FinalizeExpansion(r.Context(), h.volumes.store, h.volumes.peers, v, snap.Revision, deadline)
	if err != nil {
		if !errors.Is(err, store.ErrUnknownOutcome) {
			// The subvolumes are recorded, and any daemon may yet accept them.
			err = fmt.Errorf("%w (%s)", store.ErrUnknownOutcome, err.Error())
		}
		return nil, err
	}
	joining := v.Joining()
	if !outcome.Accepted {
		transaction.AwaitRemovals(ctx, h.volumes.peers, joining, outcome.Snapshot.Revision)
		if transaction.Refused(joining, outcome.Answers) {
			return nil, draft.Unfit(joining, outcome)
		}
		lost = lostPeers(joining, outcome.Answers, gone)
		if len(lost) > 0 && ctx.Err() == nil {
			return lost, nil
		}
		return nil, rest.Errorf(http.StatusServiceUnavailable,
			"volume %s was not expanded, because too few of the new bricks came up: %s. It is as it was; clear the cause and repeat the request",
			v.Name, health.Causes(outcome.Snapshot, joining, outcome.Answers, transaction.Ready(v)))
	}
	h.log.WithField("volume", v.Name).WithField("subvolumes", len(joining.Subvols)).Info("added subvolumes")

	awaitLayout(ctx, h.volumes.store, v.Name, layoutWait, spreadWait)
	v.Subvols, v.Capacity, v.Expansion = slices.Clone(v.AllSubvols()), v.Capacity+v.Expansion.Capacity, nil
	answers := h.volumes.reports(r.Context(), wire.Query{Revision: outcome.Snapshot.Revision}, v)
	return nil, h.volumes.replyLatest(w, r, outcome.Snapshot, v, answers)
}
