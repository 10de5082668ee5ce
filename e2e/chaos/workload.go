package chaos

import (
	"context"
	"errors"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// The workloads that a Config can name.
const (
	// Creates has one client make and sync small files.
	Creates = "creates"
	// Mixed has two clients change files in every way, on every redundant shape.
	Mixed = "mixed"
	// Shared is Mixed with clients that take turns on the same files.
	Shared = "shared"
)

// workload is what clients do to the kept volumes during a run.
type workload interface {
	// finish requires that the mounts that lived through the faults work again, and stops.
	finish()
	// checkBricks requires that the bricks of a Healthy volume match.
	checkBricks(ctx context.Context, volume api.Volume) error
	// readBack requires that new mounts show all that was synced.
	readBack(ctx context.Context) error
	addTo(totals *Totals)
}

// creates is the workload Creates.
type creates struct {
	pool    *pool.Pool
	history *history
	writers map[string]*pool.Writer
	synced  map[string]pool.Files
}

func startCreates(t pool.T, p *pool.Pool, own *worker, seed uint64) workload {
	c := &creates{pool: p, history: own.history, writers: map[string]*pool.Writer{}, synced: map[string]pool.Files{}}
	own.kept = []string{"kept-1", "kept-2"}
	own.widened = own.kept
	for i, name := range own.kept {
		// Seeds take turns, in pairs so that each shape meets both pool sizes.
		s := []shape{replicated, arbitrated + shape(seed/2%2)}[i]
		require.NoError(t, own.create(t.Context(), own.doors[i], name, s, []uint64{largeSize, smallSize}[i]))
		require.NoError(t, own.send(t.Context(), own.doors[i], start, name))
		c.writers[name] = p.Client.Mount(p.Peers[i], name).StartWriter(seed)
	}
	return c
}

func (c *creates) finish() {
	for name, writer := range c.writers {
		writer.AwaitProgress()
		c.synced[name], _ = writer.Finish()
	}
}

func (c *creates) addTo(totals *Totals) {
	for _, writer := range c.writers {
		files, failures := writer.Results()
		totals.addFileOperations("create", len(files), len(failures))
	}
}

func (c *creates) checkBricks(ctx context.Context, volume api.Volume) error {
	return checkReplicas(ctx, c.pool, volume)
}

func (c *creates) readBack(ctx context.Context) error {
	var errs []error
	for name, files := range c.synced {
		err := checkFiles(ctx, c.pool, name, files)
		if errs = append(errs, err); err == nil {
			c.history.note("the %d files that were synced to %s read back", len(files), name)
		}
	}
	return errors.Join(errs...)
}
