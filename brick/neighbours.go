package brick

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// neighbours is what the reconciler and its steps need of the other parts.
type neighbours struct {
	runner   *process.Runner
	mux      *process.Mux
	peers    daemonRuns
	devices  devices
	server   volfileServer
	selfHeal selfHealDaemon
	heals    healTrigger
	scrubber scrubber
	space    spaceKeeper
	renames  renameWatch
	// onEvent is Config.Emit.
	onEvent func(event string, b state.Brick, cause error)
}

type daemonRuns interface {
	RunOf(peer uuid.UUID) uuid.UUID
}

type devices interface {
	ProvisionerOf(r status.Record) (storage.Provisioner, error)
	LockLabels(ctx context.Context) (unlock func(), _ error)
	Scan(ctx context.Context, id uuid.UUID) error
	ScanAll()
}

type volfileServer interface {
	Changed(volfiles map[volfile.ID]bool, everyClient bool)
	AwaitVolfiles(ctx context.Context, bricks []uuid.UUID)
	Attached(p *process.Brick, v state.Volume, b state.Brick, serializer bool)
	Stopped(brick uuid.UUID)
	QuorumGained()
	QuorumLost()
}

type selfHealDaemon interface {
	Review()
	ReviewVolume(name string)
	Restart(ctx context.Context) error
}

type healTrigger interface {
	WakeIdle(id uuid.UUID)
}

type scrubber interface {
	BeforeStart(ctx context.Context, b state.Brick) error
	BrickStarted(b state.Brick)
	BrickAdopted(id uuid.UUID)
	BrickStopped(id uuid.UUID)
	PeersReturned(snap *store.Snapshot, peers map[uuid.UUID]bool)
}

type spaceKeeper interface {
	Watch(ctx context.Context, p *process.Brick, diskFailed func(error))
}

type renameWatch interface {
	Review(ids ...uuid.UUID)
	PeersReturned(snap *store.Snapshot, peers map[uuid.UUID]bool)
}
