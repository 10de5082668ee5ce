package shd

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
)

const (
	// cleanupThread is the name of the thread that takes a dropped graph apart.
	cleanupThread = "glfs_graph_clea"
	// dropTimeout is many times the 2 s that a disperse graph takes.
	dropTimeout = 30 * time.Second
)

// drops holds, by thread, since when each unfinished drop of a graph has waited.
//
// A graph that is dropped in the middle of a heal can hang for good. It keeps
// its connections and the locks of that heal, which then block every other
// healer and client of those files. Only the end of the process frees them.
type drops map[string]time.Time

// seen returns the drops that the threads are at, and whether one is overdue.
// Drops run one at a time, so the wait of all begins anew whenever one has ended.
func (d drops) seen(threads []string, now time.Time) (_ drops, overdue bool) {
	going, moved := drops{}, false
	for thread := range d {
		moved = moved || !slices.Contains(threads, thread)
	}
	for _, thread := range threads {
		since, known := d[thread]
		if !known || moved {
			since = now
		}
		going[thread], overdue = since, overdue || now.Sub(since) >= dropTimeout
	}
	return going, overdue
}

// pendingIn reports whether a daemon is still at one of the drops.
func (d drops) pendingIn(daemon interface{ Err() error }) bool {
	return len(d) > 0 && daemon.Err() == nil
}

// cleanupThreads leaves out the oldest. That is the one of the idle graph that
// primed the daemon, which never ends and holds nothing.
func cleanupThreads(daemon *process.Process) []string {
	if daemon == nil {
		return nil
	}
	all, _ := procfs.AllThreads(daemon.PID()) // one that has ended has none
	started := map[string]uint64{}
	for _, thread := range all {
		// A thread may end at any time.
		if stat, err := thread.Stat(); err == nil && stat.Comm == cleanupThread {
			started[strconv.Itoa(thread.PID)] = stat.Starttime
		}
	}
	threads := slices.SortedFunc(maps.Keys(started), func(a, b string) int { return cmp.Compare(started[a], started[b]) })
	return threads[min(1, len(threads)):]
}

// Dropping reports whether the last Sync or Amend left the daemon with a graph
// that it has yet to let go of. Call one again while it does: they replace a
// daemon that takes too long.
func (k *Keeper) Dropping() bool {
	k.busy.Lock()
	defer k.busy.Unlock()
	return k.drops.pendingIn(k.daemon)
}
