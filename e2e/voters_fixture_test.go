package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// quickLease is the lease that quickRepair sets.
const quickLease = 3 * time.Second

// quickRepair has a silent voter replaced after a quarter of a minute.
func quickRepair() []string {
	return []string{"--lease-ttl", quickLease.String(), "--unknown-grace", "5s", "--not-ready-grace", "8s"}
}

func allBut(peers []*pool.Peer, left ...*pool.Peer) []*pool.Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(p *pool.Peer) bool { return slices.Contains(left, p) })
}

func namesOf(peers ...*pool.Peer) []string {
	var names []string
	for _, p := range peers {
		names = append(names, p.Name())
	}
	slices.Sort(names)
	return names
}

func seatOf(status api.ClusterStatus, peer *pool.Peer) api.Member {
	for _, m := range status.Members {
		if m.PeerID == peer.ID {
			return m
		}
	}
	return api.Member{}
}

// verdicts gives each condition as "Status/Reason".
func verdicts(status api.ClusterStatus) map[api.ConditionType]string {
	all := map[api.ConditionType]string{}
	for _, c := range status.Conditions {
		all[c.Type] = string(c.Status) + "/" + c.Reason
	}
	return all
}

// awaitSeat waits until each of via reports a member with a status and reason.
func awaitSeat(peer *pool.Peer, status api.MemberStatus, reason string, via ...*pool.Peer) (last api.ClusterStatus) {
	for _, observer := range via {
		last = observer.AwaitStatusThat(fmt.Sprintf("%s is %s/%s", peer.Name(), status, reason), func(s api.ClusterStatus) bool {
			return seatOf(s, peer).Status == status && seatOf(s, peer).Reason == reason
		})
	}
	return last
}

// awaitConditions waits until each of via reports Ready and AllMembersReady so.
func awaitConditions(ready, allReady string, via ...*pool.Peer) {
	for _, observer := range via {
		observer.AwaitStatusThat("the conditions are "+ready+" and "+allReady, func(s api.ClusterStatus) bool {
			return verdicts(s)[api.ConditionReady] == ready && verdicts(s)[api.ConditionAllMembersReady] == allReady
		})
	}
}

// memberSteps lists the changes that any leader made to the store's members,
// oldest first, such as "add learner d".
func memberSteps(p *pool.Pool) []string { return stepsSince(p, time.Time{}) }

// stepsSince lists the memberSteps that began at a moment or later. One whose
// effect showed before that moment is left out, however late it was logged.
func stepsSince(p *pool.Pool, since time.Time) []string {
	var lines, steps []string
	for _, peer := range p.Peers {
		lines = slices.AppendSeq(lines, strings.Lines(peer.Console()))
	}
	// Lines begin with their time, and the hosts share a clock.
	slices.Sort(lines)
	pattern := regexp.MustCompile(`time="(\S+)".*changed the store's members.* peer=(\S*) step="?([a-z ]+?)"? why=`)
	for _, line := range lines {
		m := pattern.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		if began, err := time.Parse(time.RFC3339, m[1]); err != nil || !began.Before(since.Truncate(time.Millisecond)) {
			steps = append(steps, strings.TrimSpace(m[3]+" "+strings.Trim(m[2], `"`)))
		}
	}
	return steps
}

// awaitSteps waits until the steps after the first skip are exactly want. A
// step is logged a moment after status shows it.
func awaitSteps(t *testing.T, p *pool.Pool, skip int, want ...string) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("%d steps are logged", len(want)), func(context.Context) error {
		if steps := memberSteps(p)[skip:]; len(steps) < len(want) {
			return fmt.Errorf("the steps are %q", steps)
		}
		return nil
	})
	require.Equal(t, want, memberSteps(p)[skip:])
}

// holdsFor requires that check passes again and again for a whole period. It is
// for showing that something does not happen when its time has come.
func holdsFor(period time.Duration, check func()) {
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for end := time.Now().Add(period); time.Now().Before(end); <-tick.C {
		check()
	}
}

// voterCertificate returns the certificate and key that a voter's member uses.
func voterCertificate(t *testing.T, voter *pool.Peer) tls.Certificate {
	t.Helper()
	pem := []byte(voter.Run("cat", pool.RunDir+"/etcd/peer.pem") + "\n")
	cert, err := tls.X509KeyPair(pem, pem)
	require.NoError(t, err)
	return cert
}

// etcdOf returns a client of one voter's etcd port.
func etcdOf(t *testing.T, p *pool.Pool, voter *pool.Peer, cert tls.Certificate) *clientv3.Client {
	t.Helper()
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := p.Dial(ctx, voter.Node, pool.EtcdClientPort)
		if err != nil {
			return nil, err
		}
		return tls.Client(conn, &tls.Config{Certificates: []tls.Certificate{cert}, InsecureSkipVerify: true}), nil
	}
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints:   []string{"http://" + voter.Address(pool.EtcdClientPort)},
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial), grpc.WithNoProxy()},
		Logger:      zap.NewNop(),
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = etcd.Close() })
	return etcd
}

// storedKeys lists the keys in the store that contain a text.
func storedKeys(t *testing.T, etcd *clientv3.Client, text string) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	all, err := etcd.Get(ctx, "/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	require.NoError(t, err)
	var keys []string
	for _, kv := range all.Kvs {
		if strings.Contains(string(kv.Key), text) {
			keys = append(keys, string(kv.Key))
		}
	}
	return keys
}

// startTagging adds one metadata key after another to the peers, through each
// in turn. The function that it returns stops that, and requires that every
// live peer shows each key whose request succeeded.
func startTagging(t *testing.T, p *pool.Pool, peers []*pool.Peer) (finish func()) {
	running, stop := context.WithCancel(t.Context())
	acked := map[string]*pool.Peer{}
	var wg sync.WaitGroup
	t.Cleanup(func() { stop(); wg.Wait() })
	wg.Go(func() {
		for n := 0; running.Err() == nil; n++ {
			peer, key := peers[n%len(peers)], fmt.Sprint(n)
			if _, err := peer.API.EditPeer(running, peer.ID, api.PeerEditRequest{Metadata: map[string]string{key: "x"}}); err == nil {
				acked[key] = peer
			}
			select {
			case <-running.Done():
			case <-time.After(150 * time.Millisecond):
			}
		}
	})
	return func() {
		t.Helper()
		stop()
		wg.Wait()
		require.Greater(t, len(acked), 10)
		for _, via := range p.Live() {
			for _, peer := range peers {
				shown, err := via.API.Peer(t.Context(), peer.ID)
				require.NoError(t, err)
				for key, owner := range acked {
					if owner == peer {
						require.Contains(t, shown.Metadata, key, "a change of %s, as %s shows it", peer.Name(), via.Name())
					}
				}
			}
		}
	}
}
