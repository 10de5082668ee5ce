package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/chaos/files"
	"github.com/bricklayer-storage/bricklayer/e2e/host/namespace"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

var (
	seedsFlag     = flag.String("seeds", "1", "the seeds to run, such as 7, 1-10 or 2,5,8")
	forFlag       = flag.Duration("for", 35*time.Second, "how long each run begins new faults")
	peersFlag     = flag.Int("peers", 0, "3 or 5; 0 is 3 for odd seeds and 5 for even ones")
	multiplexFlag = flag.String("multiplex", "", "on or off; empty is the pool's default")
	workloadFlag  = flag.String("workload", "", "creates, mixed or shared; empty runs the first two")
	faultsFlag    = flag.String("faults", "", "all, no-power-cut, or a list such as kill,freeze; empty is the workload's own")
	keepLogsFlag  = flag.Bool("keep-logs", false, "keep the history and logs of runs that pass too")
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != files.AgentName {
		m.Run()
	} else if err := files.AgentMain(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newRig(t *testing.T) *pool.Rig {
	t.Helper()
	if err := namespace.Check(); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), err)
		t.Skip(err)
	}
	t.Parallel()
	rig, err := pool.NewRig(t.Context(), namespace.New)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rig.Close()) })
	return rig
}

func parseSeeds(list string) ([]uint64, error) {
	var seeds []uint64
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(to, 10, 63)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%q is no seed or range of seeds; write them as 7, 1-10 or 2,5,8", part)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds, nil
}

// usualFaults leaves out those under which a workload meets the known faults of
// docs/design/faults.md most often.
func usualFaults(workload string) string {
	if workload == Creates {
		return "no-reset-connections"
	}
	return "no-power-cut,no-reset-connections"
}

func TestSeedsAreGivenAsListsAndRanges(t *testing.T) {
	seeds, err := parseSeeds("7,1-3")
	require.NoError(t, err)
	require.Equal(t, []uint64{7, 1, 2, 3}, seeds)
	for _, bad := range []string{"", "x", "3-1", "1,", "-1"} {
		_, err := parseSeeds(bad)
		require.ErrorContains(t, err, "write them as", bad)
	}
}

func TestNothingIsLostLeakedOrStuckUnderFaults(t *testing.T) {
	seeds, err := parseSeeds(*seedsFlag)
	require.NoError(t, err)
	require.Contains(t, []int{0, 3, 5}, *peersFlag, "a run has 3 or 5 peers")
	require.Contains(t, []string{"", "on", "off"}, *multiplexFlag, "multiplexing is on or off")
	require.GreaterOrEqual(t, *forFlag, onset, "the run is too short for any fault")
	require.Contains(t, []string{"", Creates, Mixed, Shared}, *workloadFlag, "the workload is creates, mixed or shared")
	_, err = parseFaults(cmp.Or(*faultsFlag, "all"))
	require.NoError(t, err)
	rig := newRig(t)
	workloads := []string{Mixed, Creates}
	if *workloadFlag != "" {
		workloads = []string{*workloadFlag}
	}
	var totals Totals
	t.Cleanup(func() { fmt.Printf("\n%s\n", &totals) })
	for _, seed := range seeds {
		cfg := Config{Seed: seed, Peers: *peersFlag, For: *forFlag, KeepLogs: *keepLogsFlag, Multiplex: *multiplexFlag}
		if cfg.Peers == 0 {
			cfg.Peers = 5 - 2*int(seed%2)
		}
		for _, workload := range workloads {
			cfg := cfg
			cfg.Workload, cfg.Faults = workload, cmp.Or(*faultsFlag, usualFaults(workload))
			t.Run(fmt.Sprintf("%s-seed-%d", cfg.Workload, seed), func(t *testing.T) {
				t.Parallel()
				Run(t, rig, cfg, &totals)
			})
		}
	}
}
