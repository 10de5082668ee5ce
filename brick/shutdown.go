package brick

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/brick/device"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
)

// unmounters is how many bricks are flushed or unmounted at once.
const unmounters = 16

// Shutdown stops a peer's bricks and self-heal daemon, puts their data on disk, and
// unmounts the storage below root. It goes on past a failure, and needs no store: of cfg
// it uses Self, RunDir and LogDir. No daemon may be running.
func Shutdown(ctx context.Context, cfg Config, root string) (stopped, unmounted int, _ error) {
	runner, err := process.NewRunner(process.Config{PeerID: cfg.Self, RunDir: cfg.RunDir, LogDir: cfg.LogDir})
	if err != nil {
		return 0, 0, err
	}
	bootErr := status.EndBoot(cfg.RunDir)
	stopping, cancel := context.WithTimeout(ctx, processTimeout)
	defer cancel()
	bricks, stopErr := runner.StopAll(stopping)
	mounts, listErr := device.MountsBelow(root)

	var (
		mu   sync.Mutex
		errs = []error{bootErr, stopErr, listErr}
		work errgroup.Group
	)
	note := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		errs = append(errs, err)
	}
	// An unmount flushes too, but does not tell of a failure.
	flush := func(dir string) {
		if err := ondisk.Flush(dir); err != nil {
			note(fmt.Errorf("put %s on disk: %w", dir, err))
		}
	}
	work.SetLimit(unmounters)
	for _, path := range bricks {
		work.Go(func() error { flush(path); return nil })
	}
	_ = work.Wait() // The errors are in errs.
	for name := range mounts {
		work.Go(func() error {
			dir := filepath.Join(root, name)
			flush(dir)
			note(storage.Unmount(ctx, dir))
			return nil
		})
	}
	_ = work.Wait()
	if err := errors.Join(errs...); err != nil {
		return 0, 0, err
	}
	return len(bricks), len(mounts), nil
}
