package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

// The ports of a daemon's etcd member.
const (
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
)

// VoterNames lists the voters in a status, in alphabetical order.
func VoterNames(status api.ClusterStatus) []string {
	var names []string
	for _, member := range status.Members {
		if member.Role != api.RoleLearner {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Seated divides the live peers into the voters and the rest.
func (p *Pool) Seated() (voters, others []*Peer) {
	p.t.Helper()
	status, err := p.Live()[0].API.ClusterStatus(p.t.Context())
	require.NoError(p.t, err)
	for _, peer := range p.Live() {
		if slices.Contains(VoterNames(status), peer.Name()) {
			voters = append(voters, peer)
		} else {
			others = append(others, peer)
		}
	}
	return voters, others
}

// AwaitStatusThat waits until the peer's cluster status, stale or not, is as ok
// wants it.
func (p *Peer) AwaitStatusThat(what string, ok func(api.ClusterStatus) bool) api.ClusterStatus {
	p.t.Helper()
	var status api.ClusterStatus
	Eventually(p.t, p.Name()+" reports that "+what, func(ctx context.Context) (err error) {
		if _, running := p.Host.DaemonPID(); !running {
			return hopeless{fmt.Errorf("the daemon of %s has exited by itself", p.Name())}
		}
		if status, err = p.API.ClusterStatus(ctx); err == nil && !ok(status) {
			return fmt.Errorf("its status is %+v", status)
		}
		return err
	})
	return status
}

// AwaitRollout waits until the peer reports a rollout in a state, with each of
// the words in its message.
func (p *Peer) AwaitRollout(state api.RolloutState, words ...string) api.Rollout {
	p.t.Helper()
	var rollout api.Rollout
	Eventually(p.t, fmt.Sprintf("the rollout is %s with %q", state, words), func(ctx context.Context) error {
		return p.ask(ctx, func(ctx context.Context) (err error) {
			rollout, err = p.API.Rollout(ctx)
			absent := func(word string) bool { return !strings.Contains(rollout.Message, word) }
			if err == nil && (rollout.State != state || slices.ContainsFunc(words, absent)) {
				return fmt.Errorf("it is %+v", rollout)
			}
			return err
		})
	})
	return rollout
}
