// Package peerapi has the calls by which one daemon reaches the bricks and devices of
// another. A call is a procedure, a line that serves it and a method of Client, all in
// one file. A procedure's name must never change: peers of two releases call each other.
package peerapi

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Client makes the calls, to any peer or to this one.
type Client struct {
	node *membership.Node
}

// NewClient returns a Client that calls through the node's mesh.
func NewClient(node *membership.Node) Client { return Client{node: node} }

// Online reports whether a peer answers and can take work.
func (c Client) Online(peer uuid.UUID) bool { return c.node.Online(peer) }

// RunOf is new at each start of a peer's daemon.
func (c Client) RunOf(peer uuid.UUID) uuid.UUID { return c.node.Mesh().Status(peer).Run }

// Serve has this peer's bricks answer the calls.
func Serve(m *mesh.Mesh, bricks *brick.Parts) {
	serveReports(m, bricks)
	serveDevices(m, bricks.Devices)
	serveHeals(m, bricks)
}

func call[Request, Response any](
	ctx context.Context, c Client, procedure mesh.Procedure[Request, Response], peer uuid.UUID, request Request,
) (response Response, err error) {
	if !c.Online(peer) {
		return response, transaction.ErrOffline
	}
	response, err = procedure.Call(ctx, c.node.Mesh(), peer, request)
	if errors.Is(err, mesh.ErrUnreachable) {
		err = transaction.ErrOffline
	}
	return response, err
}

// send is call for a procedure that returns nothing.
func send[Request any](ctx context.Context, c Client, procedure mesh.Procedure[Request, struct{}], peer uuid.UUID, request Request) error {
	_, err := call(ctx, c, procedure, peer, request)
	return err
}

// receive serves a procedure that returns nothing.
func receive[Request any](m *mesh.Mesh, procedure mesh.Procedure[Request, struct{}], serve func(context.Context, Request) error) {
	procedure.Serve(m, func(ctx context.Context, request Request) (struct{}, error) { return struct{}{}, serve(ctx, request) })
}
