package peerapi

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	report     mesh.Procedure[wire.Query, wire.Report]      = "report"
	inspect    mesh.Procedure[struct{}, api.Check]          = "inspect"
	listStrays mesh.Procedure[wire.StrayQuery, wire.Strays] = "list-strays"
)

func serveReports(m *mesh.Mesh, bricks *brick.Parts) {
	report.Serve(m, bricks.Reporter.Report)
	inspect.Serve(m, func(ctx context.Context, _ struct{}) (api.Check, error) { return bricks.Checker.Inspect(ctx) })
	listStrays.Serve(m, bricks.Checker.Strays)
}

// Ask has a peer report on its bricks and devices.
func (c Client) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	return call(ctx, c, report, peer, q)
}

// Inspect has a peer compare its disks and processes with the records.
func (c Client) Inspect(ctx context.Context, peer uuid.UUID) (api.Check, error) {
	return call(ctx, c, inspect, peer, struct{}{})
}

// Strays lists the storage on a peer that no record explains.
func (c Client) Strays(ctx context.Context, peer uuid.UUID, q wire.StrayQuery) (wire.Strays, error) {
	return call(ctx, c, listStrays, peer, q)
}
