//go:build !crashpoints

package crash

// Point marks a step. It is inlined to nothing.
func Point(string) {}
