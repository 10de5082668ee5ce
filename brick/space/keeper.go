// Package space keeps room on each running brick for heals and removals: it holds a
// ballast, grows a brick whose size was a guess, and has removed files' shards freed.
package space

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
)

// Heals has the self-heal daemon work off a brick's backlog.
type Heals interface {
	HealNow(id uuid.UUID)
}

// Scrubber deals with what a lack of room does to a disperse brick's files.
type Scrubber interface {
	// CheckShortages is for those that an earlier watch has noted, and RanShort for a new one.
	CheckShortages(id uuid.UUID)
	RanShort(id uuid.UUID)
	// LacksHealRoom says whether the brick lacks room for one write of a heal.
	LacksHealRoom(id uuid.UUID, lacks bool)
}

// Config is what a Keeper needs.
type Config struct {
	Local     status.Local
	Runner    *process.Runner
	Shortages ShortageNotes
	Heals     Heals
	Scrubber  Scrubber
}

// Keeper keeps room on this peer's running bricks.
type Keeper struct {
	cfg    Config
	shards *shardRemover
	// indexGaps is set for a brick while its heal index may lack files, even if it could not note that.
	indexGaps *status.Notes[bool]
}

// New returns a Keeper that has yet to Run.
func New(cfg Config) *Keeper {
	return &Keeper{cfg: cfg, shards: newShardRemover(cfg.Local, cfg.Runner), indexGaps: status.NewNotes[bool](cfg.Local.Table)}
}

// Run has the shards of removed files removed, until ctx ends.
func (k *Keeper) Run(ctx context.Context) { k.shards.bricks.Run(ctx) }

// IndexGap reports whether a brick's heal index may lack files for want of room.
func (k *Keeper) IndexGap(id uuid.UUID) bool { return k.indexGaps.Get(id) }

// Watch keeps room on a brick until its process or ctx ends, or until it has called
// diskFailed.
func (k *Keeper) Watch(ctx context.Context, p *process.Brick, diskFailed func(error)) {
	w := &roomWatch{
		local: k.cfg.Local, heals: k.cfg.Heals, scrubber: k.cfg.Scrubber, notes: k.cfg.Shortages,
		shards: k.shards.bricks, indexGaps: k.indexGaps, diskFailed: diskFailed, process: p,
	}
	w.run(ctx)
}
