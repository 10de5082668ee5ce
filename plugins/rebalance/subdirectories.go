package rebalance

import (
	"context"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// arrivalTimeout allows a mount two tries at a brick, which are 3 s apart.
	arrivalTimeout = 7 * time.Second
	arrivalPoll    = 250 * time.Millisecond
)

// awaitSubdirectoryMounts waits until the clients of the volume's first
// subvolume have reached its last. A mount of a subdirectory can only once that
// is made there. If names moved there before, it would fail to make them.
func awaitSubdirectoryMounts(ctx context.Context, peers transaction.Peers, v state.Volume) {
	ctx, cancel := context.WithTimeout(ctx, arrivalTimeout)
	defer cancel()
	// A mount that takes longer is not waited for.
	_ = retry.Backoff{First: arrivalPoll, Max: arrivalPoll}.Until(ctx, func() (bool, error) {
		old, added := clientsOf(ctx, peers, v, v.Subvols[0]), clientsOf(ctx, peers, v, v.Subvols[len(v.Subvols)-1])
		return !awaitsClients(old, added), nil
	})
}

// awaitsClients reports whether a client of an old brick has yet to reach a new one.
func awaitsClients(old, added [][]string) bool {
	return slices.ContainsFunc(slices.Concat(old...), func(client string) bool {
		return slices.ContainsFunc(added, func(arrived []string) bool { return !slices.Contains(arrived, client) })
	})
}

// clientsOf lists the client processes of each of a subvolume's bricks that says.
func clientsOf(ctx context.Context, peers transaction.Peers, v state.Volume, subvol state.Subvol) (clients [][]string) {
	q := wire.Query{VolumeID: v.ID, Probe: wire.Probe{Subvol: subvol.Name, Processes: true}}
	answers := transaction.Gather(ctx, peers, transaction.Owners(state.Volume{Subvols: []state.Subvol{subvol}}), q)
	for _, slot := range subvol.Slots {
		// One that runs has the layout fix's own mount at least.
		if report, _ := answers.Brick(slot.BrickRef); len(report.Findings.Processes) > 0 {
			clients = append(clients, report.Findings.Processes)
		}
	}
	return clients
}
