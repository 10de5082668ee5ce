package volume

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// expander serves expansions. It hands those that add replicas to a replacer.
type expander struct {
	self      uuid.UUID
	volumes   volumes
	finder    *candidate.Finder
	finalizer Finalizer
	replicas  replacer
	log       logrus.FieldLogger
}

func (h expander) expand(w http.ResponseWriter, r *http.Request) error {
	var req api.VolumeExpandRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	if err := checkExpansion(req); err != nil {
		return err
	}
	snap, err := h.volumes.store.Sync(r.Context())
	if err != nil {
		return err
	}
	v, ok := snap.Volume(mux.Vars(r)["volume"])
	if !ok {
		return notFound()
	}
	switch copies := copiesIn(v.Subvols[0]); {
	case req.Replica > copies:
		return h.replicas.raiseReplica(w, r, req)
	case req.Replica != 0 && req.Replica < copies:
		return rest.Invalid(`field "replica" is %d, and volume %s has %d; the replica count cannot be lowered, so leave it out`,
			req.Replica, v.Name, copies)
	}
	return h.addSpace(w, r, req)
}

// copiesIn is a subvolume's replica count, which leaves out an arbiter.
func copiesIn(sv state.Subvol) int {
	if sv.Kind != state.Replicate {
		return 1
	}
	return len(slices.DeleteFunc(slices.Clone(sv.Slots), func(s state.Slot) bool { return s.Arbiter }))
}

// checkExpansion checks all that can be checked without the volume.
func checkExpansion(req api.VolumeExpandRequest) error {
	sized := req.Size > 0 || req.Capacity > 0
	switch {
	case req.Distribute < 0 || req.Distribute > maxBricks:
		return rest.Invalid(`field "distribute" is %d; a count cannot be negative, and a volume has at most %d bricks`, req.Distribute, maxBricks)
	case req.Replica < 0:
		return rest.Invalid(`field "replica" is %d; a count cannot be negative`, req.Replica)
	case req.Size > 0 && req.Capacity > 0:
		return rest.Invalid(`give either "size", the increase, or "capacity", the new total`)
	case sized && len(req.Bricks) > 0:
		return rest.Invalid(`field "bricks" cannot go with "size" or "capacity"; a named brick is as large as its file system`)
	case !sized && len(req.Bricks) == 0 && req.Distribute == 0 && req.Replica == 0:
		return rest.Invalid(`the request asks for nothing; give "size", "capacity", "distribute", "replica" or "bricks"`)
	}
	return checkFeatures(api.VolumeCreateRequest{Flags: req.Flags})
}

// increaseOf is the capacity that a request adds to a volume.
func increaseOf(req api.VolumeExpandRequest, v state.Volume) (uint64, error) {
	switch {
	case req.Size > math.MaxInt64-v.Capacity || req.Capacity > math.MaxInt64:
		return 0, rest.Invalid(`field "size" or "capacity" is beyond any volume's; ask for less`)
	case req.Capacity == 0:
		return req.Size, nil
	case req.Capacity < v.Capacity:
		return 0, rest.Invalid(`field "capacity" is %s, and volume %s has %s already; a volume cannot shrink`,
			size.Format(req.Capacity), v.Name, size.Format(v.Capacity))
	}
	return req.Capacity - v.Capacity, nil
}

// addSpace serves the expansions that leave the replica count as it is.
func (h expander) addSpace(w http.ResponseWriter, r *http.Request, req api.VolumeExpandRequest) error {
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	// gone grows with every round, so the rounds end.
	for gone := []uuid.UUID{}; ; {
		lost, err := h.tryAddingSpace(ctx, w, r, req, gone)
		if len(lost) == 0 {
			return err
		}
		gone = append(gone, lost...)
	}
}

// tryAddingSpace answers the request, or returns the peers whose loss calls for
// another plan. Those in gone are taken as offline.
func (h expander) tryAddingSpace(
	ctx context.Context, w http.ResponseWriter, r *http.Request, req api.VolumeExpandRequest, gone []uuid.UUID,
) ([]uuid.UUID, error) {
	id := uuid.New()
	release := h.finalizer.Hold(id)
	defer release()
	outages := candidate.Outages{Peers: gone}
	if req.Distribute != 0 {
		outages.Devices = h.finder.FailedDevices(ctx)
	}
	var total uint64
	snap, v, err := h.volumes.change(r, func(c *store.Change, v *state.Volume) error {
		increase, err := increaseOf(req, *v)
		if err != nil {
			return err
		}
		total = v.Capacity + increase
		adding := len(req.Bricks) > 0 || req.Distribute > len(v.Subvols)
		switch {
		case req.Distribute != 0 && req.Distribute < len(v.Subvols):
			return rest.Invalid(`field "distribute" is %d, and volume %s has %d subvolumes; none can be removed, so leave it out`,
				req.Distribute, v.Name, len(v.Subvols))
		case !adding && increase == 0:
			return nil
		}
		all := !adding && forbidsDeferral(c.Snapshot, req)
		if err := requireOwners(c.Snapshot, *v, h.volumes.assumeOnlineOK(c.Snapshot, *v), all); err != nil {
			return err
		}
		if adding {
			return h.draftExpansion(c, v, req, id, increase, outages)
		}
		return grow(c, v, increase)
	})
	if err != nil {
		return nil, repeatable(err, req, total)
	}
	if v.Expansion != nil {
		lost, err := h.join(ctx, w, r, snap, v, gone)
		return lost, repeatable(err, req, total)
	}
	h.log.WithField("volume", v.Name).WithField("capacity", v.Capacity).Info("growing the volume")

	// The increase is recorded, so what follows must not fail the request and
	// invite a repeat. A brick that has yet to grow shows in the health.
	answers := transaction.Converge(ctx, h.volumes.peers, v, snap.Revision, func(a transaction.Answers) bool {
		return transaction.Quorate(v, a, transaction.Stored)
	})
	return nil, h.volumes.replyLatest(w, r, snap, v, answers)
}

// repeatable adds to an unknown outcome the form in which the request is safe
// to send again. Two like increases cannot be told from one and its repeat.
func repeatable(err error, req api.VolumeExpandRequest, total uint64) error {
	if req.Size == 0 || !errors.Is(err, store.ErrUnknownOutcome) {
		return err
	}
	return fmt.Errorf(`%w. In the repeat, send "capacity": %d in place of "size", which could add to the volume twice`, err, total)
}

func forbidsDeferral(snap *store.Snapshot, req api.VolumeExpandRequest) bool {
	if req.AllowDegraded != nil {
		return !*req.AllowDegraded
	}
	return snap.Policy().RefuseDegraded
}

// requireOwners refuses work on bricks of which too few are on online peers.
func requireOwners(snap *store.Snapshot, v state.Volume, assumed transaction.Answers, all bool) error {
	for _, sv := range v.Subvols {
		group := transaction.Group(sv, assumed, transaction.Stored)
		offline := health.Causes(snap, state.Volume{Subvols: []state.Subvol{sv}}, assumed, transaction.Stored)
		switch {
		case !group.Quorate():
			return rest.Invalid(
				"subvolume %s needs %d of its %d bricks on online peers, but %s. Nothing was changed; bring them back and repeat the request",
				sv.Name, group.Needed(), len(sv.Slots), offline)
		case all && group.Up() < len(sv.Slots):
			return rest.Invalid(`subvolume %s may defer no brick, but %s. Nothing was changed; bring them back, or send "allow-degraded": true`,
				sv.Name, offline)
		}
	}
	return nil
}

func expansionFilterOf(req api.VolumeExpandRequest) (placement.Filter, error) {
	return filterOf(api.VolumeCreateRequest{
		Provisioner: req.Provisioner,
		LimitPeers:  req.LimitPeers, ExcludePeers: req.ExcludePeers, LimitZones: req.LimitZones, ExcludeZones: req.ExcludeZones,
	})
}
