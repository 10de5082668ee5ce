// Package crash marks the steps whose effect outlives the daemon, so that a
// test can kill it at each. A release build has no trace of the marks.
//
// A mark belongs where a whole kind of step passes, such as the store's commit,
// and not in a feature. The tests find the marks by counting them as they are
// passed, so a new step is covered with no change to a test.
package crash

const (
	// Tag is the build tag that brings the marks to life.
	Tag = "crashpoints"

	// PlanFile arms a daemon that was built with Tag. Its first line is a
	// number n. The daemon adds a line for each mark that it passes, and kills
	// itself at the nth. An empty or missing file disarms it. All access is
	// under flock(2).
	PlanFile = "/run/glusterd2-crash-plan"
)
