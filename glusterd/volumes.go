package glusterd

import (
	"slices"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/peerapi"
	"github.com/bricklayer-storage/bricklayer/plugins/check"
	"github.com/bricklayer-storage/bricklayer/plugins/device"
	"github.com/bricklayer-storage/bricklayer/plugins/option"
	"github.com/bricklayer-storage/bricklayer/plugins/volume"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/pending"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
)

// volumesPart wires the routes and loops of devices, volumes and their options.
func (d *daemon) volumesPart(node *membership.Node, peers peerapi.Client, meters *controller.Metrics) part {
	finder := candidate.NewFinder(node.Store(), peers)
	repairs := repair.New(repair.Config{
		Store: node.Store(), Peers: peers, Finder: finder, IsLeader: node.IsLeader, Graces: d.cfg.Graces, Metrics: meters, Log: d.log,
	})
	finalizer := pending.New(pending.Config{Self: node.Self(), Store: node.Store(), Peers: peers, Metrics: meters, Log: d.log})
	volumes := volume.New(volume.Config{
		Self: node.Self(), Store: node.Store(), Peers: peers, Finder: finder, Repairs: repairs, Finalizer: finalizer, Log: d.log,
	})
	return part{
		routes: slices.Concat(
			device.New(device.Config{Store: node.Store(), Peers: peers, Disks: peers, Log: d.log}).Routes(),
			option.New(option.Config{Store: node.Store(), Volumes: volumes, Log: d.log}).Routes(),
			check.New(check.Config{Store: node.Store(), Peers: peers, Inspectors: peers, Log: d.log}).Routes(),
			volumes.Routes(),
		),
		loops: []loop{finalizer.Run, repairs.Run},
	}
}
