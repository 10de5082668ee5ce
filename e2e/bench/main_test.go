package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/e2e/host/namespace"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

var (
	rowsFlag    = flag.String("rows", "", "the rows to measure, with commas between; all if empty")
	percentFlag = flag.Int("percent", 100, "cuts every count to this share of the full one")
)

type row struct {
	name    string
	measure func(*run)
}

func rows() []row {
	return []row{
		{"first-write", firstWrite}, {"peer-off", peerOff}, {"burst", burst}, {"return", peerReturns},
		{"memory", memory}, {"io", throughMounts}, {"dead-peer", deadPeer}, {"thousand", thousand},
	}
}

// BenchmarkTargets measures each row and prints the report. A missed target is
// a finding; only a row that cannot be measured fails. Run it with -benchtime 1x.
func BenchmarkTargets(b *testing.B) {
	chosen, err := choose(*rowsFlag)
	require.NoError(b, err)
	require.True(b, *percentFlag >= 1 && *percentFlag <= 100, "the percentage must be from 1 to 100")
	require.NoError(b, namespace.Check())
	// Every contender inherits all the open files that may be had, as from a service manager.
	var files syscall.Rlimit
	require.NoError(b, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	require.NoError(b, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: files.Max, Max: files.Max}))

	ctx, stop := signal.NotifyContext(b.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go watchResources(ctx, abort)
	rig, err := pool.NewRig(ctx, namespace.New)
	require.NoError(b, err)
	defer func() { assert.NoError(b, rig.Close()) }()

	var report Report
	began := time.Now()
	for _, row := range chosen {
		if ctx.Err() != nil {
			break
		}
		b.Run(row.name, func(b *testing.B) {
			(&run{B: b, ctx: ctx, rig: rig, report: &report}).apart(row.measure)
		})
	}
	var system unix.Utsname
	require.NoError(b, unix.Uname(&system))
	report.Notef("%d processors, Linux %s; counts at %d%%; the run took %s.",
		runtime.NumCPU(), unix.ByteSliceToString(system.Release[:]), *percentFlag, time.Since(began).Round(time.Second))
	fmt.Printf("\n%s\n", report.Markdown())
	require.NoError(b, context.Cause(ctx), "the run was stopped")
}

func choose(list string) ([]row, error) {
	all := rows()
	if list == "" {
		return all, nil
	}
	var chosen []row
	var names []string
	for _, row := range all {
		names = append(names, row.name)
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// run is the measuring of one row, or of a part of it. It is a pool.T.
type run struct {
	*testing.B
	ctx      context.Context
	rig      *pool.Rig
	report   *Report
	cleanups []func()
}

// Context ends at an interrupt, and when memory or disk runs low.
func (r *run) Context() context.Context { return r.ctx }

func (r *run) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

// apart runs f, and removes the hosts that it made before it returns.
func (r *run) apart(f func(*run)) {
	part := &run{B: r.B, ctx: r.ctx, rig: r.rig, report: r.report}
	defer func() {
		// Deferred, each runs even if a later one ends the goroutine.
		for _, cleanup := range part.cleanups {
			defer cleanup()
		}
	}()
	f(part)
}

// count scales a full count down, but not below least.
func count(full, least int) int { return max(full**percentFlag/100, least) }

// timed returns how long work took, which must succeed.
func (r *run) timed(work func() error) time.Duration {
	r.Helper()
	began := time.Now()
	err := work()
	took := time.Since(began)
	require.NoError(r, err)
	return took
}

func (r *run) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
		r.Fatal(context.Cause(r.ctx))
	}
}

// inTurns gives each of n contenders a turn in every round, starting with
// another each time. Round 0 comes on top, to warm up: leave out its times.
func (r *run) inTurns(rounds, n int, turn func(round, contender int)) {
	for round := range rounds + 1 {
		for i := range n {
			r.settle()
			turn(round, (round+i)%n)
		}
	}
}

// settle keeps what one turn left to the background out of the next one's time.
func (r *run) settle() {
	const glance, glances = 50 * time.Millisecond, 10
	for range glances {
		before, err := idleTime()
		require.NoError(r, err)
		r.pause(glance)
		after, err := idleTime()
		require.NoError(r, err)
		if after-before >= glance*time.Duration(runtime.NumCPU())*9/10 {
			return
		}
	}
}

func volumeName(i int) string { return fmt.Sprintf("v%d", i) }
