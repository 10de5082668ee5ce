package report

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/clients"
	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Bricks is the work on this peer's bricks.
type Bricks interface {
	// CatchUp has the table's index cover every snapshot that was current before the call.
	CatchUp()
	// Converge works on the bricks that a query is about, and waits for that.
	Converge(ctx context.Context, q wire.Query) error
}

// Directories is those that users name for bricks.
type Directories interface {
	FormerBricks(ctx context.Context, paths []string) map[string]wire.OldBrick
	Refusals(successors []state.Brick) map[uuid.UUID]string
}

// Devices is this peer's devices.
type Devices interface {
	NoteFailed(ctx context.Context, report *wire.Report, fresh bool)
}

// Heals follows the heals of each brick's backlog.
type Heals interface {
	Unhealable(id uuid.UUID) wire.Unhealable
	Stalled(id uuid.UUID) time.Duration
	WakeIdle(id uuid.UUID)
}

// Scrubber compares the bricks of a subvolume, and walks through them for a rebuild.
type Scrubber interface {
	Behind(id uuid.UUID, now time.Time) bool
	Uncompared(id uuid.UUID) string
	Recheck(brick, request uuid.UUID) (done bool, _ error)
	Relist(brick, request uuid.UUID) (done bool, _ error)
}

// Space knows which bricks have run out of room for their heal indices.
type Space interface {
	IndexGap(id uuid.UUID) bool
}

// Renames knows which bricks have found a directory with several names.
type Renames interface {
	Unmended(id uuid.UUID) bool
}

// Ports is the port map.
type Ports interface {
	PromisePorts(ctx context.Context, report wire.Report) error
}

// Reporter gathers reports. It has no state of its own, and needs all its fields.
type Reporter struct {
	Local       status.Local
	Boot        uuid.UUID
	Runner      *process.Runner
	Disks       *disk.Reader
	Locks       *clients.Locks
	Bricks      Bricks
	Directories Directories
	Devices     Devices
	Heals       Heals
	Scrubber    Scrubber
	Space       Space
	Renames     Renames
	Ports       Ports
}
