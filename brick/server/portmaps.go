package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/clients"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// portMapPoll spaces the looks at daemons for which a client's new graph waits.
	portMapPoll = time.Second
	// portMapTimeout bounds one look.
	portMapTimeout = 5 * time.Second
)

// portsAreServed reports whether a new graph would be no worse off for want of a
// daemon. A client learns a brick's port only from the daemon on the brick's host,
// and switches graphs whether or not it has learnt enough of them.
func (s *Backend) portsAreServed(ctx context.Context, snap *store.Snapshot, v state.Volume, waited time.Duration) bool {
	// By then the old graph has lost the bricks of a silent host too.
	late := waited > time.Duration(volfile.PingTimeout(v))*time.Second
	served, _, _ := s.portMaps.Do(fmt.Sprint(v.ID, snap.Revision, late), func() (any, error) {
		// Others may join, so the look does not end with its first caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), portMapTimeout)
		defer cancel()
		q := wire.Query{Revision: snap.Revision, VolumeID: v.ID, PortMap: true}
		missed := missedPeers(v, transaction.Gather(ctx, s.peers, transaction.Owners(v), q))
		return len(missed) == 0 || (late && len(clients.SilentHosts(context.WithoutCancel(ctx), snap, missed)) == len(missed)), nil
	})
	return served.(bool)
}

// missedPeers lists the peers that did not answer, and without whose bricks a
// subvolume cannot serve.
func missedPeers(v state.Volume, answers transaction.Answers) []uuid.UUID {
	var missed []uuid.UUID
	for _, sv := range v.Subvols {
		sv = sv.WithoutQueued()
		if health.Serves(sv, answers) {
			continue
		}
		for _, slot := range sv.Slots {
			if _, err := answers.Brick(slot.BrickRef); err != nil && slot.MayServe() && !slices.Contains(missed, slot.PeerID) {
				missed = append(missed, slot.PeerID)
			}
		}
	}
	return missed
}

// BeforePort returns once a process may be told the port of the brick with that path.
func (s *Backend) BeforePort(ctx context.Context, path string, healer bool) error {
	id, ok := s.local.Table.Serving(path)
	if !ok {
		return rpc.ErrNotFound
	}
	return s.gate.BeforeConnection(ctx, id, healer)
}

// BrickPort returns the port of the brick that is online under a path.
func (s *Backend) BrickPort(_ context.Context, path string) (int, error) {
	port, ok := s.local.Table.Port(path)
	if !ok {
		return 0, rpc.ErrNotFound
	}
	return port, nil
}

// SignIn takes the word of a brick that it serves.
func (s *Backend) SignIn(_ context.Context, path string, port int) error {
	if !s.mux.SignIn(path) && !s.local.Table.Sign(path, port, true) {
		return rpc.ErrNotFound
	}
	return nil
}

// SignOut takes the word of a brick that it serves no more.
func (s *Backend) SignOut(_ context.Context, path string, port int) error {
	s.mux.SignOut(path, port)
	s.local.Table.Sign(path, port, false)
	return nil
}
