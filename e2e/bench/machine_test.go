package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const (
	// A run stops before it leaves the machine less than this.
	spareMemory, spareDisk = 1 * pool.GiB, 2 * pool.GiB
	// tick is the unit of processor time in /proc.
	tick = 10 * time.Millisecond
)

func watchResources(ctx context.Context, abort context.CancelCauseFunc) {
	for ctx.Err() == nil {
		if err := checkResources(); err != nil {
			abort(fmt.Errorf("%w; free some, or lower PERCENT", err))
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func checkResources() error {
	var disk unix.Statfs_t
	text, err := os.ReadFile("/proc/meminfo")
	if err := errors.Join(err, unix.Statfs(os.TempDir(), &disk)); err != nil {
		return err
	}
	if free := sumOf("MemAvailable", string(text)); free < spareMemory {
		return fmt.Errorf("only %s of memory is left", humanize.IBytes(free))
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < spareDisk {
		return fmt.Errorf("only %s is left in %s", humanize.IBytes(free), os.TempDir())
	}
	return nil
}

// sumOf adds up, in bytes, the lines "KEY: N kB" of files in /proc.
func sumOf(key, text string) (bytes uint64) {
	for line := range strings.Lines(text) {
		var kB uint64
		if _, err := fmt.Sscanf(line, key+": %d kB", &kB); err == nil {
			bytes += kB << 10
		}
	}
	return bytes
}

// idleTime is how long the machine's processors have had nothing to do.
func idleTime() (time.Duration, error) {
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	var busy, idle int64
	_, err = fmt.Sscanf(string(text), "cpu %d %d %d %d", &busy, &busy, &busy, &idle)
	return time.Duration(idle) * tick, err
}

// loops takes away the loop devices that the kernel makes for some hosts. It
// would keep them, in their thousands, and hand them to the next contender free.
type loops struct{ before, used map[string]bool }

// watchLoops must be called before the hosts are made, to clean up after them.
func (r *run) watchLoops() *loops {
	l := &loops{before: map[string]bool{}, used: map[string]bool{}}
	devices, err := os.ReadDir("/sys/block")
	require.NoError(r, err)
	for _, device := range devices {
		l.before["/dev/"+device.Name()] = true
	}
	r.Cleanup(func() { assert.NoError(r, l.remove(), "remove the loop devices") })
	return l
}

// note records the devices that the hosts have now.
func (l *loops) note(r *run, hosts ...host.Host) {
	for _, h := range hosts {
		devices, err := h.LoopDevices()
		assert.NoError(r, err)
		for device := range devices {
			l.used[device] = true
		}
	}
}

func (l *loops) remove() error {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return err
	}
	defer control.Close()
	var removals errgroup.Group
	removals.SetLimit(64)
	for device := range l.used {
		if index, err := strconv.Atoi(strings.TrimPrefix(device, "/dev/loop")); err == nil && !l.before[device] {
			removals.Go(func() error {
				// The kernel refuses one that has found another user.
				err := unix.IoctlSetInt(int(control.Fd()), unix.LOOP_CTL_REMOVE, index)
				if errors.Is(err, unix.EBUSY) || errors.Is(err, unix.ENODEV) {
					return nil
				}
				return err
			})
		}
	}
	return removals.Wait()
}
