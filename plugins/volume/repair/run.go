package repair

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// repairTick spaces the looks at which peers are away, and at rebuilds.
	repairTick = 500 * time.Millisecond
	// faultInterval spaces the questions to the peers about lost storage.
	faultInterval = 3 * time.Second
	// heldPause spaces the looks at a volume whose repair is held up.
	heldPause = 3 * time.Second
	// heldShare lengthens that pause for each volume that is held up, so that a
	// peer which stays away costs the leader no more for having many bricks.
	heldShare = 100 * time.Millisecond
	// maxWorkers bounds the volumes that are looked at at once.
	maxWorkers = 8
)

// Run carries rebuilds through, replaces absent bricks and drains, until ctx
// ends. It acts only while this peer leads. When all is well it writes nothing
// and looks at no volume.
func (r *Repairer) Run(ctx context.Context) {
	cfg, list, away := r.cfg, newWorklist(), &absences{}
	policy := func() repairPolicy {
		snap := cfg.Store.Snapshot()
		// Without quorum leases say nothing, and that time does not count.
		isAway := func(peer uuid.UUID) bool {
			_, leased := snap.Lease(peer)
			return !leased && !cfg.Peers.Online(peer) && cfg.Store.Quorate()
		}
		return repairPolicy{graces: cfg.Graces, away: away.observe(snap.Peers(), isAway)}
	}
	refresh := func(context.Context) []string { return list.refresh(cfg.Store.Snapshot(), policy(), cfg.IsLeader()) }
	onRecords := func(snap *store.Snapshot, events []store.Event) []string {
		listed, news := list.handleEvents(snap, events)
		if !news {
			return nil
		}
		return append(listed, refresh(ctx)...)
	}
	pollFaults := func(ctx context.Context) []string {
		if !cfg.IsLeader() || cfg.Graces == (Graces{}) {
			return nil
		}
		list.setFaulty(findFaults(ctx, cfg.Peers, cfg.Store.Snapshot()))
		return refresh(ctx)
	}
	reconcile := func(ctx context.Context, name string) (controller.Result, error) {
		item, volumes := list.start(name)
		if item == nil {
			return controller.Result{}, nil
		}
		pause, err := r.reconcileVolume(ctx, name, policy(), item.emptySince, pauseAmong(volumes, rand.Float64()))
		// The controller takes no pause at all for no further run.
		return controller.Result{After: max(list.finish(item, pause), time.Nanosecond)}, err
	}
	controller.New(controller.Config[string]{
		Name: "repair", Reconcile: reconcile, Runs: cfg.IsLeader, Limits: controller.AtMost(maxWorkers), Metrics: cfg.Metrics,
		Sources: []controller.Source[string]{
			controller.OnRecords(cfg.Store, onRecords), controller.Every(repairTick, refresh), controller.Every(faultInterval, pollFaults),
		},
	}).Run(ctx)
}

// pauseAmong is the pause for one of so many volumes that are held up. chance,
// from 0 to 1, spreads their looks, so that one comes soon after a way opens.
func pauseAmong(volumes int, chance float64) time.Duration {
	excess := max(time.Duration(volumes)*heldShare-heldPause, 0)
	return heldPause + time.Duration(2*chance*float64(excess))
}

// absences times the peers that are away. Every peer does, so that a new leader
// need not begin the graces again.
type absences struct {
	mu    sync.Mutex
	since map[uuid.UUID]time.Time
}

// observe returns for how long each peer that is away has been.
func (a *absences) observe(peers []state.Peer, isAway func(uuid.UUID) bool) map[uuid.UUID]time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, since, spans := time.Now(), map[uuid.UUID]time.Time{}, map[uuid.UUID]time.Duration{}
	for _, peer := range peers {
		if isAway(peer.ID) {
			since[peer.ID] = cmp.Or(a.since[peer.ID], now)
			spans[peer.ID] = now.Sub(since[peer.ID])
		}
	}
	a.since = since
	return spans
}
