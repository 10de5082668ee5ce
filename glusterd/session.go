package glusterd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	glusterheal "github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/version"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/plugins/check"
	"github.com/bricklayer-storage/bricklayer/plugins/cluster"
	"github.com/bricklayer-storage/bricklayer/plugins/credential"
	"github.com/bricklayer-storage/bricklayer/plugins/device"
	"github.com/bricklayer-storage/bricklayer/plugins/heal"
	"github.com/bricklayer-storage/bricklayer/plugins/option"
	"github.com/bricklayer-storage/bricklayer/plugins/peer"
	"github.com/bricklayer-storage/bricklayer/plugins/ui"
	"github.com/bricklayer-storage/bricklayer/plugins/volume"
	"github.com/bricklayer-storage/bricklayer/store"
)

// session runs the daemon as a peer of one generation of one pool. Joining,
// leaving and following a recovery each end it and begin another, so nothing
// carries over from one pool to the next but the bricks, which are adopted.
func (d *daemon) session(ctx context.Context, id *identity.File) error {
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	node, err := membership.New(membership.Config{
		Identity:       id,
		Secret:         d.secret,
		Run:            d.runID,
		Name:           name,
		Version:        version.String(),
		BrickRoot:      d.cfg.brickRoot(),
		Addresses:      d.cfg.advertised(),
		StateDir:       d.cfg.stateDir,
		RunDir:         d.cfg.runDir,
		Timing:         d.cfg.timing,
		Quota:          d.cfg.quota,
		BackupInterval: d.cfg.backupInterval,
		BackupKeep:     d.cfg.backupKeep,
		CertLifetime:   d.cfg.certLifetime,
		External:       d.cfg.external,
		GlusterFS:      d.findGlusterFS(ctx),
		CheckRestart:   d.checkRestart,
		ErrorClasses:   []error{storage.ErrRefused, storage.ErrDeviceMissing, store.ErrNoQuorum, glusterheal.ErrHeld},
		Log:            d.log,
	})
	if err != nil {
		return err
	}
	news := d.newEvents(node)
	bricks, err := brick.New(brick.Config{
		Self:      node.Self(),
		RunDir:    d.cfg.runDir,
		LogDir:    d.cfg.logDir,
		StateDir:  d.cfg.stateDir,
		Socket:    filepath.Join(d.cfg.runDir, localSocketName),
		Presence:  node.Presence,
		Ports:     d.cfg.brickPorts,
		Store:     node.Store(),
		Online:    node.Online,
		HasQuorum: node.HasQuorum,
		Tell:      news.Tell,
		Siblings:  peers{node: node},
		Log:       d.log,
	})
	if err != nil {
		return err
	}
	peers := connectPeers(node, bricks)
	volumes := volume.New(volume.Config{Self: node.Self(), Store: node.Store(), Peers: peers, Log: d.log})
	credentials := credential.New(node.Store(), id.Get().Authority)
	meters := d.newMetrics(node, peers, news)
	routes := slices.Concat(
		credentials.Routes(),
		peer.New(node, peers).Routes(),
		cluster.New(node).Routes(),
		device.New(device.Config{Store: node.Store(), Peers: peers, Disks: peers, Log: d.log}).Routes(),
		option.New(option.Config{Store: node.Store(), Volumes: volumes, Log: d.log}).Routes(),
		check.New(check.Config{Store: node.Store(), Peers: peers, Inspectors: peers, Log: d.log}).Routes(),
		volumes.Routes(),
		news.Routes(),
		meters.Routes(),
		heal.New(heal.Config{Store: node.Store(), Healers: peers, Log: d.log}).Routes(),
		ui.Routes(),
	)
	sockets, err := d.sockets.listeners(d.limits, d.log)
	if err != nil {
		return err
	}

	// Requests end first, then the work that they started, and last the
	// node, on which both depend.
	var nodeGroup errgroup.Group
	nodeCtx, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	nodeGroup.Go(func() error {
		return node.Run(nodeCtx, membership.Listeners{Peer: sockets.peer, EtcdPeer: sockets.etcdPeer, EtcdClient: sockets.etcdClient})
	})

	workCtx, stopWork := context.WithCancel(nodeCtx)
	work, workCtx := errgroup.WithContext(workCtx)
	work.Go(func() error { return bricks.Run(workCtx) })
	spawn := func(loop func(context.Context)) {
		work.Go(func() error {
			loop(workCtx)
			return nil
		})
	}
	port := newClientPort(sockets.client, bricks.ServeConn, d.cfg.restTLS)
	spawn(port.serve)
	spawn(func(ctx context.Context) { accept.All(ctx, sockets.local, bricks.ServeConn) })

	<-node.Introduced()
	spawn(volumes.Run)
	spawn(news.Run)
	spawn(func(ctx context.Context) { volumes.Repair(ctx, node.IsLeader, d.cfg.graces) })
	spawn(cluster.BrickTurns{Node: node, Peers: peers, Restart: bricks.RestartAdopted}.Run)
	router := d.router(workCtx, node, id.Get(), d.guard(credentials.Check), routes)
	server := serveREST(workCtx, port, meters.Instrument(withServiceRoutes(routes), router), d.log)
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
	bricks.KeepPromises()
	server.drain()
	stopWork()
	workErr := work.Wait()
	stopNode()
	return errors.Join(nodeGroup.Wait(), workErr)
}
