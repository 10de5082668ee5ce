package guest

import (
	"context"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

const insideVariable = "BRICKLAYER_IN_GUEST"

// Inside reports whether this process is a test that Enter moved into a guest.
func Inside() bool { return os.Getenv(insideVariable) != "" }

// Enter moves a top-level test into a guest. There it returns true. On the
// host it boots the guest, in parallel with other tests, runs the test in it,
// takes over the outcome and returns false:
//
//	if !guest.Enter(t, cfg) {
//		return
//	}
//
// A host that cannot run a guest skips the test, or fails it if CI is true.
func Enter(t *testing.T, cfg Config) bool {
	t.Helper()
	if Inside() {
		return true
	}
	if err := Check(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	if deadline, ok := t.Deadline(); ok {
		// Stop early enough to show what the guest wrote.
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-10*time.Second))
		defer cancel()
	}
	pattern := "^" + regexp.QuoteMeta(t.Name()) + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	cfg.Env = append([]string{insideVariable + "=1", "CI=" + os.Getenv("CI")}, cfg.Env...)

	out, err := Run(ctx, cfg, HostPath(self), "-test.v", "-test.run="+pattern)
	t.Logf("in the guest:\n%s", out)
	switch {
	case err != nil:
		t.Fatal(err)
	case strings.Contains(string(out), "--- SKIP: "+t.Name()+" "):
		t.Skip("skipped in the guest")
	case !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Fatal("the test did not run in the guest")
	}
	return false
}
