package state

// A format names what a pool may store. docs/design/formats.md says what each
// one adds, and how a pool comes to the next.
const (
	// FirstFormat is that of the first release, whose daemons publish none.
	FirstFormat = 1
	// Format is the highest that this version keeps. It is what a reader
	// compares with; a writer goes by the pool's own format, which may be lower.
	Format = 2
)

// GraphFormat is the pool's format from which clients' graphs may have other translators,
// or other names for them, than the first release gives. Until then a mount would switch
// graphs each time that it turns from a daemon of one release to one of the other.
const GraphFormat = 2

// MergeFormat is the pool's format from which every daemon tells what its replicas have noted.
const MergeFormat = 2
