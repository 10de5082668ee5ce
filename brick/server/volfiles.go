package server

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Backend implements rpc.Backend: volfiles from a confirmed view of the store, and
// ports from memory.
type Backend struct {
	local     status.Local
	peers     transaction.Peers
	hasQuorum func(uuid.UUID) bool
	mux       *process.Mux
	gate      Gate
	outages   Outages
	// lap numbers the rounds of servers that were handed out.
	lap      atomic.Uint32
	portMaps singleflight.Group
	recent   recentChanges
	booting  bootingVolumes
}

func newBackend(cfg Config) *Backend {
	s := &Backend{local: cfg.Local, peers: cfg.Peers, hasQuorum: cfg.HasQuorum, mux: cfg.Mux, gate: cfg.Gate, outages: cfg.Outages}
	// Other daemons, and earlier runs of this one, serve the same mounts.
	s.lap.Store(rand.Uint32())
	s.recent.volfiles = map[volfile.ID]time.Time{}
	if !cfg.AfterBoot {
		s.booting.skip()
	}
	return s
}

func (s *Backend) pingTimeoutOf(brick uuid.UUID) int {
	snap := s.local.Store.Snapshot()
	b, _ := snap.Brick(s.local.Ref(brick))
	v, _ := snap.Volume(b.VolumeName)
	return volfile.PingTimeout(v)
}

func (s *Backend) view(ctx context.Context) (*store.Snapshot, error) {
	snap, err := s.local.Store.Sync(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", rpc.ErrAskAnotherPeer, err)
	}
	return snap, nil
}

// Volfile answers a fetch.
func (s *Backend) Volfile(ctx context.Context, id volfile.ID, from rpc.Caller) (rpc.Volfile, error) {
	shared, isShared := process.ParseMuxID(from.Name)
	if isShared && from.Running && id.Brick == shared {
		// A process would fail to apply a text like the one that it started with,
		// and turn every client away until one of its bricks next changes.
		text, err := s.mux.RefreshAnchor(shared)
		return rpc.Volfile{Text: text}, err
	}
	if isShared {
		if text, err := s.mux.OwnVolfile(shared, id.Brick); text != "" || err != nil {
			return rpc.Volfile{Text: text}, err
		}
	}
	if id.Kind == volfile.KindClient && !from.Local && !from.Known() {
		if err := s.awaitVolume(ctx, id.Volume, from.OwnHost); err != nil {
			return rpc.Volfile{}, err
		}
	}
	snap, text, err := s.usableText(ctx, id, from)
	if err != nil {
		return rpc.Volfile{}, err
	}
	file := rpc.Volfile{Text: text}
	if isShared {
		b, _ := snap.Brick(s.local.Ref(id.Brick))
		v, _, _ := status.PlaceOf(snap, b)
		text, err := s.mux.Refresh(shared, v, b)
		return rpc.Volfile{Text: text, StandsFor: file.Text}, err
	}
	file.NewGraph = id.Kind == volfile.KindClient && from.MaySwitchTo(text) && (from.Known() || s.recent.has(id, time.Now()))
	// A process on the Unix socket cannot turn to a TCP address.
	if !from.Local {
		ring := serverRing(snap.Peers(), s.local.Self, s.local.Presence().ClientAddress, s.local.Online)
		file.Servers = serverLaps(ring, s.lap.Add(spareLaps))
	}
	return file, nil
}

// usableText keeps a running client on its present graph for as long as a new
// one could not learn the ports of enough bricks.
func (s *Backend) usableText(ctx context.Context, id volfile.ID, from rpc.Caller) (*store.Snapshot, string, error) {
	for asked := time.Now(); ; {
		snap, err := s.view(ctx)
		if err != nil {
			return nil, "", err
		}
		v, _ := snap.Volume(id.Volume)
		text, err := s.Text(snap, id, s.outages.SilentFor(v)...)
		if err != nil || id.Kind == volfile.KindBrick || !from.MaySwitchTo(text) || s.portsAreServed(ctx, snap, v, time.Since(asked)) {
			return snap, text, err
		}
		if !wake.After(ctx, portMapPoll) {
			return nil, "", ctx.Err()
		}
	}
}

// Text returns a volfile as the records have it. It takes the peers whose bricks a
// client is not to wait for.
func (s *Backend) Text(snap *store.Snapshot, id volfile.ID, silent ...uuid.UUID) (string, error) {
	if id.Kind == volfile.KindBrick {
		b, _ := snap.Brick(s.local.Ref(id.Brick))
		v, _, ok := status.PlaceOf(snap, b)
		if !ok || !status.Serves(v) {
			return "", rpc.ErrNotFound
		}
		return volfile.Brick(v, b, s.local.Table.Get(b.ID).Serializer)
	}
	v, _ := snap.Volume(id.Volume)
	if !status.Serves(v) {
		return "", rpc.ErrNotFound
	}
	layout := volfile.Layout{
		Volume: v, Bricks: snap.BricksIn(v), ClientPorts: volfile.ClientPorts(snap.Peers()), Format: snap.Format(), Silent: silent,
	}
	if id.Kind == volfile.KindTrustedClient {
		return volfile.TrustedClient(layout)
	}
	if id.Kind == volfile.KindFirstSubvolume {
		return volfile.FirstSubvolume(layout)
	}
	return volfile.Client(layout)
}

// VolumeID finds a volume by its name.
func (s *Backend) VolumeID(ctx context.Context, name string) (uuid.UUID, error) {
	snap, err := s.view(ctx)
	if err != nil {
		return uuid.Nil, err
	}
	v, ok := snap.Volume(name)
	if !ok || v.Pending {
		return uuid.Nil, rpc.ErrNotFound
	}
	return v.ID, nil
}
