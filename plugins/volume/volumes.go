package volume

import (
	"context"
	"errors"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// volumes is how the handlers read and change volumes, and ask their peers.
type volumes struct {
	store *store.Store
	peers transaction.Peers
}

func notFound() error { return rest.Errorf(http.StatusNotFound, "volume not found") }

// find treats a pending volume as absent.
func find(snap *store.Snapshot, name string) (state.Volume, error) {
	v, ok := snap.Volume(name)
	if !ok || v.Pending {
		return v, notFound()
	}
	return v, nil
}

// read returns the pool's state, and the query that asks a peer about it.
func (vs volumes) read(w http.ResponseWriter, r *http.Request) (*store.Snapshot, wire.Query) {
	snap, stale := vs.store.Read(r.Context())
	rest.MarkStale(w, stale)
	if stale {
		return snap, wire.Query{}
	}
	return snap, wire.Query{Revision: snap.Revision}
}

// reports asks each owner of the volumes once.
func (vs volumes) reports(ctx context.Context, q wire.Query, volumes ...state.Volume) transaction.Answers {
	ctx, cancel := rest.ForReports(ctx)
	defer cancel()
	if len(volumes) == 1 {
		q.VolumeID = volumes[0].ID
	} else if len(volumes) <= api.MaxPage {
		for _, v := range volumes {
			q.VolumeIDs = append(q.VolumeIDs, v.ID)
		}
	}
	return transaction.Gather(ctx, vs.peers, transaction.Owners(volumes...), q)
}

// change commits what plan does to the volume in the request's path, and
// returns the volume as plan left it. The commit holds only if the record is
// as plan saw it, so the changes to one volume take effect one after another.
func (vs volumes) change(r *http.Request, plan func(*store.Change, *state.Volume) error) (*store.Snapshot, state.Volume, error) {
	var v state.Volume
	name := mux.Vars(r)["volume"]
	snap, err := transaction.UpdateVolume(r.Context(), vs.store, name, func(c *store.Change) (err error) {
		if v, err = find(c.Snapshot, name); err != nil {
			return err
		}
		return plan(c, &v)
	})
	return snap, v, err
}

// untilNoConflict gives try the named volume, and again whenever that has changed under it.
func (vs volumes) untilNoConflict(ctx context.Context, name string, try func(*store.Snapshot, state.Volume) error) error {
	for {
		snap, err := transaction.UpdateVolume(ctx, vs.store, name, func(*store.Change) error { return nil })
		if err != nil {
			return err
		}
		v, err := find(snap, name)
		if err != nil {
			return err
		}
		if err := try(snap, v); !errors.Is(err, repair.ErrConflict) {
			return err
		}
	}
}

// assumeOnlineOK is what the owners would answer if all went well on those online.
func (vs volumes) assumeOnlineOK(snap *store.Snapshot, v state.Volume) transaction.Answers {
	return transaction.Suppose(snap.BricksIn(v), func(b state.Brick) (wire.BrickReport, error) {
		if !vs.peers.Online(b.PeerID) {
			return wire.BrickReport{}, transaction.ErrOffline
		}
		return wire.BrickReport{Provisioned: true, Online: true}, nil
	})
}

// replyLatest shows a changed volume with what its peers have since recorded.
func (vs volumes) replyLatest(
	w http.ResponseWriter, r *http.Request, snap *store.Snapshot, v state.Volume, answers transaction.Answers,
) error {
	now, _ := vs.store.Read(r.Context())
	if latest, _ := now.Volume(v.Name); latest.ID == v.ID {
		snap, v = now, latest
	}
	return rest.Reply(w, http.StatusOK, present(snap, v, answers))
}
