//go:build !crashpoints

package crash

// Point marks a step. It is inlined to nothing.
func Point(string) {}

// Client names whom the calling package works for, to be given to PointFor.
func Client() string { return "" }

// PointFor is Point for a step that is taken on behalf of other goroutines.
func PointFor(string, []string) {}
