package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestFreeSpaceReturnsToTheByteAfterCreatesAndDeletesThatKillsCutShort(t *testing.T) {
	// The rounds of a batch run side by side, so that one kill strikes them all.
	const batches, rounds = 20, 10
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize})
	before := devices(t, p.Peers[0])
	random := rand.New(rand.NewPCG(1, 1))
	var cut atomic.Int32

	// each sends one request a round. If strike is set, a daemon dies once a
	// random number of them, never all, have been answered.
	each := func(strike bool, request func(ctx context.Context, via *client.Client, name string) error) {
		answered := make(chan error, rounds)
		for round := range rounds {
			via := p.Peers[random.IntN(3)].API
			go func() { answered <- request(t.Context(), via, fmt.Sprint("v", round)) }()
		}
		victim, after := p.Peers[random.IntN(3)], 1+random.IntN(rounds/2)
		for n := range rounds {
			if strike && n == after {
				victim.KillDaemon()
				victim.StartDaemon()
			}
			if errors.Is(<-answered, client.ErrOutcomeUnknown) {
				cut.Add(1)
			}
		}
		// A caller repeats its request until it is done.
		for round := range rounds {
			pool.Eventually(t, "the repeat succeeds", func(ctx context.Context) error {
				return request(ctx, p.Peers[round%3].API, fmt.Sprint("v", round))
			})
		}
	}
	for batch := range batches {
		size := 20*pool.MiB + random.Uint64N(20*pool.MiB)
		each(batch%2 == 0, func(ctx context.Context, via *client.Client, name string) error {
			_, err := via.CreateVolume(ctx, api.VolumeCreateRequest{Name: name, Size: size, Replica: 3})
			if err != nil && err.Error() == "volume already exists" {
				return nil
			}
			return err
		})
		each(batch%2 == 1, func(ctx context.Context, via *client.Client, name string) error {
			if err := via.DeleteVolume(ctx, name); client.StatusOf(err) != http.StatusNotFound {
				return err
			}
			return nil
		})
	}
	t.Logf("the kills cut off %d answers", cut.Load())
	require.Positive(t, cut.Load())

	p.AwaitLiveness()
	p.Audit()
	for _, peer := range p.Peers {
		requireEmpty(t, peer)
		require.Equal(t, before, devices(t, peer))
		require.Empty(t, peer.Images())
	}
}

func TestPollingHoldsUpNoChangeAndNoChangeHoldsUpAPoll(t *testing.T) {
	const (
		interval = 100 * time.Millisecond
		// readLimit is what the pool promises of a read.
		readLimit = 2 * time.Second
	)
	p := newPoolAlone(t, pool.Spec{Peers: 3, DeviceSize: deviceSize})

	polling, stop := context.WithCancel(t.Context())
	var pollers errgroup.Group
	var started atomic.Int32
	for _, peer := range p.Peers {
		pollers.Go(func() error {
			for tick := time.Tick(interval); polling.Err() == nil; <-tick {
				ctx, cancel := context.WithTimeout(t.Context(), readLimit)
				stale := false
				_, err := peer.API.VolumeStatus(client.OnStale(ctx, func() { stale = true }), "data")
				cancel()
				switch {
				case stale:
					return fmt.Errorf("the answer of %s is stale", peer.Name())
				case err == nil:
					started.Add(1)
				case err.Error() != "volume not found" && err.Error() != "volume not started":
					return err
				}
			}
			return nil
		})
	}
	defer func() {
		stop()
		assert.NoError(t, pollers.Wait())
	}()
	for i := range 3 {
		p.Peers[i].Create(pool.Replica3("data"))
		for j := range 2 {
			seen := started.Load()
			p.Peers[(i+j+1)%3].Start("data")
			pool.Eventually(t, "a poll sees the volume started", func(context.Context) error {
				if started.Load() == seen {
					return errors.New("none has")
				}
				return nil
			})
			p.Peers[(i+j+2)%3].Stop("data")
		}
		p.Peers[i].Delete("data")
	}
}

func TestADaemonThatDiesAmidAChangeLeavesNoLock(t *testing.T) {
	// A follower that hangs keeps the start on a under way until a dies. The
	// long lease keeps a from giving that follower up first.
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, Flags: []string{"--lease-ttl=30s"}})
	first := slices.Index(p.Peers, p.Leader())
	a, b, c := p.Peers[first], p.Peers[(first+1)%3], p.Peers[(first+2)%3]
	a.Create(pool.Replica3("data"))
	const starting = "starting the volume"
	starts := strings.Count(a.Console(), starting)
	c.Freeze()
	answer := make(chan error, 1)
	go func() {
		_, err := a.API.StartVolume(t.Context(), "data", false)
		answer <- err
	}()
	pool.Eventually(t, "the start is recorded", func(context.Context) error {
		if strings.Count(a.Console(), starting) == starts {
			return errors.New("a has not logged it")
		}
		return nil
	})
	a.KillDaemon()
	require.ErrorIs(t, <-answer, client.ErrOutcomeUnknown)
	c.Thaw()
	p.AwaitLiveness()
	b.Stop("data")
	c.Start("data")
	b.Stop("data")
	c.Delete("data")
	a.StartDaemon()
	p.AwaitLiveness()
}
