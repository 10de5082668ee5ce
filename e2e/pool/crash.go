package pool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
)

// crashableName is the daemon with crash points, in the directory of BinEnv.
const crashableName = "glusterd2-" + crash.Tag

// Daemon returns the path of the daemon under test: as released, or with crash
// points. The second is built when it is first wanted, unless BinEnv has it.
func (r *Rig) Daemon(t T, crashable bool) string {
	t.Helper()
	if !crashable {
		return filepath.Join(r.bin.Dir, "glusterd2")
	}
	target := filepath.Join(r.bin.Dir, crashableName)
	r.crashable.Do(func() {
		// It is shared, so no one scenario's end may cut it short.
		ctx := context.WithoutCancel(t.Context())
		ready := filepath.Join(os.Getenv(BinEnv), crashableName)
		if _, err := os.Stat(ready); err == nil {
			r.crashableErr = runOutside(ctx, "cp", ready, target)
		} else {
			r.crashableErr = runOutside(ctx, "go", "build", "-C", filepath.Dir(r.logDir), "-tags", crash.Tag, "-o", target, "./cmd/glusterd2")
		}
	})
	require.NoError(t, r.crashableErr)
	return target
}

// A Trial is one run of an operation, from a pool that is ready for it.
type Trial struct {
	// What names it in the log.
	What string
	// Victim is the peer whose daemon is to die.
	Victim *Peer
	// Request asks for the operation. It runs on a goroutine of its own.
	Request func(context.Context) error
	// DoneBefore, if set, recognises how a repeat is refused when the first
	// request took effect.
	DoneBefore func(error) bool
	// Alone holds a repeat back until the pool has finished or undone the work.
	Alone bool
	// Finished returns nil once the daemons have no step left to take.
	Finished func(context.Context) error
	// Check requires the outcome that one undisturbed request has.
	Check func()
}

const (
	// maxSteps ends a sweep over a daemon that never stops taking steps.
	maxSteps = 60
	// aims bounds the rounds for a step that was missed. It may not come again.
	aims = 2
)

// CrashAtEachStep kills a daemon at the first durable step of an operation, then
// at the second of a new trial, and so on until a trial ends untouched. After
// each death it restarts the daemon, repeats the request once if that failed,
// and requires the outcome and a clean audit. Several operations take turns, so
// that each can undo the one before.
//
// It returns the steps died at, one a line. The pool's Spec must be Crashable.
func (p *Pool) CrashAtEachStep(operations ...func() Trial) string {
	p.t.Helper()
	died, ended := sweep(func(n int) (trials [][]string) {
		for _, prepare := range operations {
			trial := prepare()
			trials = append(trials, p.try(trial, n))
			Eventually(p.t, trial.What+" has finished", trial.Finished)
			trial.Check()
			p.Audit()
		}
		return trials
	})
	require.True(p.t, ended, "no trial ends untouched; the daemon died at %q", died)
	return strings.Join(died, "\n")
}

// sweep has rounds of trials die at step 1, 2 and so on, until all of a round
// end untouched. round returns the steps that each of its trials passed.
//
// A trial can take one step more than the next, and so shift a step past the
// count. One that the last round passed and no trial died at is aimed at again.
func sweep(round func(n int) [][]string) (died []string, ended bool) {
	run := func(n int) (trials [][]string, touched bool) {
		trials = round(n)
		for _, passed := range trials {
			if len(passed) >= n {
				died, touched = append(died, passed[n-1]), true
			}
		}
		return trials, touched
	}
	for n := 1; n <= maxSteps; n++ {
		trials, touched := run(n)
		if touched {
			continue
		}
		for _, passed := range trials {
			for i, step := range passed {
				for try := 0; try < aims && !slices.Contains(died, step); try++ {
					run(i + 1)
				}
			}
		}
		return died, true
	}
	return died, false
}

// try returns the steps that the victim passed. If there are n, it died at the last.
func (p *Pool) try(trial Trial, n int) (passed []string) {
	p.t.Helper()
	what, victim := trial.What, trial.Victim
	var before []api.Device
	if trial.Alone {
		var err error
		before, err = victim.API.Devices(p.t.Context())
		require.NoError(p.t, err)
	}
	victim.swapCrashPlan(strconv.Itoa(n) + "\n")
	var answer error
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		answer = trial.Request(p.t.Context())
	}()
	Eventually(p.t, what+" finishes or its victim dies", func(ctx context.Context) error {
		if _, running := victim.Host.DaemonPID(); !running {
			return nil
		}
		select {
		case <-answered:
			if answer != nil {
				return nil
			}
			return trial.Finished(ctx)
		default:
			return errors.New("the request has no answer yet")
		}
	})
	passed = strings.Split(strings.TrimSpace(victim.swapCrashPlan("")), "\n")[1:]
	if len(passed) < n {
		<-answered
		require.NoError(p.t, answer, "%s with no crash", what)
		return passed
	}

	p.t.Logf("%s: %s died at step %d: %s", what, victim.Name(), n, passed[n-1])
	victim.awaitExit()
	victim.StartDaemon()
	<-answered
	if answer != nil {
		p.AwaitLiveness()
		if trial.Alone {
			p.awaitEither(trial, before)
		}
		if err := trial.Request(p.t.Context()); err != nil && (trial.DoneBefore == nil || !trial.DoneBefore(err)) {
			require.NoError(p.t, err, "the repeat of %s, after: %v", what, answer)
		}
	}
	return passed
}

// awaitEither requires that a trial's work ends with no request: it is finished,
// or the devices have the claims that they had before.
func (p *Pool) awaitEither(trial Trial, before []api.Device) {
	p.t.Helper()
	Eventually(p.t, trial.What+" is finished or undone with no repeat", func(ctx context.Context) error {
		now, err := trial.Victim.API.Devices(ctx)
		if err != nil || slices.EqualFunc(before, now, func(a, b api.Device) bool {
			return a.UsedSize == b.UsedSize && a.PendingReleaseSize == b.PendingReleaseSize
		}) {
			return err
		}
		return trial.Finished(ctx)
	})
	p.Audit()
}

// swapCrashPlan writes a plan, and returns the one that it replaces.
func (p *Peer) swapCrashPlan(plan string) string {
	p.t.Helper()
	return p.Run("flock", crash.PlanFile, "sh", "-c", `cat "$1" && printf %s "$2" >"$1"`, "sh", crash.PlanFile, plan)
}
