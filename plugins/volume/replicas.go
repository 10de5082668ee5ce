package volume

import (
	"context"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// raiseReplica serves an expansion that gives every subvolume more copies.
func (h replacer) raiseReplica(w http.ResponseWriter, r *http.Request, req api.VolumeExpandRequest) error {
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	name := mux.Vars(r)["volume"]
	err := h.volumes.untilNoConflict(ctx, name, func(snap *store.Snapshot, v state.Volume) error {
		if copiesIn(v.Subvols[0]) >= req.Replica {
			return nil
		}
		wanted, err := replicaRequestOf(v, req)
		if err != nil {
			return err
		}
		return h.repairs.AddReplicas(ctx, snap, v, wanted)
	})
	if err != nil {
		return err
	}
	h.log.WithField("volume", name).WithField("replica", req.Replica).Info("raising the replica count")
	return h.replyJoined(ctx, w, r, name)
}

func replicaRequestOf(v state.Volume, req api.VolumeExpandRequest) (repair.ReplicaRequest, error) {
	wanted := repair.ReplicaRequest{Replica: req.Replica, Force: req.Force}
	err := checkRaise(v, req)
	if err != nil {
		return wanted, err
	}
	if len(req.Bricks) == 0 {
		wanted.Filter, err = expansionFilterOf(req)
		return wanted, err
	}
	row := state.Subvol{Slots: make([]state.Slot, len(req.Bricks)/len(v.Subvols))}
	l, err := list("bricks", row, req.Bricks, req.Force, req.Flags)
	wanted.Named, wanted.Allow = l.rows, l.allow
	return wanted, err
}

func checkRaise(v state.Volume, req api.VolumeExpandRequest) error {
	first := v.Subvols[0]
	added := (req.Replica - len(first.Slots)) * len(v.Subvols)
	switch {
	case first.Kind == state.Disperse || first.Slots[len(first.Slots)-1].Arbiter:
		return rest.Invalid(`field "replica" cannot be raised for volume %s, which is dispersed or has an arbiter; leave it out`, v.Name)
	case req.Replica > maxReplica || req.Replica*len(v.Subvols) > maxBricks:
		return rest.Invalid(`field "replica" is %d; a volume has at most %d replicas and %d bricks`, req.Replica, maxReplica, maxBricks)
	case req.Size > 0 || req.Capacity > 0 || (req.Distribute != 0 && req.Distribute != len(v.Subvols)):
		return rest.Invalid(`a higher "replica" cannot go with "size", "capacity" or another "distribute"; send two requests`)
	case len(req.Bricks) > 0 && len(req.Bricks) != added:
		return rest.Invalid(`field "bricks" has %d bricks, and "replica" %d takes %d more for volume %s`,
			len(req.Bricks), req.Replica, added, v.Name)
	}
	return nil
}
