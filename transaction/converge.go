package transaction

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// stragglerGrace is how long a change that has its quorum waits for the
	// remaining peers. They carry on alone after that.
	stragglerGrace = 8 * time.Second
	// removalWait bounds the wait for storage to be destroyed. Its claims
	// are back already, and its removal records outlast the wait.
	removalWait = 3 * time.Second
)

// Converge has a volume's owners bring its bricks to the state recorded at
// revision, and returns their answers. Once those are enough, it does not wait
// long for the rest. ctx must bound the wait until then.
func Converge(ctx context.Context, peers Peers, v state.Volume, revision int64, enough func(Answers) bool) Answers {
	return gather(ctx, peers, Owners(v), convergence(v, revision), stragglerGrace, enough)
}

// AwaitRemovals waits briefly for the owners of a volume, which was dropped by
// revision, to destroy its bricks. What they fail to do shows on their devices.
func AwaitRemovals(ctx context.Context, peers Peers, v state.Volume, revision int64) {
	ctx, cancel := context.WithTimeout(ctx, removalWait)
	defer cancel()
	Gather(ctx, peers, Owners(v), convergence(v, revision))
}

func convergence(v state.Volume, revision int64) wire.Query {
	return wire.Query{Revision: revision, VolumeID: v.ID, Converge: true}
}
