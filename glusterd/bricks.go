package glusterd

import (
	"context"
	"net"
	"path/filepath"

	"github.com/bricklayer-storage/bricklayer/glusterd/listen"

	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/peerapi"
	"github.com/bricklayer-storage/bricklayer/plugins/events"
	"github.com/bricklayer-storage/bricklayer/plugins/rebalance"
)

// bricksPart is what looks after this peer's bricks, and reaches those of the others.
type bricksPart struct {
	peers peerapi.Client
	// run lasts until its context ends.
	run       func(context.Context) error
	serveConn func(context.Context, net.Conn)
	restart   restartBricks
	// beforeStop returns when no client counts on the port map any more.
	beforeStop func()
}

type restartBricks = func(context.Context) error

func (d *daemon) newBricks(node *membership.Node, news *events.Plugin, meters *controller.Metrics) (bricksPart, error) {
	client := peerapi.NewClient(node)
	bricks, err := brick.New(brick.Config{
		Self:      node.Self(),
		RunDir:    d.cfg.RunDir,
		LogDir:    d.cfg.LogDir,
		StateDir:  d.cfg.StateDir,
		Socket:    filepath.Join(d.cfg.RunDir, listen.LocalSocket),
		Presence:  node.Presence,
		Ports:     d.cfg.BrickPorts,
		Store:     node.Store(),
		Online:    node.Online,
		HasQuorum: node.HasQuorum,
		Emit:      news.Tell,
		Peers:     client,
		Metrics:   meters,
		Log:       d.log,
	})
	if err != nil {
		return bricksPart{}, err
	}
	peerapi.Serve(node.Mesh(), bricks)
	layouts := rebalance.NewLayoutFixer(rebalance.Config{
		Self: node.Self(), Store: node.Store(), Peers: client, Bricks: bricks.Reconciler, Runner: bricks.Runner, Metrics: meters, Log: d.log,
	})
	return bricksPart{
		peers:      client,
		run:        func(ctx context.Context) error { return bricks.Run(ctx, layouts.Run) },
		serveConn:  bricks.Server.ServeConn,
		restart:    bricks.Reconciler.RestartAdopted,
		beforeStop: bricks.Server.KeepPromises,
	}, nil
}
