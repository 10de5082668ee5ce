package glusterd

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// The calls by which a plugin on one peer reaches the bricks of another.
const (
	report        mesh.Procedure[wire.Query, wire.Report]    = "report"
	prepareDevice mesh.Procedure[state.Device, state.Device] = "prepare-device"
	releaseDevice mesh.Procedure[state.Device, struct{}]     = "release-device"
)

// peers carries the plugins' requests to each peer's brick manager.
type peers struct {
	node *membership.Node
}

func connectPeers(node *membership.Node, bricks *brick.Manager) peers {
	report.Serve(node.Mesh(), bricks.Report)
	prepareDevice.Serve(node.Mesh(), bricks.PrepareDevice)
	releaseDevice.Serve(node.Mesh(), func(ctx context.Context, dev state.Device) (struct{}, error) {
		return struct{}{}, bricks.ReleaseDevice(ctx, dev)
	})
	serveUpkeep(node.Mesh(), bricks)
	return peers{node: node}
}

func call[Request, Response any](ctx context.Context, p peers, procedure mesh.Procedure[Request, Response], peer uuid.UUID, request Request) (response Response, err error) {
	if !p.Online(peer) {
		return response, transaction.ErrOffline
	}
	response, err = procedure.Call(ctx, p.node.Mesh(), peer, request)
	if errors.Is(err, mesh.ErrUnreachable) {
		err = transaction.ErrOffline
	}
	return response, err
}

func (p peers) Online(peer uuid.UUID) bool { return p.node.Online(peer) }

func (p peers) RunOf(peer uuid.UUID) uuid.UUID { return p.node.Mesh().Sighting(peer).Run }

func (p peers) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	return call(ctx, p, report, peer, q)
}

func (p peers) Prepare(ctx context.Context, dev state.Device) (state.Device, error) {
	return call(ctx, p, prepareDevice, dev.PeerID, dev)
}

func (p peers) Release(ctx context.Context, dev state.Device) error {
	_, err := call(ctx, p, releaseDevice, dev.PeerID, dev)
	return err
}
