package brick

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"

	"github.com/bricklayer-storage/bricklayer/brick/scrub"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/store"
)

// volfileServer answers GlusterFS processes: volfiles from a confirmed view of the
// store, and ports from memory.
type volfileServer struct {
	cfg   Config
	local status.Local
	peers PeerClient
	mux   *process.Mux
	// lap numbers the rounds of servers that were handed out.
	lap atomic.Uint32
	// outage is never nil.
	outage   atomic.Pointer[outage]
	portMaps singleflight.Group
	promises promises
	recent   recentChanges
	booting  bootingVolumes
	gate     *scrub.Scrubber
}

func newVolfileServer(cfg Config, local status.Local, mux *process.Mux) *volfileServer {
	p := &volfileServer{cfg: cfg, local: local, peers: cfg.Peers, mux: mux}
	// Other daemons, and earlier runs of this one, serve the same mounts.
	p.lap.Store(rand.Uint32())
	p.outage.Store(&outage{})
	p.recent.volfiles = map[volfile.ID]time.Time{}
	return p
}

func (p *volfileServer) pingTimeoutOf(brick uuid.UUID) int {
	snap := p.local.Store.Snapshot()
	b, _ := snap.Brick(p.local.Ref(brick))
	v, _ := snap.Volume(b.VolumeName)
	return volfile.PingTimeout(v)
}

func (p *volfileServer) view(ctx context.Context) (*store.Snapshot, error) {
	snap, err := p.local.Store.Sync(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", rpc.ErrAskAnotherPeer, err)
	}
	return snap, nil
}

func (p *volfileServer) Volfile(ctx context.Context, id volfile.ID, from rpc.Caller) (rpc.Volfile, error) {
	shared, isShared := process.ParseMuxID(from.Name)
	if isShared && from.Running && id.Brick == shared {
		// A process would fail to apply a text like the one that it started with,
		// and turn every client away until one of its bricks next changes.
		text, err := p.mux.RefreshAnchor(shared)
		return rpc.Volfile{Text: text}, err
	}
	if isShared {
		if text, err := p.mux.OwnVolfile(shared, id.Brick); text != "" || err != nil {
			return rpc.Volfile{Text: text}, err
		}
	}
	if id.Kind == volfile.KindClient && !from.Local && !from.Known() {
		if err := p.awaitVolume(ctx, id.Volume, from.OwnHost); err != nil {
			return rpc.Volfile{}, err
		}
	}
	snap, text, err := p.usableText(ctx, id, from)
	if err != nil {
		return rpc.Volfile{}, err
	}
	file := rpc.Volfile{Text: text}
	if isShared {
		b, _ := snap.Brick(p.local.Ref(id.Brick))
		v, _, _ := status.PlaceOf(snap, b)
		text, err := p.mux.Refresh(shared, v, b)
		return rpc.Volfile{Text: text, StandsFor: file.Text}, err
	}
	file.NewGraph = id.Kind == volfile.KindClient && from.MaySwitchTo(text) && (from.Known() || p.recent.has(id, time.Now()))
	// A process on the Unix socket cannot turn to a TCP address.
	if !from.Local {
		ring := serverRing(snap.Peers(), p.local.Self, p.local.Presence().ClientAddress, p.local.Online)
		file.Servers = serverLaps(ring, p.lap.Add(spareLaps))
	}
	return file, nil
}

// usableText keeps a running client on its present graph for as long as a new
// one could not learn the ports of enough bricks.
func (p *volfileServer) usableText(ctx context.Context, id volfile.ID, from rpc.Caller) (*store.Snapshot, string, error) {
	for asked := time.Now(); ; {
		snap, err := p.view(ctx)
		if err != nil {
			return nil, "", err
		}
		v, _ := snap.Volume(id.Volume)
		text, err := p.volfileText(snap, id, p.outage.Load().silentFor(v)...)
		if err != nil || id.Kind == volfile.KindBrick || !from.MaySwitchTo(text) || p.portsAreServed(ctx, snap, v, time.Since(asked)) {
			return snap, text, err
		}
		if !wake.After(ctx, portMapPoll) {
			return nil, "", ctx.Err()
		}
	}
}

// volfileText takes the peers whose bricks a client is not to wait for.
func (p *volfileServer) volfileText(snap *store.Snapshot, id volfile.ID, silent ...uuid.UUID) (string, error) {
	if id.Kind == volfile.KindBrick {
		b, _ := snap.Brick(p.local.Ref(id.Brick))
		v, _, ok := status.PlaceOf(snap, b)
		if !ok || !status.Serves(v) {
			return "", rpc.ErrNotFound
		}
		return volfile.Brick(v, b, p.local.Table.Get(b.ID).Serializer)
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

func (p *volfileServer) VolumeID(ctx context.Context, name string) (uuid.UUID, error) {
	snap, err := p.view(ctx)
	if err != nil {
		return uuid.Nil, err
	}
	v, ok := snap.Volume(name)
	if !ok || v.Pending {
		return uuid.Nil, rpc.ErrNotFound
	}
	return v.ID, nil
}

func (p *volfileServer) BeforePort(ctx context.Context, path string, healer bool) error {
	id, ok := p.local.Table.Serving(path)
	if !ok {
		return rpc.ErrNotFound
	}
	return p.gate.BeforeConnection(ctx, id, healer)
}

func (p *volfileServer) BrickPort(_ context.Context, path string) (int, error) {
	port, ok := p.local.Table.Port(path)
	if !ok {
		return 0, rpc.ErrNotFound
	}
	return port, nil
}

func (p *volfileServer) SignIn(_ context.Context, path string, port int) error {
	if !p.mux.SignIn(path) && !p.local.Table.Sign(path, port, true) {
		return rpc.ErrNotFound
	}
	return nil
}

func (p *volfileServer) SignOut(_ context.Context, path string, port int) error {
	p.mux.SignOut(path, port)
	p.local.Table.Sign(path, port, false)
	return nil
}
