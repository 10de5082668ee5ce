package heal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// startTimeout bounds the wait for the self-heal daemons to take a request.
const startTimeout = 15 * time.Second

// start asks every peer of the volume, since each daemon crawls only its own
// bricks. It is enough that one takes the request for each subvolume.
func (p *Plugin) start(w http.ResponseWriter, r *http.Request) error {
	kind := r.URL.Query().Get("type")
	if kind != "" && kind != "index" && kind != "full" {
		return rest.Invalid(`"type" is %q; give "index" or "full"`, kind)
	}
	snap, err := p.cfg.Store.Sync(r.Context())
	if err != nil {
		return err
	}
	v, err := healable(snap, r)
	if err != nil {
		return err
	}
	if volfile.SelfHealOff(v) {
		return rest.Invalid("the self-heal daemon is off for volume %s; "+
			"turn it on with 'glustercli volume set %[1]s cluster.self-heal-daemon on'", v.Name)
	}
	failures := p.askAll(r.Context(), transaction.Owners(v), wire.HealRequest{VolumeID: v.ID, Full: kind == "full"})
	for _, peer := range transaction.Owners(v) {
		if err := failures[peer]; errors.Is(err, ecdir.ErrHeld) {
			return rest.Errorf(http.StatusConflict, "%v, and ask again once the volume's health no longer names it", err)
		}
	}
	for _, sv := range v.Subvols {
		if slices.ContainsFunc(sv.Slots, func(s state.Slot) bool { return failures[s.PeerID] == nil }) {
			continue
		}
		var causes []string
		for _, slot := range sv.Slots {
			peer, _ := snap.Peer(slot.PeerID)
			causes = append(causes, fmt.Sprintf("on %s, %v", peer.Name, failures[slot.PeerID]))
		}
		return rest.Errorf(http.StatusServiceUnavailable, "no peer can heal subvolume %s now: %s. It heals by itself once its bricks are online",
			sv.Name, strings.Join(causes, "; "))
	}
	return rest.Reply(w, http.StatusOK, nil)
}

func (p *Plugin) askAll(ctx context.Context, peers []uuid.UUID, request wire.HealRequest) map[uuid.UUID]error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var (
		mu       sync.Mutex
		wg       sync.WaitGroup
		failures = map[uuid.UUID]error{}
	)
	for _, peer := range peers {
		wg.Go(func() {
			err := p.cfg.Healers.Heal(ctx, peer, request)
			mu.Lock()
			defer mu.Unlock()
			failures[peer] = err
		})
	}
	wg.Wait()
	return failures
}
