// Package server answers GlusterFS processes: it gives them volfiles and the ports of
// this peer's bricks, and tells them when a volfile has changed.
package server

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Gate has a brick checked before a process connects to it.
type Gate interface {
	// BeforeConnection fails with rpc.ErrNotFound if the process is to ask again.
	BeforeConnection(ctx context.Context, brick uuid.UUID, healer bool) error
}

// Outages knows of peers whose hosts are silent.
type Outages interface {
	// SilentFor lists the peers for which a volume's clients are not to wait.
	SilentFor(v state.Volume) []uuid.UUID
}

// Config is what a Server needs.
type Config struct {
	Local status.Local
	Peers transaction.Peers
	// HasQuorum, unless nil, reports whether another peer reaches the store. It must not wait.
	HasQuorum func(uuid.UUID) bool
	Mux       *process.Mux
	Gate      Gate
	Outages   Outages
	// AfterBoot is set if the daemon found no brick running.
	AfterBoot bool
}

// Server serves GlusterFS's connections, and tells their processes of changes.
type Server struct {
	local    status.Local
	mux      *process.Mux
	backend  *Backend
	rpc      *rpc.Server
	promises promises
}

// New returns a Server. It needs no store to serve the ports of running bricks.
func New(cfg Config) *Server {
	backend := newBackend(cfg)
	cfg.Mux.PingTimeoutOf = backend.pingTimeoutOf
	return &Server{local: cfg.Local, mux: cfg.Mux, backend: backend, rpc: rpc.NewServer(backend, cfg.Local.Log)}
}

// ServeConn serves one GlusterFS RPC connection until it or ctx ends, and
// closes it. A caller counts as local if it came over a Unix socket.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) { s.rpc.ServeConn(ctx, conn) }

// Backend returns what answers the calls.
func (s *Server) Backend() *Backend { return s.backend }

// Holders lists who holds the matching volfiles.
func (s *Server) Holders(match func(volfile.ID) bool) []rpc.Holder { return s.rpc.Holders(match) }

// Announce has the processes that asked for a matching volfile fetch it again.
func (s *Server) Announce(match func(volfile.ID) bool) { s.rpc.Announce(match) }

// Changed announces volfiles that may read differently now, and with everyClient all
// but those of bricks. It may add to changed.
func (s *Server) Changed(changed map[volfile.ID]bool, everyClient bool) {
	s.backend.recent.note(changed, everyClient, time.Now())
	s.withSharedProcesses(changed)
	s.Announce(func(id volfile.ID) bool { return changed[id] || (everyClient && id.Kind != volfile.KindBrick) })
}

// QuorumGained is due each time that this peer reaches the store anew.
func (s *Server) QuorumGained() {
	s.backend.booting.reached(s.local.Store.Snapshot())
	// Those who were refused meanwhile are still connected.
	s.Announce(func(volfile.ID) bool { return true })
}

// QuorumLost sends the mounts on. The rest of the pool may go on changing volumes without this peer.
func (s *Server) QuorumLost() {
	s.rpc.Drop(func(id volfile.ID) bool { return id.Kind == volfile.KindClient })
}

// Attached is for a brick that a shared process was given with these records. The process
// did not fetch its volfile, and would hear of no change to it.
func (s *Server) Attached(p *process.Brick, v state.Volume, b state.Brick, serializer bool) {
	id, _ := p.MuxID()
	given, _ := volfile.Brick(v, b, serializer) // Attach has made it too
	s.rpc.NoteHolder(volfile.BrickID(id), volfile.BrickID(b.ID), given)
	now, err := s.backend.Text(s.local.Store.Snapshot(), volfile.BrickID(b.ID))
	if (err == nil && now != given) || s.mux.HasOwnPingTimeout(id) {
		s.AnnounceTo(id)
	}
}

// Stopped is for a brick that has ended. A shared process stays connected.
func (s *Server) Stopped(brick uuid.UUID) { s.rpc.Forget(volfile.BrickID(brick)) }

// withSharedProcesses adds to a set of changed volfiles those of the shared
// processes that have the bricks in it.
func (s *Server) withSharedProcesses(changed map[volfile.ID]bool) {
	for id := range changed {
		if p := s.local.Table.Get(id.Brick).Process; id.Kind == volfile.KindBrick && p != nil {
			if shared, ok := p.MuxID(); ok {
				changed[volfile.BrickID(shared)] = true
			}
		}
	}
}

// AnnounceTo has a shared process fetch the volfiles of its bricks again.
func (s *Server) AnnounceTo(shared uuid.UUID) {
	s.rpc.Announce(func(id volfile.ID) bool { return id == volfile.BrickID(shared) })
}

const (
	// fetchTimeout bounds the wait for a brick that was told of a new
	// volfile. One that is slower takes it all the same.
	fetchTimeout = 2 * time.Second
	fetchPoll    = 5 * time.Millisecond
)

// AwaitVolfiles waits until those of the bricks that are connected have been
// sent their present volfiles.
func (s *Server) AwaitVolfiles(ctx context.Context, bricks []uuid.UUID) {
	// This spares a create the look at every connection.
	if !slices.ContainsFunc(bricks, func(id uuid.UUID) bool { return s.local.Table.Get(id).Process != nil }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	concerned := func(id volfile.ID) bool { return id.Kind == volfile.KindBrick && slices.Contains(bricks, id.Brick) }
	behind := func(h rpc.Holder) bool {
		text, err := s.backend.Text(s.local.Store.Snapshot(), h.ID)
		return err == nil && rpc.DigestOf(text) != h.Digest
	}
	// A brick that is slower is not waited for.
	_ = retry.Backoff{First: fetchPoll, Max: fetchPoll}.Until(ctx, func() (bool, error) {
		return !slices.ContainsFunc(s.Holders(concerned), behind), nil
	})
}
