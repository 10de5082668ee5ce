package volume

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// layoutWait is how long an expansion waits for its layout fix, which then goes
	// on alone.
	layoutWait = 5 * time.Second
	// spreadWait is how much longer it waits for the directories to be made. With a
	// peer off, each of the fix's two mounts takes 5 s to come up. An earlier answer
	// would have the caller's next mount come up together with the second, and two
	// mounts that make one directory at once can change its group and mode.
	spreadWait = 10 * time.Second
)

// fixing reports whether a peer is at work on v's layout fix, or will retry it.
func fixing(v state.Volume) bool { return v.LayoutFix != nil && v.State == state.Started }

// spreading reports whether the fix is on its way to make the directories on the
// added subvolumes, and has met no obstacle.
func spreading(v state.Volume) bool {
	return fixing(v) && v.LayoutFix.Walk < state.WalkFix && v.LayoutFix.Error == ""
}

// awaitLayout gives a volume's layout fix time. The health tells of one that outlasts it.
func awaitLayout(ctx context.Context, records *store.Store, volume string, forAll, forSpread time.Duration) {
	ctx, release := rest.UntilStopping(ctx)
	defer release()
	while := func(busy func(state.Volume) bool, limit time.Duration) {
		limited, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		_, _ = records.Wait(limited, func(now *store.Snapshot) bool {
			v, _ := now.Volume(volume)
			return !busy(v)
		})
	}
	while(fixing, forAll)
	while(spreading, forSpread)
}
