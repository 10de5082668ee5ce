package glusterd

import (
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/plugins/cluster"
	"github.com/bricklayer-storage/bricklayer/plugins/job"
	"github.com/bricklayer-storage/bricklayer/plugins/rebalance"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/jobs"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// newJobs names every kind of job. It comes before the node runs, so that no commit escapes it.
func newJobs(node *membership.Node, peers transaction.Peers) *job.Plugin {
	return job.New(node.Store(),
		jobs.Rebuilds{Peers: peers, Leader: node.LeaderName},
		jobs.Drains{Leader: node.LeaderName},
		rebalance.LayoutFixJobs{Online: node.Online},
		cluster.RolloutJobs{Rollouts: node.Rollouts(), Leader: node.LeaderName},
	)
}
