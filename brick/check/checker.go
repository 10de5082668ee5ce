// Package check compares this peer's disks, mounts and processes with the records.
package check

import (
	"context"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Bricks is the work on this peer's bricks.
type Bricks interface {
	// CatchUp queues the work that the records so far call for.
	CatchUp()
	// Busy lists the bricks on which work is queued or under way.
	Busy() []uuid.UUID
	// LockBrick waits until nothing else works on a brick's storage.
	LockBrick(ctx context.Context, id uuid.UUID) (unlock func(), err error)
}

// Devices is this peer's devices.
type Devices interface {
	Provisioner(dev state.Device) (storage.Provisioner, error)
	// Strays finds the storage on a device that has no record.
	Strays(ctx context.Context, dev state.Device) ([]storage.Item, error)
}

// SelfHeal is this peer's self-heal daemon.
type SelfHeal interface {
	Fault() error
}

// Checker looks at one peer.
type Checker struct {
	local    status.Local
	runner   *process.Runner
	bricks   Bricks
	devices  Devices
	selfHeal SelfHeal
	// searching is held by the one search of all the disks.
	searching *semaphore.Weighted
}

// New returns a Checker.
func New(local status.Local, runner *process.Runner, bricks Bricks, devices Devices, selfHeal SelfHeal) *Checker {
	return &Checker{local: local, runner: runner, bricks: bricks, devices: devices, selfHeal: selfHeal, searching: semaphore.NewWeighted(1)}
}

// searchDisks runs one search at a time, and gives up on it when ctx ends. So a
// disk that hangs holds one goroutine, and no request.
func searchDisks[T any](ctx context.Context, searching *semaphore.Weighted, search func() (T, error)) (T, error) {
	var zero T
	if err := searching.Acquire(ctx, 1); err != nil {
		return zero, err
	}
	var found T
	done := make(chan error, 1)
	go func() {
		defer searching.Release(1)
		var err error
		found, err = search()
		done <- err
	}()
	select {
	case err := <-done:
		return found, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}
