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

// AwaitLogged waits until the peer's daemons have printed a text after the
// first skip bytes of Console.
func (p *Peer) AwaitLogged(skip int, text string) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%s logs %q", p.Name(), text), func(context.Context) error {
		if log := p.Console()[skip:]; !strings.Contains(log, text) {
			return fmt.Errorf("its log ends with %q", log[max(0, len(log)-500):])
		}
		return nil
	})
}

// ShutPort drops the host's traffic to a TCP port, its own or another host's,
// until the returned function is called or the power is cut.
func (n *Node) ShutPort(port uint16) (reopen func()) {
	n.t.Helper()
	table := fmt.Sprintf("inet shut%d", port)
	n.Run("nft", "add table "+table)
	for _, hook := range []string{"input", "output"} {
		n.Run("nft", fmt.Sprintf("add chain %[1]s %[2]s { type filter hook %[2]s priority 0; }; add rule %[1]s %[2]s tcp dport %[3]d drop", table, hook, port))
	}
	return func() {
		n.t.Helper()
		n.Run("nft", "delete table "+table)
	}
}
