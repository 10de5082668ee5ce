package listen

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
)

// Limits bounds what callers can hold open on the daemon's ports.
type Limits struct {
	// Client counts a connection as proved once it was given a volfile.
	Client accept.Limits
	// Requests bounds the REST requests in progress, whose connections are
	// counted here and not in client.
	Requests int
	// etcd is for each of the two etcd ports.
	peer, etcd accept.Limits
}

// limitsOf returns the limits with each size put through scale.
func limitsOf(scale func(int) int) Limits {
	return Limits{
		Client:   accept.Limits{Strangers: scale(4096), Proved: scale(16384)},
		Requests: scale(1024),
		peer:     accept.Limits{Strangers: scale(512), Proved: scale(4096)},
		etcd:     accept.Limits{Strangers: scale(512), Proved: scale(1024)},
	}
}

// FullLimits are those of a daemon that may open enough files.
func FullLimits() Limits { return limitsOf(func(size int) int { return size }) }

// descriptors is how many callers can use up. A connection that is relayed to
// etcd takes three: its own and both ends of the relay.
func (l Limits) descriptors() uint64 {
	return uint64(l.Client.Strangers + l.Client.Proved + l.Requests +
		l.peer.Strangers + l.peer.Proved + 2*(l.etcd.Strangers+3*l.etcd.Proved))
}

// FilesWanted is the least limit on open files that leaves the limits whole.
func FilesWanted() uint64 { return 2 * FullLimits().descriptors() }

// leastFiles still leaves each limit room for a small pool.
const leastFiles = 1024

// LimitsFor shrinks the limits until callers can take at most half of the open
// files. The rest are for etcd, the bricks and this peer's own calls.
func LimitsFor(files uint64) Limits {
	wanted := FilesWanted()
	return limitsOf(func(size int) int { return int(uint64(size) * min(files, wanted) / wanted) })
}

// OpenFileLimit returns the process's limit, which Go has raised as far as it goes.
func OpenFileLimit() (uint64, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("read the limit on open files: %w", err)
	}
	// Go stops one short of the hard limit.
	if limit.Max < leastFiles {
		return 0, fmt.Errorf("the limit on open files is %d, and at least %d are needed; raise it with ulimit -n or LimitNOFILE",
			limit.Max, leastFiles)
	}
	return limit.Cur, nil
}
