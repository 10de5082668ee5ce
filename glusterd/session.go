package glusterd

import (
	"context"
	"errors"
	"slices"

	"github.com/bricklayer-storage/bricklayer/glusterd/listen"
	"github.com/bricklayer-storage/bricklayer/glusterd/restapi"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/plugins/credential"
	"github.com/bricklayer-storage/bricklayer/plugins/heal"
	"github.com/bricklayer-storage/bricklayer/plugins/ui"
)

// loop is work that lasts until its context ends.
type loop = func(context.Context)

// part is a feature's share of a session.
type part struct {
	routes []rest.Route
	// loops start once the node is introduced.
	loops []loop
}

// session runs the daemon as a peer of one generation of one pool. Joining,
// leaving and following a recovery each end it and begin another, so nothing
// carries over from one pool to the next but the bricks, which are adopted.
func (d *daemon) session(ctx context.Context, id *identity.File) error {
	meters := controller.NewMetrics()
	node, err := d.newNode(ctx, id, meters)
	if err != nil {
		return err
	}
	news := d.newEvents(node, meters)
	bricks, err := d.newBricks(node, news, meters)
	if err != nil {
		return err
	}
	cluster := clusterPart(node, bricks.peers, bricks.restart, meters)
	volumes := d.volumesPart(node, bricks.peers, meters)
	credentials := credential.New(node.Store(), id.Get().Authority)
	metrics := d.newMetrics(node, bricks.peers, news, meters)
	routes := slices.Concat(
		credentials.Routes(),
		cluster.routes,
		volumes.routes,
		newJobs(node, bricks.peers).Routes(),
		news.Routes(),
		metrics.Routes(),
		heal.New(heal.Config{Store: node.Store(), Healers: bricks.peers, Log: d.log}).Routes(),
		ui.Routes(),
	)
	sockets, err := d.sockets.Listeners(d.limits, d.log)
	if err != nil {
		return err
	}

	// Requests end first, then the work that they started, and last the
	// node, on which both depend.
	var nodeGroup errgroup.Group
	nodeCtx, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	nodeGroup.Go(func() error {
		return node.Run(nodeCtx, membership.Listeners{Peer: sockets.Peer, EtcdPeer: sockets.EtcdPeer, EtcdClient: sockets.EtcdClient})
	})

	workCtx, stopWork := context.WithCancel(nodeCtx)
	work, workCtx := errgroup.WithContext(workCtx)
	work.Go(func() error { return bricks.run(workCtx) })
	spawn := func(run loop) {
		work.Go(func() error {
			run(workCtx)
			return nil
		})
	}
	port := listen.NewClientPort(sockets.Client, bricks.serveConn, d.cfg.RESTTLS)
	spawn(port.Serve)
	spawn(func(ctx context.Context) { accept.All(ctx, sockets.Local, bricks.serveConn) })

	<-node.Introduced()
	for _, run := range slices.Concat(cluster.loops, volumes.loops, []loop{news.Run}) {
		spawn(run)
	}
	var secret []byte
	if d.cfg.RESTAuth {
		secret = d.secret
	}
	router := restapi.Router{
		PeerID: id.Get().PeerID, PoolID: id.Get().PoolID, BeginChange: node.Guest().BeginChange, Log: d.log,
		Guard: restapi.NewGuard(secret, credentials.Check, d.limits.Requests),
	}.Handler(workCtx, routes)
	server := restapi.Serve(workCtx, port, metrics.Instrument(restapi.WithServiceRoutes(routes), router), d.log)
	here := node.Presence()
	d.log.WithField("pool", id.Get().PoolID).WithField("client-address", here.ClientAddress).
		WithField("peer-address", here.PeerAddress).Info("glusterd2 is serving")
	d.serving.set(node)
	tellSystemd(systemd.SdNotifyReady)

	select {
	case <-ctx.Done():
	case <-node.Ended():
	case <-workCtx.Done():
	}
	bricks.beforeStop()
	server.Stop()
	stopWork()
	workErr := work.Wait()
	stopNode()
	return errors.Join(nodeGroup.Wait(), workErr)
}
