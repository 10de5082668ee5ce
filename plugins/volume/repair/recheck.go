package repair

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// A heal of replicas spreads from the root: it blames the new brick for each
// file, and makes the name there. It syncs neither. So a power cut can leave a
// file on the new brick empty or half copied, or take its name, with no mark on
// any brick. After a reboot an empty backlog therefore proves nothing, and every
// file is blamed and healed once more.

// flushAndVerify reports whether the heal of a view's replicas, which has left no
// backlog, is complete and on disk. If it may not be, it sees to a second one.
func (r *Repairer) flushAndVerify(ctx context.Context, s subvolView) (bool, error) {
	sv := s.subvol()
	ask := func(probe wire.Probe) error {
		probe.Subvol = sv.Name
		s = r.look(ctx, s, wire.Query{Probe: probe})
		if why := s.unheard(nil); why != "" {
			return unconfirmed(sv, why)
		}
		return nil
	}
	if err := ask(wire.Probe{Flush: true}); err != nil {
		return false, err
	}
	if !s.rebooted() {
		return true, nil
	}
	boots, order := s.boots(), s.recheckID()
	if err := ask(wire.Probe{Recheck: order}); err != nil || !s.rechecked() {
		return false, err
	}
	r.cfg.Log.WithField("volume", s.v.Name).WithField("slots", namesOf(sv.At(state.Filling))).
		Info("a peer rebooted during the rebuild, so every file was marked for a second heal")
	return false, r.step(ctx, s, func(_ *store.Change, sv *state.Subvol) { sv.Rebuild.Boots = boots })
}

func unconfirmed(sv state.Subvol, why string) error {
	return blocked(api.ReasonRepairHeld, "the new brick of %s is healed once every brick has confirmed that, and %s", sv.Name, why)
}

// boots has, by brick, the present boot of each peer that answered.
func (s subvolView) boots() map[uuid.UUID]uuid.UUID {
	boots := map[uuid.UUID]uuid.UUID{}
	for _, slot := range s.subvol().At(state.StageHealed, state.Waiting, state.Filling) {
		if answer, asked := s.answers[slot.PeerID]; asked && answer.Err == nil {
			boots[slot.ID] = answer.Boot
		}
	}
	return boots
}

// firstBoots is boots for a rebuild that lets bricks in. A reboot that it has
// not yet made up for is not forgotten.
func (s subvolView) firstBoots() map[uuid.UUID]uuid.UUID {
	boots := s.boots()
	maps.Copy(boots, s.subvol().Rebuild.Boots)
	return boots
}

// rebooted holds too if a brick has left since the heal began: its peer may have
// rebooted first.
func (s subvolView) rebooted() bool { return !maps.Equal(s.boots(), s.subvol().Rebuild.Boots) }

// recheckID is the same on every daemon, until there is another reboot or brick.
func (s subvolView) recheckID() uuid.UUID {
	order, boots := s.subvol().Rebuild.ID, s.boots()
	for _, slot := range s.subvol().Joined() {
		boot := boots[slot.ID]
		order = uuid.NewSHA1(order, boot[:])
	}
	return order
}

func (s subvolView) rechecked() bool {
	return !slices.ContainsFunc(s.subvol().Recheckers(), func(slot state.Slot) bool {
		report, _ := s.answers.Brick(slot.BrickRef)
		return !report.Findings.Rechecked
	})
}
