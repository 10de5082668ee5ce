package glusterd

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The calls by which heals and checks reach a peer's bricks.
const (
	orderHeal      mesh.Procedure[wire.HealOrder, struct{}]          = "order-heal"
	identifyFiles  mesh.Procedure[wire.FileQuery, []wire.File]       = "identify-files"
	inspect        mesh.Procedure[struct{}, api.Check]               = "inspect"
	listStrays     mesh.Procedure[wire.StrayQuery, wire.Strays]      = "list-strays"
	identifyDevice mesh.Procedure[state.Device, uuid.UUID]           = "identify-device"
	resizeDevice   mesh.Procedure[state.Device, state.Device]        = "resize-device"
	readFragments  mesh.Procedure[wire.FileQuery, []wire.Fragment]   = "read-fragments"
	mendFragment   mesh.Procedure[wire.Mend, struct{}]               = "mend-fragment"
	readNames      mesh.Procedure[wire.NameQuery, wire.NameAnswer]   = "read-names"
	compareNames   mesh.Procedure[state.BrickRef, struct{}]          = "compare-names"
	holdHeals      mesh.Procedure[wire.HealHold, struct{}]           = "hold-heals"
	blameNames     mesh.Procedure[wire.Blame, struct{}]              = "blame-names"
	readIndex      mesh.Procedure[wire.IndexQuery, wire.IndexAnswer] = "read-index"
	recordBlames   mesh.Procedure[state.BrickRef, wire.BlameOutcome] = "record-blames"
	replicaNames   mesh.Procedure[wire.NameQuery, wire.NameAnswer]   = "read-replica-names"
	moveName       mesh.Procedure[wire.NameMove, struct{}]           = "move-name"
	parkName       mesh.Procedure[wire.StaleName, struct{}]          = "park-name"
	sightDirectory mesh.Procedure[wire.SightQuery, wire.Sighting]    = "sight-directory"
	unhideFiles    mesh.Procedure[wire.Unhiding, struct{}]           = "unhide-files"
)

func serveUpkeep(m *mesh.Mesh, bricks *brick.Manager) {
	inspect.Serve(m, func(ctx context.Context, _ struct{}) (api.Check, error) { return bricks.Inspect(ctx) })
	listStrays.Serve(m, bricks.Strays)
	identifyDevice.Serve(m, bricks.IdentifyDevice)
	resizeDevice.Serve(m, bricks.ResizeDevice)
	identifyFiles.Serve(m, bricks.Identify)
	readFragments.Serve(m, bricks.Fragments)
	mendFragment.Serve(m, func(ctx context.Context, mend wire.Mend) (struct{}, error) {
		return struct{}{}, bricks.Mend(ctx, mend)
	})
	readNames.Serve(m, bricks.Names)
	compareNames.Serve(m, func(ctx context.Context, brick state.BrickRef) (struct{}, error) {
		return struct{}{}, bricks.CompareNames(ctx, brick)
	})
	holdHeals.Serve(m, func(ctx context.Context, hold wire.HealHold) (struct{}, error) {
		return struct{}{}, bricks.HoldHeals(ctx, hold)
	})
	blameNames.Serve(m, func(ctx context.Context, blame wire.Blame) (struct{}, error) {
		return struct{}{}, bricks.Blame(ctx, blame)
	})
	replicaNames.Serve(m, bricks.ReplicaNames)
	parkName.Serve(m, func(ctx context.Context, stale wire.StaleName) (struct{}, error) {
		return struct{}{}, bricks.Park(ctx, stale)
	})
	moveName.Serve(m, func(ctx context.Context, move wire.NameMove) (struct{}, error) {
		return struct{}{}, bricks.MoveName(ctx, move)
	})
	sightDirectory.Serve(m, bricks.Sight)
	unhideFiles.Serve(m, func(ctx context.Context, u wire.Unhiding) (struct{}, error) {
		return struct{}{}, bricks.Unhide(ctx, u)
	})
	readIndex.Serve(m, bricks.Indexed)
	recordBlames.Serve(m, bricks.RecordBlames)
	orderHeal.Serve(m, func(ctx context.Context, order wire.HealOrder) (struct{}, error) {
		return struct{}{}, bricks.Heal(ctx, order)
	})
}

func (p peers) Heal(ctx context.Context, peer uuid.UUID, order wire.HealOrder) error {
	_, err := call(ctx, p, orderHeal, peer, order)
	return err
}

func (p peers) Identify(ctx context.Context, q wire.FileQuery) ([]wire.File, error) {
	return call(ctx, p, identifyFiles, q.Brick.PeerID, q)
}

func (p peers) Fragments(ctx context.Context, q wire.FileQuery) ([]wire.Fragment, error) {
	return call(ctx, p, readFragments, q.Brick.PeerID, q)
}

func (p peers) Mend(ctx context.Context, mend wire.Mend) error {
	_, err := call(ctx, p, mendFragment, mend.Brick.PeerID, mend)
	return err
}

func (p peers) Names(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	return call(ctx, p, readNames, q.Brick.PeerID, q)
}

func (p peers) CompareNames(ctx context.Context, brick state.BrickRef) error {
	_, err := call(ctx, p, compareNames, brick.PeerID, brick)
	return err
}

func (p peers) HoldHeals(ctx context.Context, hold wire.HealHold) error {
	_, err := call(ctx, p, holdHeals, hold.Brick.PeerID, hold)
	return err
}

func (p peers) Blame(ctx context.Context, blame wire.Blame) error {
	_, err := call(ctx, p, blameNames, blame.Brick.PeerID, blame)
	return err
}

func (p peers) Indexed(ctx context.Context, q wire.IndexQuery) (wire.IndexAnswer, error) {
	return call(ctx, p, readIndex, q.Brick.PeerID, q)
}

func (p peers) RecordBlames(ctx context.Context, brick state.BrickRef) (wire.BlameOutcome, error) {
	return call(ctx, p, recordBlames, brick.PeerID, brick)
}

func (p peers) ReplicaNames(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	return call(ctx, p, replicaNames, q.Brick.PeerID, q)
}

func (p peers) Park(ctx context.Context, stale wire.StaleName) error {
	_, err := call(ctx, p, parkName, stale.Brick.PeerID, stale)
	return err
}

func (p peers) MoveName(ctx context.Context, move wire.NameMove) error {
	_, err := call(ctx, p, moveName, move.Brick.PeerID, move)
	return err
}

func (p peers) Sight(ctx context.Context, q wire.SightQuery) (wire.Sighting, error) {
	return call(ctx, p, sightDirectory, q.Brick.PeerID, q)
}

func (p peers) Unhide(ctx context.Context, u wire.Unhiding) error {
	_, err := call(ctx, p, unhideFiles, u.Brick.PeerID, u)
	return err
}

func (p peers) Inspect(ctx context.Context, peer uuid.UUID) (api.Check, error) {
	return call(ctx, p, inspect, peer, struct{}{})
}

func (p peers) Strays(ctx context.Context, peer uuid.UUID, q wire.StrayQuery) (wire.Strays, error) {
	return call(ctx, p, listStrays, peer, q)
}

func (p peers) IdentifyDevice(ctx context.Context, dev state.Device) (uuid.UUID, error) {
	return call(ctx, p, identifyDevice, dev.PeerID, dev)
}

func (p peers) Resize(ctx context.Context, dev state.Device) (state.Device, error) {
	return call(ctx, p, resizeDevice, dev.PeerID, dev)
}
