package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const (
	smallQuota = 2 * pool.MiB
	// visibleRunDir lets a scenario reach the socket of a peer's etcd.
	visibleRunDir = host.DiskDir + "/run"
	alarmLifted   = "lifted the alarm"
)

func smallStore(peers int) pool.Spec {
	return pool.Spec{Peers: peers, Flags: []string{"--rundir=" + visibleRunDir, "--store-quota=" + strconv.Itoa(smallQuota)}}
}

// fillStore writes straight to a peer's etcd until that raises its alarm. It
// stands in for thousands of volumes, or with one key, for their history.
func fillStore(t *testing.T, peer *pool.Peer, key func() string) {
	t.Helper()
	// The socket's own path may be too long to connect to.
	dir, err := os.Open(peer.Outside(visibleRunDir + "/etcd"))
	require.NoError(t, err)
	defer dir.Close()
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: []string{fmt.Sprintf("unix:///proc/self/fd/%d/client.sock", dir.Fd())}, Logger: zap.NewNop(),
	})
	require.NoError(t, err)
	defer etcd.Close()
	// An election fails a put, and etcd's own client does not send it again.
	pool.Eventually(t, "etcd raises its alarm", func(ctx context.Context) (err error) {
		for puts := 0; err == nil; puts++ {
			require.Less(t, puts, 1000, "etcd never raised its alarm")
			_, err = etcd.Put(ctx, "ballast/"+key(), strings.Repeat("x", 100<<10))
		}
		if errors.Is(err, rpctypes.ErrNoSpace) {
			return nil
		}
		return err
	})
}

// timesLogged counts a text in the logs of all peers, since any of them may lead.
func timesLogged(p *pool.Pool, text string) (count int) {
	for _, peer := range p.Peers {
		count += strings.Count(peer.Console(), text)
	}
	return count
}

// fillStoreForGood fills the store again whenever its leader has made room.
func fillStoreForGood(t *testing.T, p *pool.Pool) {
	t.Helper()
	const givenUp = "its records alone fill the quota"
	require.Zero(t, timesLogged(p, givenUp), "a leader gave up while there was room to be made")
	pool.Eventually(t, "records alone fill the store", func(context.Context) error {
		if timesLogged(p, givenUp) > 0 {
			return nil
		}
		fillStore(t, p.Peers[0], uuid.NewString)
		return errors.New("the leader has not given up")
	})
}

func TestASmallStoreOutlastsItsHistoryAndGetsOutOfAFullQuota(t *testing.T) {
	p := newPool(t, smallStore(3))
	a := p.Peers[0]

	// Three times the quota, and no change may fail.
	const changes = 700
	padding := strings.Repeat("x", 3000)
	var writers errgroup.Group
	for _, peer := range p.Peers {
		writers.Go(func() error {
			for i := range changes {
				if err := putNote(t.Context(), peer, strconv.Itoa(i+1)+padding); err != nil {
					return fmt.Errorf("change %d through %s: %w", i+1, peer.Name(), err)
				}
			}
			return nil
		})
	}
	require.NoError(t, writers.Wait())
	for _, peer := range p.Peers {
		awaitNote(t, a, peer, strconv.Itoa(changes)+padding)
	}

	lifted := timesLogged(p, alarmLifted)
	fillStore(t, a, func() string { return "one" })
	pool.Eventually(t, "the leader lifts the alarm", func(context.Context) error {
		if timesLogged(p, alarmLifted) == lifted {
			return errors.New("no peer has logged that")
		}
		return nil
	})
	require.NoError(t, putNote(t.Context(), a, "after the alarm"))

	fillStoreForGood(t, p)
	refusal := putNote(t.Context(), a, "refused")
	require.Equal(t, http.StatusServiceUnavailable, client.StatusOf(refusal), refusal)
	require.ErrorContains(t, refusal, "--store-quota")
	followPlaybook(t, a, "Backups")
	for _, peer := range p.Peers {
		awaitNote(t, peer, p.Peers[1], strconv.Itoa(changes)+padding)
	}

	for _, peer := range p.Peers {
		peer.Flags = peer.Flags[:1]
		followPlaybook(t, peer, "A full store")
		p.AwaitVoters(3)
	}
	// The leader first defragments each member.
	pool.Eventually(t, "the store takes changes again", func(ctx context.Context) error { return putNote(ctx, a, "with room") })
	p.AwaitLiveness()
}

func TestAStoreThatWasFullCanBeRecovered(t *testing.T) {
	p := newPool(t, smallStore(1))
	a := p.Peers[0]
	require.NoError(t, putNote(t.Context(), a, "kept"))
	fillStoreForGood(t, p)
	followPlaybook(t, a, "Backups")

	a.Flags = a.Flags[:1]
	followPlaybook(t, a, "Recover from a backup")
	awaitNote(t, a, a, "kept")
	require.NoError(t, putNote(t.Context(), a, "with room"))
}
