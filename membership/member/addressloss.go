package member

import (
	"context"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/advertise"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
)

// etcd has no working timeout on the connections that it makes. Those from an address
// that the machine has lost swallow its messages for many minutes, and only a new start
// of the member closes them.

// addressLossWindow is how long after the loss of an address a member's trouble is put down to it.
const addressLossWindow = time.Minute

// awaitAddressLoss returns nil once a member has lost touch with the others soon after the
// machine lost an address.
func (m *Member) awaitAddressLoss(ctx context.Context, server *embedded.Server) error {
	had := address.Here()
	var lost, listed time.Time
	for wake.After(ctx, wake.UntilBeat(time.Second)) {
		inTouch := server.Status().Leader != 0 && !m.cfg.Store.CutOff()
		// Listing the addresses is costly on a machine with many interfaces.
		if inTouch && time.Since(listed) < advertise.PollInterval {
			continue
		}
		listed = time.Now()
		has := address.Here()
		if slices.ContainsFunc(had.Hosts(), func(host string) bool { return !has.Has(host) }) {
			lost = time.Now()
		}
		had = has
		if !inTouch && time.Since(lost) < addressLossWindow && len(server.Members()) > 1 {
			return nil
		}
	}
	return ctx.Err()
}
