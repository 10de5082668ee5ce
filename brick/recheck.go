package brick

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
)

// bootOf returns an id that outlasts the daemon and not its host. A host that
// shares its kernel, as a container does, shows a new life by an empty runDir.
func bootOf(runDir string) (uuid.UUID, error) {
	kernel, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return uuid.Nil, err
	}
	// A link is made whole or not at all.
	note := filepath.Join(runDir, "boot")
	if err := os.Symlink(uuid.NewString(), note); err != nil && !errors.Is(err, fs.ErrExist) {
		return uuid.Nil, err
	}
	life, err := os.Readlink(note)
	return uuid.NewSHA1(uuid.Nil, append(kernel, life...)), err
}

// recheck is the course of one order to blame all of a brick's files.
type recheck struct {
	order uuid.UUID
	done  bool
	// err is why the last attempt failed, and stands until retry. Each attempt
	// has all that it reaches healed again.
	err   error
	retry time.Time
}

// recheck has a brick blame the filling slots for all its files, once for each
// order, and reports whether it has. That can take far longer than a request.
func (h *healer) recheck(brick, order uuid.UUID) (done bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.rechecked[brick]; r.order == order && (r.err == nil || time.Now().Before(r.retry)) {
		return r.done, r.err
	}
	h.rechecked[brick] = recheck{order: order}
	h.rechecks.wake(brick, background)
	return false, nil
}

func (h *healer) blameAll(ctx context.Context, id uuid.UUID) time.Duration {
	h.mu.Lock()
	r := h.rechecked[id]
	h.mu.Unlock()
	place := func() (state.Brick, state.Subvol) {
		snap := h.cfg.Store.Snapshot()
		b, _ := snap.Brick(state.BrickRef{ID: id, PeerID: h.cfg.Self})
		_, subvol, _ := placeOf(snap, b)
		return b, subvol
	}
	b, subvol := place()
	var slots []string
	for _, slot := range subvol.At(state.Filling) {
		slots = append(slots, slot.Name)
	}
	err := heal.BlameAll(ctx, b.Path, slots, func() bool {
		_, now := place()
		return ctx.Err() == nil && h.table.get(id).online() && len(slots) > 0 && now.Rebuild.ID == subvol.Rebuild.ID
	})
	if r.done = err == nil; err != nil {
		r.err = fmt.Errorf("mark its files for a second heal: %w", err)
		if !errors.Is(err, heal.ErrUnwanted) {
			r.retry = time.Now().Add(walkRetry)
		}
	}
	h.mu.Lock()
	if h.rechecked[id].order == r.order {
		h.rechecked[id] = r
	}
	h.mu.Unlock()
	h.hurry(id)
	return 0
}
