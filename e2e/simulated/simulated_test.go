// Package simulated measures a pool of many real daemons on one machine, with a
// stand-in for disks and bricks. It has a benchmark and no test.
package simulated

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/testns"
)

var (
	peerCount   = flag.Int("peers", 100, "the number of daemons, at least 3")
	volumeCount = flag.Int("volumes", 10_000, "the number of volumes in the large pool")
	timeLimit   = flag.Duration("limit", 15*time.Minute, "when to give up")
)

const (
	smallPool = 100
	samples   = 60
	// The targets.
	maxRatio = 2.0
	maxPlan  = 5 * time.Millisecond
)

func TestMain(m *testing.M) { testns.Main(m) }

// timings is sorted.
type timings []time.Duration

func (t timings) percentile(p int) time.Duration {
	return t[(len(t)*p+99)/100-1].Round(10 * time.Microsecond)
}

// measure makes requests for replica 3 volumes one at a time, through each peer in turn.
func measure(b *testing.B, peers []peer, prefix string, count int, request func(peer, api.VolumeCreateRequest) (api.Volume, error)) timings {
	took := make(timings, count)
	for i := range took {
		began := time.Now()
		v, err := request(peers[i*len(peers)/count], api.VolumeCreateRequest{Name: fmt.Sprint(prefix, i), Size: 1 << 30, Replica: 3})
		took[i] = time.Since(began)
		require.NoError(b, err)
		require.Equal(b, api.HealthHealthy, v.Health.Status, v.Health.Reasons)
	}
	slices.Sort(took)
	return took
}

func BenchmarkLargePool(b *testing.B) {
	testns.Require(b)
	require.GreaterOrEqual(b, *peerCount, 3, "-peers")
	require.GreaterOrEqual(b, *volumeCount, smallPool+samples, "-volumes")
	ctx, cancel := context.WithTimeout(b.Context(), *timeLimit)
	defer cancel()
	began := time.Now()
	progress := func(what string) { fmt.Printf("%4.0f s: %s\n", time.Since(began).Seconds(), what) }
	create := func(p peer, req api.VolumeCreateRequest) (api.Volume, error) { return p.api.CreateVolume(ctx, req) }
	plan := func(p peer, req api.VolumeCreateRequest) (api.Volume, error) {
		planned, err := p.api.DryRunVolume(ctx, req)
		return planned.Volume, err
	}

	peers := startPool(ctx, b, *peerCount)
	progress("the peers have joined")
	records := openStore(b, peers[0])
	measure(b, peers, "first-", 10, create)
	fill(ctx, b, records, peers, smallPool)
	small := measure(b, peers, "small-", samples, create)
	progress(fmt.Sprint("a create in the small pool takes ", small.percentile(50)))
	fill(ctx, b, records, peers, *volumeCount)
	progress("filled the pool")
	large := measure(b, peers, "large-", samples, create)
	progress(fmt.Sprint("a create in the large pool takes ", large.percentile(50)))
	plans := measure(b, peers, "plan-", samples, plan)

	ratio := float64(large.percentile(95)) / float64(small.percentile(95))
	verdict := map[bool]string{true: "met", false: "missed"}
	volumes := humanize.Comma(int64(*volumeCount))
	fmt.Printf("\n| Work | Figures | Target | Result |\n|---|---|---|---|\n"+
		"| %d peers and %s volumes (simulated: real daemons and etcd, a stand-in for disks and bricks) "+
		"| create p95 %s at %d volumes and %s at %s, %.2fx (medians %s and %s); a whole dry run, plan included, %s "+
		"| p95 within %.0fx; a plan under %s | %s; %s |\n\n",
		len(peers), volumes, small.percentile(95), smallPool, large.percentile(95), volumes, ratio, small.percentile(50), large.percentile(50),
		plans.percentile(50), maxRatio, maxPlan, verdict[ratio <= maxRatio], verdict[plans.percentile(50) < maxPlan])
}
