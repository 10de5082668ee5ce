package glusterd

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
)

// connectionLimits bounds what callers can hold open on the daemon's ports.
type connectionLimits struct {
	// client counts a connection as proved once it was given a volfile.
	client accept.Limits
	// requests bounds the REST requests in progress, whose connections are
	// counted here and not in client.
	requests int
	// etcd is for each of the two etcd ports.
	peer, etcd accept.Limits
}

// limitsOf returns the limits with each size put through scale.
func limitsOf(scale func(int) int) connectionLimits {
	return connectionLimits{
		client:   accept.Limits{Strangers: scale(4096), Proved: scale(16384)},
		requests: scale(1024),
		peer:     accept.Limits{Strangers: scale(512), Proved: scale(4096)},
		etcd:     accept.Limits{Strangers: scale(512), Proved: scale(1024)},
	}
}

func fullLimits() connectionLimits { return limitsOf(func(size int) int { return size }) }

// descriptors is how many callers can use up. A connection that is relayed to
// etcd takes three: its own and both ends of the relay.
func (l connectionLimits) descriptors() uint64 {
	return uint64(l.client.Strangers + l.client.Proved + l.requests +
		l.peer.Strangers + l.peer.Proved + 2*(l.etcd.Strangers+3*l.etcd.Proved))
}

// filesWanted is the least limit on open files that leaves the limits whole.
func filesWanted() uint64 { return 2 * fullLimits().descriptors() }

// leastFiles still leaves each limit room for a small pool.
const leastFiles = 1024

// limitsFor shrinks the limits until callers can take at most half of the open
// files. The rest are for etcd, the bricks and this peer's own calls.
func limitsFor(files uint64) connectionLimits {
	wanted := filesWanted()
	return limitsOf(func(size int) int { return int(uint64(size) * min(files, wanted) / wanted) })
}

// openFileLimit returns the process's limit, which Go has raised as far as it goes.
func openFileLimit() (uint64, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("read the limit on open files: %w", err)
	}
	// Go stops one short of the hard limit.
	if limit.Max < leastFiles {
		return 0, fmt.Errorf("the limit on open files is %d, and at least %d are needed; raise it with ulimit -n or LimitNOFILE", limit.Max, leastFiles)
	}
	return limit.Cur, nil
}
