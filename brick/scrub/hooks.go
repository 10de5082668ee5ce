package scrub

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The Scrubber is the heal trigger's mender.

// CompareNames has the names on a disperse brick's subvolume compared, unless that is under way.
func (s *Scrubber) CompareNames(id uuid.UUID) { s.Names.due.WakeIdle(id) }

// RepairPartialWrites makes healable what it can of a disperse brick's files, and returns what no heal can mend.
func (s *Scrubber) RepairPartialWrites(ctx context.Context, id uuid.UUID, files []uuid.UUID, stalled bool) (wire.Unhealable, error) {
	return s.writes.repair(ctx, id, files, stalled)
}

// Stalled is for a backlog that heals leave no smaller.
func (s *Scrubber) Stalled(ctx context.Context, id uuid.UUID) {
	s.Replicas.parkStaleNames(ctx, id, false)
}

// StillParked is for a replica whose parked directories no heal takes back.
func (s *Scrubber) StillParked(ctx context.Context, id uuid.UUID) { s.Replicas.dropDuplicates(ctx, id) }

// BeforeFullHeal clears away what may have stalled a backlog.
func (s *Scrubber) BeforeFullHeal(ctx context.Context, id uuid.UUID, backlog disk.Backlog) {
	s.Replicas.guardStalled(ctx, id)
	s.writes.clearHalfMade(ctx, id, backlog)
}

// BeforeHeal keeps a heal from removing a file that a disperse brick has under an old name.
func (s *Scrubber) BeforeHeal(ctx context.Context, id uuid.UUID) { s.Renames.follow(ctx, id) }

// The Scrubber also hears of the bricks that run out of room.

// CheckShortages has the files looked at that changed in a brick's noted shortages.
func (s *Scrubber) CheckShortages(id uuid.UUID) { s.full.bricks.Wake(id, controller.Background) }

// RanShort is for a disperse brick that has just had a shortage noted.
func (s *Scrubber) RanShort(id uuid.UUID) {
	s.full.suspected.Update(id, func(s *suspects) { s.due = true })
	s.full.bricks.WakeIdle(id)
}

// LacksHealRoom has a disperse brick's index watched while the brick lacks room for one write of a heal.
func (s *Scrubber) LacksHealRoom(id uuid.UUID, lacks bool) {
	if lacks == (s.full.holds.Get(id) != nil) {
		return
	}
	var holds holdEnds
	if lacks {
		holds = holdEnds{}
	}
	s.full.holds.Set(id, holds)
	s.indices.review(id)
}
