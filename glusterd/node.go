package glusterd

import (
	"context"
	"os"
	"slices"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/internal/version"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/peerapi"
	"github.com/bricklayer-storage/bricklayer/plugins/cluster"
	"github.com/bricklayer-storage/bricklayer/plugins/peer"
	"github.com/bricklayer-storage/bricklayer/store"
)

func (d *daemon) newNode(ctx context.Context, id *identity.File, meters *controller.Metrics) (*membership.Node, error) {
	name, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	return membership.New(membership.Config{
		Identity:       id,
		Secret:         d.secret,
		Run:            d.runID,
		Name:           name,
		Version:        version.String(),
		BrickRoot:      d.cfg.BrickRoot(),
		Addresses:      d.cfg.Advertised(),
		StateDir:       d.cfg.StateDir,
		RunDir:         d.cfg.RunDir,
		Timing:         d.cfg.Timing,
		Quota:          d.cfg.Quota,
		BackupInterval: d.cfg.BackupInterval,
		BackupKeep:     d.cfg.BackupKeep,
		CertLifetime:   d.cfg.CertLifetime,
		External:       d.cfg.External,
		GlusterFS:      d.findGlusterFS(ctx),
		CheckRestart:   d.checkRestart,
		ErrorClasses:   []error{storage.ErrRefused, storage.ErrDeviceMissing, store.ErrNoQuorum, ecdir.ErrHeld},
		Metrics:        meters,
		Log:            d.log,
	})
}

// clusterPart wires the routes and loops of peers, voters and rollouts.
func clusterPart(node *membership.Node, peers peerapi.Client, restart restartBricks, meters *controller.Metrics) part {
	restarter := cluster.NewBrickRestarter(cluster.BrickRestarterConfig{
		Self: node.Self(), Run: node.RunID(), Store: node.Store(), Peers: peers, Restart: restart, Metrics: meters,
	})
	return part{
		routes: slices.Concat(peer.New(node, peers).Routes(), cluster.New(node).Routes()),
		loops:  []loop{restarter.Run},
	}
}
