package brick

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// mountedFragments is servingPath for a disperse brick that need not run.
func (m *Manager) mountedFragments(id uuid.UUID) (string, error) {
	b, _, subvol, placed := m.local.Find(id)
	if s := m.local.Table.Get(id); !placed || subvol.Kind != state.Disperse || (!s.Mounted && s.Process == nil) {
		return "", fmt.Errorf("brick %s is no mounted disperse brick of this peer", id)
	}
	return b.Path, nil
}

func (h *healer) askMounted(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	q.Stopped = true
	return h.peers.Names(ctx, q)
}

// MoveName changes a name on a disperse brick, under GlusterFS's locks if it runs.
func (m *Manager) MoveName(ctx context.Context, move wire.NameMove) error {
	path, err := m.mountedFragments(move.Brick.ID)
	if err != nil {
		return err
	}
	p := m.local.Table.Get(move.Brick.ID).Process
	if p == nil {
		return heal.MoveName(path, move, func(wire.Name) error { return nil })
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	_, v, subvol, _ := m.local.Find(move.Brick.ID)
	client := rpc.BrickClient{Address: net.JoinHostPort(m.local.Presence().Host(), strconv.Itoa(p.Port)), Path: path, Slot: "glusterd2", Login: v.Login}
	dirs := []uuid.UUID{cmp.Or(move.To.Directory, move.From.Directory), cmp.Or(move.From.Directory, move.To.Directory)}
	return client.WithDirectories(ctx, subvol.Name, dirs, func(lookUp func(wire.Name) error) error {
		if err := heal.StillDue(ctx, move, m.healer.askMounted); err != nil {
			return err
		}
		return heal.MoveName(path, move, lookUp)
	})
}
