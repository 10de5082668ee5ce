package loop

import (
	"bufio"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestLayRoundsUpAndKeepsTheFileSystemOfABrickThatHasOne(t *testing.T) {
	b := state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}, Size: 298*mib + 1, ReservePercent: 200}
	Lay(&b)
	require.Equal(t, []any{299 * mib, 299 * mib, storage.XFS, b.ID.String()}, []any{b.Size, b.Claim, b.FSType, b.LvName})
	b.FSType = storage.Ext4
	Lay(&b)
	require.Equal(t, storage.Ext4, b.FSType)
	require.Equal(t, uint64(math.MaxUint64), Claim(math.MaxUint64, 100))
}

func TestABrickIsReservedKeptAndGivenBack(t *testing.T) {
	for fsType, size := range map[string]uint64{storage.Ext4: MinSize, storage.XFS: 300 * mib} {
		t.Run(fsType, func(t *testing.T) {
			r, ctx := newRig(t, 0), t.Context()
			require.NoError(t, r.Check())
			before := usageOf(t, r.dev.Path).Free
			b := r.brick(size)
			require.NoError(t, r.Provision(ctx, r.dev, b))
			require.GreaterOrEqual(t, r.image(b).allocated, size)
			require.NoError(t, r.Remove(ctx, r.dev, b))

			b = r.writtenOn(fsType, size)
			require.NoDirExists(t, b.Path)
			require.Equal(t, []storage.Item{{BrickID: b.ID, Size: b.Claim, Ready: true}}, r.items())
			usage := usageOf(t, testFile(b))
			require.Regexp(t, `^/dev/loop\d+$`, usage.Device)
			require.Equal(t, "rw,nosuid,nodev,noatime", usage.MountOpts)

			r.start(b)
			r.unmount(b)
			require.NoFileExists(t, testFile(b), "it was mounted twice")
			r.start(b)
			r.requireKept(b)

			require.ErrorIs(t, r.Release(ctx, r.dev), storage.ErrRefused)
			require.NoError(t, r.Remove(ctx, r.dev, b))
			require.InDelta(t, before, usageOf(t, r.dev.Path).Free, float64(64<<10))
			require.NoError(t, r.Remove(ctx, r.dev, b))
			require.NoDirExists(t, storage.MountPoint(b))
			require.Empty(t, r.items())
		})
	}
}

func TestABrickTakesWritesOnAFullDiskEvenAfterATrim(t *testing.T) {
	testns.Require(t, "fstrim")
	r := newRig(t, 0)
	b := r.written(300 * mib)
	_, err := command.Run(t.Context(), "fstrim", storage.MountPoint(b))
	require.NoError(t, err)
	require.Less(t, r.image(b).allocated, b.Size)
	require.NoError(t, r.Mount(t.Context(), r.dev, b))
	require.GreaterOrEqual(t, r.image(b).allocated, b.Size)

	filler, err := os.Create(filepath.Join(r.dev.Path, "..", "filler"))
	require.NoError(t, err)
	defer filler.Close()
	for end := uint64(0); allocate(filler, end, end+mib) == nil; {
		end += mib
	}
	require.ErrorIs(t, r.Provision(t.Context(), r.dev, r.brick(MinSize)), storage.ErrNoRoom)
	require.Len(t, r.items(), 1)

	f, err := os.Create(testFile(b))
	require.NoError(t, err)
	defer f.Close()
	_, err = f.Write(make([]byte, 16*mib))
	require.NoError(t, err)
	require.NoError(t, f.Sync())
}

func TestADraftLeftByACrashCannotReachTheRetry(t *testing.T) {
	r := newRig(t, MinSize)
	b := r.brick(MinSize)
	dir, err := r.open(r.dev)
	require.NoError(t, err)
	defer dir.Close()
	stray, err := dir.draft(b.ID, b.Size, r.dev.Total)
	require.NoError(t, err)
	defer stray.Close()
	require.Equal(t, []storage.Item{{BrickID: b.ID, Size: b.Claim}}, r.items())
	require.ErrorIs(t, r.Mount(t.Context(), r.dev, b), storage.ErrMissing)

	require.NoError(t, r.Provision(t.Context(), r.dev, b))
	require.NoFileExists(t, stray.Name())
	_, err = stray.Write(make([]byte, mib))
	require.NoError(t, err)
	require.NoError(t, r.Mount(t.Context(), r.dev, b))
	require.Equal(t, []storage.Item{{BrickID: b.ID, Size: b.Claim, Ready: true}}, r.items())
}

func TestAFailedFormatLeavesNothing(t *testing.T) {
	r := newRig(t, 0)
	b := r.brick(MinSize)
	b.Size = mib
	require.ErrorContains(t, r.Provision(t.Context(), r.dev, b), "mkfs.xfs")
	require.Empty(t, r.items())
}

func TestADamagedOrLostImageIsNeverMadeAgain(t *testing.T) {
	r, ctx := newRig(t, 0), t.Context()
	b := r.brick(MinSize)
	path := filepath.Join(r.dev.Path, b.LvName+".img")
	require.NoError(t, os.WriteFile(path, []byte("damaged"), 0o600))
	require.NoError(t, r.Provision(ctx, r.dev, b))
	require.ErrorContains(t, r.Mount(ctx, r.dev, b), "mount /dev/loop")
	require.EqualValues(t, len("damaged"), r.image(b).size)

	b = r.written(MinSize)
	b.Provisioned = true
	img := r.image(b)
	require.NoError(t, os.Remove(img.path))
	require.ErrorIs(t, r.Mount(ctx, r.dev, b), storage.ErrMissing)
	require.ErrorIs(t, r.Provision(ctx, r.dev, b), storage.ErrMissing)
	require.NoError(t, r.Remove(ctx, r.dev, b))
	require.NoDirExists(t, storage.MountPoint(b))
}

func TestConcurrentBricksNeverExceedTheDevice(t *testing.T) {
	r := newRig(t, 5*MinSize+mib)
	errs := make([]error, 16)
	var all sync.WaitGroup
	for i := range errs {
		b := r.brick(MinSize)
		all.Go(func() {
			if errs[i] = r.Provision(t.Context(), r.dev, b); errs[i] == nil {
				errs[i] = r.Mount(t.Context(), r.dev, b)
			}
		})
	}
	all.Wait()
	made := 0
	for _, err := range errs {
		if !errors.Is(err, storage.ErrNoRoom) {
			require.NoError(t, err)
			made++
		}
	}
	require.Equal(t, 5, made)
	require.Len(t, r.items(), 5)
}

func TestABusyBrickIsNotRemoved(t *testing.T) {
	r := newRig(t, 0)
	b := r.written(MinSize)
	f, err := os.Open(testFile(b))
	require.NoError(t, err)
	require.ErrorIs(t, r.Remove(t.Context(), r.dev, b), unix.EBUSY)
	r.requireKept(b)
	require.NoError(t, f.Close())
	require.NoError(t, r.Remove(t.Context(), r.dev, b))
}

// pin starts a process in dir, in a copy of the mount namespace.
func pin(t *testing.T, dir string) (end func()) {
	t.Helper()
	cmd := exec.Command("sh", "-c", "echo; read -r _")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(out).ReadByte()
	require.NoError(t, err)
	end = sync.OnceFunc(func() { _, _ = in.Close(), cmd.Wait() })
	t.Cleanup(end)
	return end
}

func TestAnImageInUseInAnotherNamespaceIsNeitherAttachedTwiceNorRemoved(t *testing.T) {
	r := newRig(t, 0)
	b := r.written(MinSize)
	device := usageOf(t, testFile(b)).Device
	end := pin(t, storage.MountPoint(b))
	r.unmount(b)
	r.start(b)
	require.Equal(t, device, usageOf(t, testFile(b)).Device)

	require.ErrorContains(t, r.Remove(t.Context(), r.dev, b), "still in use through "+device)
	require.Len(t, r.items(), 1)
	end()
	require.NoError(t, r.Remove(t.Context(), r.dev, b))
	require.Empty(t, r.items())
}

func TestAnImageThatALoopDeviceHoldsHasAnotherOpener(t *testing.T) {
	r := newRig(t, 0)
	b := r.brick(MinSize)
	require.NoError(t, r.Provision(t.Context(), r.dev, b))
	file, err := os.OpenFile(r.image(b).path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	// A child between fork and exec may still hold the draft.
	require.Eventually(t, func() bool { return soleOpener(file) }, time.Minute, time.Millisecond)
	require.NoError(t, r.Mount(t.Context(), r.dev, b))
	require.False(t, soleOpener(file))
}

func TestAnImageIsIdleOnlyWhileItIsThereAndDetached(t *testing.T) {
	r := newRig(t, 0)
	b := r.written(MinSize)
	img := r.image(b)
	require.False(t, img.idle())
	r.unmount(b)
	require.Eventually(t, img.idle, time.Minute, time.Millisecond)
	require.NoError(t, os.Remove(img.path))
	require.False(t, img.idle(), "a loop device may hold an image that was unlinked")
}

func TestAnIdleCopyOfTheMountDoesNotHoldUpRemoval(t *testing.T) {
	r := newRig(t, 0)
	b := r.written(MinSize)
	pin(t, "/")
	require.NoError(t, r.Remove(t.Context(), r.dev, b))
	require.Empty(t, r.items())
}

func TestAnotherFileSystemAtTheMountPointIsLeftAlone(t *testing.T) {
	r, ctx := newRig(t, 0), t.Context()
	first, second, third := r.written(MinSize), r.brick(MinSize), r.brick(MinSize)
	second.Path = first.Path
	require.NoError(t, unix.Mount("tmpfs", subdir(t, storage.MountPoint(third), ""), "tmpfs", 0, ""))
	for _, b := range []state.Brick{second, third} {
		require.NoError(t, r.Provision(ctx, r.dev, b))
		for _, err := range []error{r.Mount(ctx, r.dev, b), r.Grow(ctx, r.dev, b), r.Remove(ctx, r.dev, b)} {
			require.ErrorContains(t, err, "not this brick's storage")
		}
	}
	r.requireKept(first)
}

func TestAFileSystemThatShutDownIsMountedAnewAndCanBeRemoved(t *testing.T) {
	testns.Require(t, "xfs_io")
	r := newRig(t, 0)
	b := r.written(300 * mib)
	shutDown := func() {
		_, err := command.Run(t.Context(), "xfs_io", "-x", "-c", "shutdown", storage.MountPoint(b))
		require.NoError(t, err)
	}
	shutDown()
	require.NoError(t, r.Mount(t.Context(), r.dev, b))
	r.requireKept(b)
	shutDown()
	require.NoError(t, r.Remove(t.Context(), r.dev, b))
}

func TestMissingDeviceNodesAreMade(t *testing.T) {
	r := newRig(t, 0)
	require.NoError(t, unix.Mount("tmpfs", "/dev", "tmpfs", 0, ""))
	t.Cleanup(func() { require.NoError(t, unix.Unmount("/dev", unix.MNT_DETACH)) })
	require.NoError(t, unix.Mknod("/dev/null", unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))))
	b := r.written(MinSize)
	require.NoError(t, os.Remove(usageOf(t, testFile(b)).Device))
	require.NoError(t, r.Remove(t.Context(), r.dev, b))
}

func TestXFSGrowsOnlineWithinTheDevice(t *testing.T) {
	r, ctx := newRig(t, 1000*mib), t.Context()
	b := r.written(301 * mib)
	for _, size := range []uint64{302 * mib, 777 * mib} {
		before := usageOf(t, testFile(b)).Capacity + size - b.Size
		b.Size = size
		require.NoError(t, r.Grow(ctx, r.dev, b))
		require.InDelta(t, before, usageOf(t, testFile(b)).Capacity, float64(mib/2))
		require.GreaterOrEqual(t, r.image(b).allocated, size)
		r.writeBack(b)
	}

	// A crash came after the image had grown.
	b.Size = 1000 * mib
	require.NoError(t, os.Truncate(r.image(b).path, int64(b.Size)))
	require.NoError(t, r.Grow(ctx, r.dev, b))
	require.Greater(t, usageOf(t, testFile(b)).Capacity, 900*mib)

	t.Setenv("PATH", "")
	require.NoError(t, r.Grow(ctx, r.dev, b), "no program runs once it is done")
	b.Size += mib
	require.ErrorIs(t, r.Grow(ctx, r.dev, b), storage.ErrNoRoom)
	b.Size = 400 * mib
	require.NoError(t, r.Grow(ctx, r.dev, b))
	require.Equal(t, 1000*mib, r.image(b).size)
	r.requireKept(b)
}

func TestExt4GrowsOnlineOrNamesTheCapabilityThatItNeeds(t *testing.T) {
	r := newRig(t, 0)
	b := r.writtenOn(storage.Ext4, MinSize)
	b.Size = 200 * mib
	if err := r.Grow(t.Context(), r.dev, b); err != nil {
		require.ErrorContains(t, err, "CAP_SYS_RESOURCE")
	} else {
		require.Greater(t, usageOf(t, testFile(b)).Capacity, 150*mib)
	}
	r.requireKept(b)
}

func TestANewBrickNeedsNoGrowthWhereverItsLastGroupEnds(t *testing.T) {
	r := newRig(t, 0)
	for _, fsType := range []string{storage.Ext4, storage.XFS} {
		for _, size := range []uint64{21, 31, 32, 33, 127, 128, 129, 135, 137, 138, 145, 257, 267, 268, 299, 303} {
			b := r.writtenOn(fsType, size*mib)
			require.NoError(t, r.Grow(t.Context(), r.dev, b), "%s of %d MiB", fsType, size)
			require.NoError(t, r.Remove(t.Context(), r.dev, b))
		}
	}
}

func TestTheSmallestBrickHoldsLargeAttributesAndGrowsAThousandfold(t *testing.T) {
	r := rig{Provisioner: &Provisioner{}, t: t}
	asked := newDevice(subdir(t, newDisk(t, 1<<30), "sparse"), 32<<30)
	asked.Sparse = true
	var err error
	r.dev, err = r.Prepare(t.Context(), asked, nil)
	require.NoError(t, err)
	b := r.written(MinSize)
	require.Greater(t, usageOf(t, testFile(b)).Free, 15*mib)
	require.NoError(t, unix.Setxattr(testFile(b), "user.large", make([]byte, 64<<10), 0))

	for _, b.Size = range []uint64{MinSize + mib, 1000 * MinSize} {
		require.NoError(t, r.Grow(t.Context(), r.dev, b))
		r.unmount(b)
		r.start(b)
	}
	require.Greater(t, usageOf(t, testFile(b)).Free, b.Size/100*95)
	r.requireKept(b)
}

func TestAMountThatIsInUseBecomesNosuidAndNodev(t *testing.T) {
	r := newRig(t, 0)
	b := r.written(MinSize)
	require.NoError(t, unix.Mount("", storage.MountPoint(b), "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NOATIME, ""))
	null := filepath.Join(storage.MountPoint(b), "null")
	require.NoError(t, unix.Mknod(null, unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))))
	f, err := os.Open(null)
	require.NoError(t, err)
	defer f.Close()

	require.NoError(t, r.Mount(t.Context(), r.dev, b))
	require.Equal(t, "rw,nosuid,nodev,noatime", usageOf(t, testFile(b)).MountOpts)
	_, err = os.Open(null)
	require.ErrorIs(t, err, unix.EACCES)
}
