// Package clients watches the GlusterFS clients of this peer: what they wait for, which
// of them a brick has, and the locks that they hold.
package clients

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/hangup"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// lookInterval spaces the looks at which peers are silent.
	lookInterval = 500 * time.Millisecond
	// dialTimeout is how long a host may take to accept or refuse a connection.
	dialTimeout = 700 * time.Millisecond
	// sparePoll spaces the looks at volumes that cannot yet do without the silent peers,
	// and spareTimeout bounds one.
	sparePoll    = 2 * time.Second
	spareTimeout = 3 * time.Second
)

// outage is the peers whose hosts are silent, and the volumes that can do without them.
// It is never changed, only replaced.
type outage struct {
	silent []uuid.UUID
	// spared has the volumes' names by id.
	spared map[uuid.UUID]string
}

// SelfHeal is this peer's self-heal daemon.
type SelfHeal interface {
	// PID is 0 while there is none.
	PID() int
}

// Announcer has the processes that hold matching volfiles fetch them again.
type Announcer interface {
	Announce(match func(volfile.ID) bool)
}

// Outages shortens clients' wait for a peer whose host has fallen silent.
// A client cannot tell that from a pause of its own link.
type Outages struct {
	local    status.Local
	peers    transaction.Peers
	selfHeal SelfHeal
	// current is never nil.
	current atomic.Pointer[outage]

	// The rest belongs to look. lastSpare is when it last asked the bricks.
	lastSpare time.Time
	failure   controller.LogOnce
}

// NewOutages returns Outages that have yet to Run.
func NewOutages(local status.Local, peers transaction.Peers, selfHeal SelfHeal) *Outages {
	w := &Outages{local: local, peers: peers, selfHeal: selfHeal}
	w.current.Store(&outage{})
	return w
}

// SilentFor lists the peers for which a volume's clients are not to wait.
func (w *Outages) SilentFor(v state.Volume) []uuid.UUID {
	o := w.current.Load()
	if _, ok := o.spared[v.ID]; ok {
		return o.silent
	}
	return nil
}

// Run works until ctx ends, and announces the volfiles that it changes.
func (w *Outages) Run(ctx context.Context, volfiles Announcer) {
	looks := controller.New(controller.Config[controller.Only]{
		Name: "outages",
		Reconcile: func(ctx context.Context, _ controller.Only) (controller.Result, error) {
			w.look(ctx, volfiles)
			return controller.Result{After: wake.UntilBeat(lookInterval)}, nil
		},
		Metrics: w.local.Metrics,
	})
	looks.WakeAfter(controller.Only{}, controller.Background, wake.UntilBeat(lookInterval))
	looks.Run(ctx)
}

func (w *Outages) look(ctx context.Context, volfiles Announcer) {
	snap := w.local.Store.Snapshot()
	var offline []uuid.UUID
	for _, peer := range snap.Peers() {
		if peer.ID != w.local.Self && !w.local.Online(peer.ID) {
			offline = append(offline, peer.ID)
		}
	}
	was := w.current.Load()
	now := &outage{silent: SilentHosts(ctx, snap, offline), spared: map[uuid.UUID]string{}}
	same := slices.Equal(was.silent, now.silent)
	if same {
		maps.Copy(now.spared, was.spared)
	}
	if !same || time.Since(w.lastSpare) > sparePoll {
		w.spare(ctx, snap, now)
		w.lastSpare = time.Now()
	}
	w.current.Store(now)
	announceOutage(volfiles, was, now, same)
	if err := w.hangUpOn(ctx, snap, now); err != nil && ctx.Err() == nil && w.failure.IsNew(err) {
		w.local.Log.WithError(err).Warn("cannot end this host's connections to a silent peer; its clients will wait longer")
	}
}

// SilentHosts picks the peers whose hosts neither accept nor refuse a connection.
// One that does either may well run its bricks, whatever became of its daemon.
func SilentHosts(ctx context.Context, snap *store.Snapshot, peers []uuid.UUID) []uuid.UUID {
	silent := make([]uuid.UUID, len(peers))
	var dials sync.WaitGroup
	for i, id := range peers {
		dials.Go(func() {
			peer, _ := snap.Peer(id)
			conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", peer.ClientAddress)
			if err == nil {
				_ = conn.Close() // nothing was said on it
			} else if !errors.Is(err, syscall.ECONNREFUSED) {
				silent[i] = id
			}
		})
	}
	dials.Wait()
	return slices.DeleteFunc(silent, func(id uuid.UUID) bool { return id == uuid.Nil })
}

// spare adds to an outage the volumes whose other bricks are found to be enough.
func (w *Outages) spare(ctx context.Context, snap *store.Snapshot, o *outage) {
	var volumes []state.Volume
	q := wire.Query{Blame: true, Locks: true}
	for _, peer := range o.silent {
		for _, b := range snap.BricksOf(peer) {
			if _, done := o.spared[b.VolumeID]; done || slices.Contains(q.VolumeIDs, b.VolumeID) {
				continue
			}
			v, _, placed := status.PlaceOf(snap, b)
			atBest := transaction.Suppose(snap.BricksIn(v), func(b state.Brick) (wire.BrickReport, error) {
				return wire.BrickReport{Online: w.local.Online(b.PeerID), Locks: &wire.Locks{}}, nil
			})
			if placed && status.Serves(v) && servesWithout(v, o.silent, atBest) {
				volumes, q.VolumeIDs = append(volumes, v), append(q.VolumeIDs, v.ID)
			}
		}
	}
	if len(volumes) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, spareTimeout)
	defer cancel()
	answers := transaction.Gather(ctx, w.peers, transaction.Owners(volumes...), q)
	for _, v := range volumes {
		if servesWithout(v, o.silent, answers) {
			o.spared[v.ID] = v.Name
		}
	}
}

// servesWithout reports whether every subvolume that has a brick on one of the
// peers can serve from its other bricks, and has no lock.
func servesWithout(v state.Volume, peers []uuid.UUID, answers transaction.Answers) bool {
	others := maps.Clone(answers)
	maps.DeleteFunc(others, func(peer uuid.UUID, _ transaction.Answer) bool { return slices.Contains(peers, peer) })
	return !slices.ContainsFunc(v.Subvols, func(sv state.Subvol) bool {
		hit := slices.ContainsFunc(sv.Slots, func(slot state.Slot) bool { return slices.Contains(peers, slot.PeerID) })
		sv = sv.WithoutQueued()
		return hit && (!health.Serves(sv, others) || mayHaveLocks(sv, others))
	})
}

// mayHaveLocks reports whether a running brick has a lock, or has not listed its locks.
// The silence may be a pause, and a holder that is cut off from a brick never opens
// its file there again.
func mayHaveLocks(sv state.Subvol, answers transaction.Answers) bool {
	return slices.ContainsFunc(sv.Slots, func(slot state.Slot) bool {
		report, _ := answers.Brick(slot.BrickRef)
		return report.Online && (report.Locks == nil || report.Locks.Error != "" || len(report.Locks.Held) > 0)
	})
}

// announceOutage has the mounts fetch their volfiles whose ping timeouts have changed.
func announceOutage(volfiles Announcer, was, now *outage, samePeers bool) {
	changed := map[string]bool{}
	for _, pair := range [][2]*outage{{was, now}, {now, was}} {
		for id, name := range pair[0].spared {
			if _, both := pair[1].spared[id]; !both || !samePeers {
				changed[name] = true
			}
		}
	}
	if len(changed) > 0 {
		volfiles.Announce(func(id volfile.ID) bool { return changed[id.Volume] })
	}
}

// hangUpOn ends the connections on which this host's clients wait for the silent peers.
func (w *Outages) hangUpOn(ctx context.Context, snap *store.Snapshot, o *outage) error {
	var hosts []netip.Addr
	for _, id := range o.silent {
		peer, _ := snap.Peer(id)
		// A name that does not resolve is not one that clients wait for.
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", peer.Host())
		for _, address := range addresses {
			hosts = append(hosts, address.Unmap())
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	return hangup.On(hosts, hangup.Clients{Volumes: slices.Collect(maps.Values(o.spared)), SelfHeal: w.selfHeal.PID()})
}
