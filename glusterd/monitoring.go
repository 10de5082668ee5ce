package glusterd

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/peerapi"
	"github.com/bricklayer-storage/bricklayer/plugins/events"
	"github.com/bricklayer-storage/bricklayer/plugins/metrics"
	"github.com/bricklayer-storage/bricklayer/state"
)

// The calls between the peers' events plugins.
const (
	eventNews  mesh.Procedure[events.Query, events.News] = "events"
	tryWebhook mesh.Procedure[state.Webhook, struct{}]   = "try-webhook"
)

func (d *daemon) newEvents(node *membership.Node, meters *controller.Metrics) *events.Plugin {
	p := events.New(events.Config{
		Self: node.Self(), Store: node.Store(), Peers: eventPeers{node}, TTL: d.cfg.EventsTTL, Metrics: meters, Log: d.log,
	})
	eventNews.Serve(node.Mesh(), p.News)
	tryWebhook.Serve(node.Mesh(), func(ctx context.Context, hook state.Webhook) (struct{}, error) {
		return struct{}{}, p.Try(ctx, hook)
	})
	return p
}

func (d *daemon) newMetrics(node *membership.Node, peers peerapi.Client, news *events.Plugin, meters *controller.Metrics) *metrics.Plugin {
	return metrics.New(metrics.Config{
		Self: node.Self(), Status: node.Status, Peers: peers,
		Backup: func() time.Time { return node.Backups().OfPool().Newest },
		Health: health.Of, Fills: lvm.Fills, Others: append(news.Collectors(), meters.Collectors()...), Log: d.log,
	})
}

// eventPeers goes by the probes alone: a peer that is cut off from the store
// still has events to tell.
type eventPeers struct {
	node *membership.Node
}

func (p eventPeers) Leads() bool { return p.node.IsLeader() }

func (p eventPeers) Answers(peer uuid.UUID) (answers, known bool) {
	seen := p.node.Mesh().Status(peer)
	return seen.Reachable, !seen.Heard.IsZero()
}

func (p eventPeers) News(ctx context.Context, peer uuid.UUID, q events.Query) (events.News, error) {
	return eventNews.Call(ctx, p.node.Mesh(), peer, q)
}

func (p eventPeers) Try(ctx context.Context, peer uuid.UUID, hook state.Webhook) error {
	_, err := tryWebhook.Call(ctx, p.node.Mesh(), peer, hook)
	return err
}
