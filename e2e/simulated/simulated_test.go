// Package simulated measures a pool of many real daemons on one machine, with a
// stand-in for disks and bricks. It has a benchmark and no test.
package simulated

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

var (
	peerCount   = flag.Int("peers", 100, "the number of daemons, at least 3")
	volumeCount = flag.Int("volumes", 10_000, "the number of volumes in the large pool")
	timeLimit   = flag.Duration("limit", 20*time.Minute, "when to give up")
	spareMemory = flag.Uint64("spare", 4096, "the MiB of available memory at which to give up")
)

const (
	smallPool = 100
	// warmUps are the last creates of a fill, which pay for what it left to do.
	warmUps = 10
	creates = 60
	// dryRuns are many, so that they outlast what the creates leave the peers to do.
	dryRuns = 600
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

func (t timings) String() string {
	return fmt.Sprintf("median %s, p95 %s", t.percentile(50), t.percentile(95))
}

// measure makes requests for replica 3 volumes one at a time, spread evenly over the peers.
func measure(
	b *testing.B, peers []*peer, kind string, count int, report *progress, request func(*peer, api.VolumeCreateRequest) (api.Volume, error),
) timings {
	report.begin(fmt.Sprintf("timing the %s requests", kind), count)
	took := make(timings, count)
	for i := range took {
		began := time.Now()
		v, err := request(peers[i*len(peers)/count], api.VolumeCreateRequest{Name: fmt.Sprint(kind, "-", i), Size: 1 << 30, Replica: 3})
		took[i] = time.Since(began)
		require.NoError(b, err)
		require.Equal(b, api.HealthHealthy, v.Health.Status, v.Health.Reasons)
		report.advance(1)
	}
	slices.Sort(took)
	report.say(fmt.Sprintf("the %s requests took: %s", kind, took))
	return took
}

func BenchmarkLargePool(b *testing.B) {
	testns.Require(b)
	require.GreaterOrEqual(b, *peerCount, voters, "-peers")
	require.GreaterOrEqual(b, *volumeCount, smallPool+creates+warmUps, "-volumes")
	report := newProgress(b)
	ctx := guard(b, *timeLimit, *spareMemory<<20, report)
	create := func(p *peer, req api.VolumeCreateRequest) (api.Volume, error) { return p.api.CreateVolume(ctx, req) }
	plan := func(p *peer, req api.VolumeCreateRequest) (api.Volume, error) {
		planned, err := p.api.DryRunVolume(ctx, req)
		return planned.Volume, err
	}

	peers := startPool(ctx, b, *peerCount, report)
	awaitWhole(ctx, b, peers, report)
	s := openStore(b, peers[0])
	measure(b, peers, "model", 1, report, create)
	records := fill(ctx, b, s, smallPool-warmUps, report)
	report.begin("waiting for the bricks", len(peers))
	require.NoError(b, eachPeer(peers, 1, report, func(p *peer) error { return p.awaitBricks(ctx, records) }))
	measure(b, peers, "small-warm-up", warmUps, report, create)
	small := measure(b, peers, "small-pool", creates, report, create)

	// The fill makes four events a volume, all within seconds. Daemons that stayed
	// up would pass those around for longer than all the rest takes.
	stop(peers[voters:])
	restart(ctx, b, peers, fill(ctx, b, s, *volumeCount-warmUps, report), report)
	awaitWhole(ctx, b, peers, report)
	measure(b, peers, "large-warm-up", warmUps, report, create)
	large := measure(b, peers, "large-pool", creates, report, create)
	plans := measure(b, peers, "dry-run", dryRuns, report, plan)

	ratio := float64(large.percentile(95)) / float64(small.percentile(95))
	verdict := map[bool]string{true: "met", false: "missed"}
	volumes := humanize.Comma(int64(*volumeCount))
	fmt.Printf("\n| Work | Figures | Target | Result |\n|---|---|---|---|\n"+
		"| %d peers and %s volumes (simulated: real daemons and etcd, a stand-in for disks and bricks; "+
		"the untimed volumes are written straight to the store, and the daemons then restarted) "+
		"| create p95 %s at %d volumes and %s at %s, %.2fx (medians %s and %s); a whole dry run, plan included, %s "+
		"| p95 within %.0fx; a plan under %s | %s; %s |\n\n",
		len(peers), volumes, small.percentile(95), smallPool, large.percentile(95), volumes, ratio, small.percentile(50), large.percentile(50),
		plans.percentile(50), maxRatio, maxPlan, verdict[ratio <= maxRatio], verdict[plans.percentile(50) < maxPlan])
}
