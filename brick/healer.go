package brick

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// reviewDelay lets the changes of a busy pool share one review. It also lets
// the other bricks of a volume come up first, since the daemon retries a brick
// only every 3 s, and leaves the processors to the volume's first mount.
const reviewDelay = 500 * time.Millisecond

// dropWatch is the pause between looks at a daemon that is dropping a graph.
const dropWatch = 3 * time.Second

// healer keeps the self-heal daemon, and triggers heals while a backlog remains.
// Nothing waits for it, so its failures fail no request.
type healer struct {
	local       status.Local
	peers       PeerClient
	behindUntil *status.Notes[time.Time]
	daemon      *process.SelfHeal
	reviews     chan struct{}
	// renewals asks for the daemon's process to be replaced, and takes the
	// outcome of stopping it.
	renewals chan chan<- error
	// backlogs is keyed by brick.
	backlogs *status.Controller
	// lengths has the bricks whose fragments are to be measured.
	lengths *status.Controller
	// names has the bricks whose files are to be compared with the others'.
	names *status.Controller
	// listings has the disperse bricks that are to do that for their subvolumes.
	listings *status.Controller
	// parkings has the replicas that are to be added to parkingWatch.
	parkings     *status.Controller
	parkingWatch *heal.ParkingWatch
	// rechecks has the bricks whose files are all to blame a new one.
	rechecks *rebuildWalks
	// relists has the bricks whose backlogs are to get every file that does.
	relists *rebuildWalks
	// online has the peers that noticeReturns last found so, with their daemons' runs.
	online map[uuid.UUID]uuid.UUID
	// returned hears of the peers that it finds to have returned.
	returned func(*store.Snapshot, map[uuid.UUID]bool)
	// fault is why the daemon is not as it should be, or nil.
	fault atomic.Pointer[error]
	disks *disk.Reader
	// mending is held by the one change to a fragment.
	mending *semaphore.Weighted

	mu sync.Mutex
	// progress has, by brick, the heals started for its present backlog.
	progress map[uuid.UUID]healProgress
	// compared has the bricks whose last run in listings failed.
	compared map[uuid.UUID]comparison
	// due names the volumes that the next review is to look at. It is nil if
	// that is all of them.
	due map[string]bool
}

func newHealer(local status.Local, peers PeerClient, disks *disk.Reader, daemon *process.SelfHeal) *healer {
	h := &healer{local: local, peers: peers, disks: disks, behindUntil: status.NewNotes[time.Time](local.Table), daemon: daemon, reviews: make(chan struct{}, 1), renewals: make(chan chan<- error), progress: map[uuid.UUID]healProgress{}}
	daemon.HealsDirectories = h.healsDirectories
	h.mending = semaphore.NewWeighted(1)
	// A heal is safe whatever the records say, so it needs no quorum.
	h.backlogs = local.NewController("heal-backlogs", h.triggerHeal)
	h.parkings = local.NewController("heal-parkings", h.watchParking)
	h.lengths = local.NewController("fragment-lengths", h.checkLengths)
	h.names = local.NewController("names", h.compareNames)
	h.listings, h.compared = local.NewController("dispersed-names", h.compareListings), map[uuid.UUID]comparison{}
	h.rechecks = newRebuildWalks(h, "rebuild-recheck", "mark its files for a second heal", h.blameAll)
	h.relists = newRebuildWalks(h, "rebuild-relist", "look for files that its backlog lacks", h.relist)
	return h
}

// review has all the daemon's volumes compared with the records.
func (h *healer) review() {
	h.swapDue(nil)
	wake.Nudge(h.reviews)
}

// reviewVolume is review for one volume, and costs nothing for the others.
func (h *healer) reviewVolume(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.due != nil {
		h.due[name] = true
	}
	wake.Nudge(h.reviews)
}

func (h *healer) swapDue(next map[string]bool) (was map[string]bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	was, h.due = h.due, next
	return was
}

func (h *healer) brickStarted(b state.Brick) {
	v, subvol, _ := status.PlaceOf(h.local.Store.Snapshot(), b)
	if err := requireEntryCheck(b, subvol); err != nil {
		h.local.Log.WithField("brick", b.ID).WithError(err).Warn("cannot note that the rebuild must wait for a comparison of names")
	}
	h.reviewVolume(b.VolumeName)
	h.healNow(b.ID)
	h.lengths.Wake(b.ID, controller.Background)
	// A peer may have rebooted while the volume was stopped, and a disperse brick
	// may have ended in the middle of a change.
	if v.StateChanges > 1 || subvol.Kind == state.Disperse {
		h.compareAnew(b.ID)
	}
}

// keepDaemon has the daemon run with the right volumes until ctx ends.
func (h *healer) keepDaemon(ctx context.Context) {
	var retry <-chan time.Time
	var failures int
	var lastFailure time.Time
	fail := func(err error) time.Duration {
		if time.Since(lastFailure) > status.StableAfter {
			failures = 0
		}
		failures, lastFailure = failures+1, time.Now()
		h.fault.Store(&err)
		h.local.Log.WithError(err).Warnf("self-heal is at fault; trying again in %s", controller.DefaultBackoff().After(failures))
		return controller.DefaultBackoff().After(failures)
	}
	for ended := h.daemon.Done(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ended:
			ended, retry = nil, time.After(fail(h.daemon.Daemon().Err()))
			continue
		case stopped := <-h.renewals:
			// With no volume it stops, and the review below starts another.
			stopped <- h.daemon.Sync(ctx, nil)
			h.swapDue(nil)
			ended = nil
		case <-h.reviews:
			select {
			case <-ctx.Done():
				return
			case <-time.After(reviewDelay):
			}
		case <-retry:
		}
		// They are taken first, so that the snapshot shows what made them due.
		names := h.swapDue(map[string]bool{})
		snap, err := h.local.Store.Sync(ctx)
		if err != nil {
			h.swapDue(nil)
			retry = time.After(controller.DefaultBackoff().First)
			continue
		}
		before, dropping := h.daemon.Daemon(), h.daemon.Dropping()
		if names == nil {
			err = h.daemon.Sync(ctx, h.volumes(snap, snap.BricksOf(h.local.Self)))
		} else {
			err = h.daemon.Amend(ctx, names, h.volumes(snap, h.bricksOf(snap, names)))
		}
		if after := h.daemon.Daemon(); before != nil && after != before && (after != nil || err != nil) {
			h.noteReplacement(before, dropping)
		}
		if ended, retry = h.daemon.Done(), nil; err != nil && ctx.Err() == nil {
			h.swapDue(nil)
			ended, retry = nil, time.After(fail(err))
		} else {
			h.fault.Store(nil)
			if h.daemon.Dropping() {
				retry = time.After(dropWatch)
			}
		}
	}
}

// noteReplacement logs how a daemon ended that was still needed.
func (h *healer) noteReplacement(before *process.Process, dropping bool) {
	if log := h.local.Log.WithError(before.Err()); dropping {
		log.Warn("replaced the self-heal daemon, which had not let go of a volume's old graph")
	} else {
		log.Info("replaced the self-heal daemon")
	}
}

// bricksOf lists this peer's bricks of the named volumes.
func (h *healer) bricksOf(snap *store.Snapshot, names map[string]bool) []state.Brick {
	var bricks []state.Brick
	for name := range names {
		v, _ := snap.Volume(name)
		for _, id := range status.BricksOn(v, h.local.Self) {
			if b, ok := snap.Brick(h.local.Ref(id)); ok {
				bricks = append(bricks, b)
			}
		}
	}
	return bricks
}

// volumes lists what the daemon is to heal for some of this peer's bricks. A
// volume waits for the first start of a brick here, because the daemon retries
// a brick only every 3 s.
func (h *healer) volumes(snap *store.Snapshot, bricks []state.Brick) []volfile.Layout {
	var layouts []volfile.Layout
	listed := map[uuid.UUID]bool{}
	ports := volfile.ClientPorts(snap.Peers())
	for _, b := range bricks {
		if s := h.local.Table.Get(b.ID); listed[b.VolumeID] || (!s.SignedIn && s.LastError == "") {
			continue
		}
		if v, subvol, ok := status.PlaceOf(snap, b); ok && status.Serves(v) && subvol.Redundant() {
			listed[v.ID] = true
			layouts = append(layouts, volfile.Layout{Volume: v, Bricks: snap.BricksIn(v), ClientPorts: ports})
		}
	}
	return layouts
}
