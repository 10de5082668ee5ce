package volume

import (
	"context"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// joinWait is how long a request waits for its new bricks to start.
const joinWait = 5 * time.Second

// replacer serves the requests that begin a rebuild: a replacement, and a higher replica count.
type replacer struct {
	volumes volumes
	repairs Repairs
	log     logrus.FieldLogger
}

func (h replacer) replaceBrick(w http.ResponseWriter, r *http.Request) error {
	var req api.ReplaceBrickRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	wanted, err := brickChangesOf(req)
	if err != nil {
		return err
	}
	lists := api.VolumeCreateRequest{
		LimitPeers: req.LimitPeers, ExcludePeers: req.ExcludePeers, LimitZones: req.LimitZones, ExcludeZones: req.ExcludeZones, Flags: req.Flags,
	}
	if err := checkFeatures(lists); err != nil {
		return err
	}
	filter, err := filterOf(lists)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), transaction.WorkTimeout)
	defer cancel()
	name := mux.Vars(r)["volume"]
	err = h.volumes.untilNoConflict(ctx, name, func(snap *store.Snapshot, v state.Volume) error {
		return h.repairs.Replace(ctx, snap, v, repair.ReplaceRequest{Bricks: wanted, Filter: filter, Force: req.Force})
	})
	if err != nil {
		return err
	}
	return h.replyJoined(ctx, w, r, name)
}

// replyJoined shows a volume once its new bricks have started, or are known to
// have a while to wait. The rebuild goes on either way.
func (h replacer) replyJoined(ctx context.Context, w http.ResponseWriter, r *http.Request, name string) error {
	limited, cancel := context.WithTimeout(ctx, joinWait)
	defer cancel()
	_, _ = h.volumes.store.Wait(limited, func(snap *store.Snapshot) bool {
		v, _ := snap.Volume(name)
		return !slices.ContainsFunc(v.Subvols, func(sv state.Subvol) bool { return len(sv.At(state.Waiting)) > 0 })
	})
	snap := h.volumes.store.Snapshot()
	v, err := find(snap, name)
	if err != nil {
		return err
	}
	answers := transaction.Converge(ctx, h.volumes.peers, v, snap.Revision, func(transaction.Answers) bool { return true })
	return h.volumes.replyLatest(w, r, snap, v, answers)
}

func brickChangesOf(req api.ReplaceBrickRequest) (wanted []repair.BrickChange, _ error) {
	first := api.BrickReplacement{
		SrcPeerID: req.SrcPeerID, SrcBrickPath: req.SrcBrickPath, DstPeerID: req.DstPeerID, DstBrickPath: req.DstBrickPath,
	}
	for _, given := range append([]api.BrickReplacement{first}, req.Also...) {
		source, err := uuid.Parse(given.SrcPeerID)
		if err != nil {
			return nil, rest.Invalid(`field "src-peerid" is %q, which is not a peer id; the volume's bricks show theirs`, given.SrcPeerID)
		}
		r := repair.BrickChange{From: draft.Directory{PeerID: source, Path: path.Clean(given.SrcBrickPath)}}
		if given.DstPeerID != "" || given.DstBrickPath != "" {
			if _, err := uuid.Parse(given.DstPeerID); err != nil {
				return nil, rest.Invalid(`field "dst-peerid" is %q, which is not a peer id; GET /v1/peers lists the ids`, given.DstPeerID)
			}
			dir, err := directoryOf("dst-brickpath", api.BrickRequest{PeerID: given.DstPeerID, Path: given.DstBrickPath})
			if err != nil {
				return nil, err
			}
			r.To = state.Destination{PeerID: dir.PeerID, Path: dir.Path, Allow: allowancesOf(false, req.Flags)}
		}
		if slices.ContainsFunc(wanted, func(other repair.BrickChange) bool { return other.From == r.From }) {
			return nil, rest.Invalid("the brick %s on peer %s is named twice; name it once", r.From.Path, source)
		}
		wanted = append(wanted, r)
	}
	return wanted, nil
}
