package brick

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// namesRetry is the pause before a brick that was not ready is asked again.
const namesRetry = 3 * time.Second

// compareNames has a replica blame each of the others, once for each boot of
// its peer, for the files that it lacks. GlusterFS does not sync a create, so a
// power cut can take a file from one brick with no mark on the rest. For a
// disperse brick, see checkEntries.
func (h *healer) compareNames(ctx context.Context, id uuid.UUID) (retry time.Duration) {
	b, v, subvol, ok := h.local.Find(id)
	if !ok || !status.Serves(v) || !subvol.Redundant() {
		return 0
	}
	wanted := func() bool { return ctx.Err() == nil && h.local.Table.Get(id).Online() }
	if !wanted() {
		return namesRetry
	}
	if subvol.Kind == state.Disperse {
		return h.checkEntries(ctx, b, subvol)
	}
	log := h.local.Log.WithFields(logrus.Fields{"volume": b.VolumeName, "brick": id})
	// A peer that is away is compared on its return, and a new brick by its rebuild.
	for _, other := range subvol.At(state.StageHealed) {
		if other.ID == id || other.PeerID == h.local.Self || h.local.Away(other) {
			continue
		}
		found, err := h.compareWith(ctx, b, other, wanted)
		if found > 0 {
			log.WithFields(logrus.Fields{"files": found, "slot": other.Name}).Warn("another brick lacks files with no mark, as after a power cut; they are healed")
			h.healNow(id)
		}
		switch {
		case err == nil:
		case errors.Is(err, errNotYet) || !wanted():
			retry = namesRetry
		default:
			log.WithError(err).Warnf("cannot compare the brick's files with those of %s; trying again in %s", other.Name, walkRetry)
			return walkRetry
		}
	}
	return retry
}

// compareAnew has a brick's names compared, with no pause for earlier failures.
func (h *healer) compareAnew(id uuid.UUID) {
	h.mu.Lock()
	if c, failed := h.compared[id]; failed {
		c.failures, c.retry = 0, time.Time{}
		h.compared[id] = c
	}
	h.mu.Unlock()
	h.names.Wake(id, controller.Background)
}

var errNotYet = errors.New("the other brick cannot be compared yet")

func (h *healer) compareWith(ctx context.Context, b state.Brick, other state.Slot, wanted func() bool) (found int, _ error) {
	asking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	report, err := h.peers.Ask(asking, other.PeerID, wire.Query{VolumeID: b.VolumeID})
	if err != nil {
		return 0, errNotYet
	}
	// A note that is lost costs only another comparison.
	note, boot := ondisk.ComparedPath(b.Path, other.Name), report.Boot.String()
	if last, _ := os.ReadFile(note); string(last) == boot {
		return 0, nil
	}
	// While it has a backlog this brick may be the one behind, with files that were deleted.
	if theirs := report.Bricks[other.ID]; !theirs.Online || theirs.HealBacklog > 0 {
		return 0, errNotYet
	}
	lacks := func(ids []uuid.UUID) ([]uuid.UUID, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return heal.Missing(ctx, h.peers, other, ids)
	}
	if found, err = heal.BlameMissing(b.Path, other.Name, wanted, lacks); err != nil {
		return found, err
	}
	return found, os.WriteFile(note, []byte(boot), 0o600)
}
