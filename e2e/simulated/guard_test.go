package simulated

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	spareDisk     = 2 << 30
	guardInterval = 100 * time.Millisecond
)

// guard returns a context that ends, and fails the benchmark with the reason,
// when the time is up or the machine runs short. Its end kills the daemons.
func guard(b *testing.B, limit time.Duration, spareMemory uint64, report *progress) context.Context {
	ctx, abort := context.WithCancel(b.Context())
	deadline := time.Now().Add(limit)
	var watching sync.WaitGroup
	b.Cleanup(watching.Wait)
	watching.Go(func() {
		defer abort()
		for wake.After(ctx, guardInterval) {
			err := checkRoom(spareMemory)
			if time.Now().After(deadline) {
				err = fmt.Errorf("it has taken %s; raise -limit", limit)
			}
			if err != nil {
				report.say("giving up")
				b.Errorf("the run was stopped: %v, or lower -peers or -volumes", err)
				return
			}
		}
	})
	return ctx
}

func checkRoom(spareMemory uint64) error {
	var disk unix.Statfs_t
	memory, err := availableMemory()
	if err := errors.Join(err, unix.Statfs(os.TempDir(), &disk)); err != nil {
		return err
	}
	if memory < spareMemory {
		return fmt.Errorf("only %s of memory is available, and %s must stay so; free some", humanize.IBytes(memory), humanize.IBytes(spareMemory))
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < spareDisk {
		return fmt.Errorf("only %s is left in %s; free some", humanize.IBytes(free), os.TempDir())
	}
	return nil
}
