package loop

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
)

// cachedDir is an image cache of the directory at path.
type cachedDir struct {
	*imageCache
	t    *testing.T
	path string
}

func newCachedDir(t *testing.T, path string) cachedDir {
	b := cachedDir{&imageCache{}, t, path}
	t.Cleanup(b.close)
	return b
}

func (b cachedDir) put(name string, size uint64) {
	b.t.Helper()
	require.NoError(b.t, os.WriteFile(filepath.Join(b.path, name), nil, 0o600))
	require.NoError(b.t, os.Truncate(filepath.Join(b.path, name), int64(size)))
}

func (b cachedDir) open() directory {
	b.t.Helper()
	dir, err := openDirectory(b.path)
	require.NoError(b.t, err)
	return dir
}

// requireExact holds the cache against a listing.
func (b cachedDir) requireExact() {
	b.t.Helper()
	dir := b.open()
	defer dir.Close()
	items, err := listImages(b.path)
	require.NoError(b.t, err)
	var want uint64
	for _, item := range items {
		want += item.Size
	}
	got, err := b.taken(dir)
	require.NoError(b.t, err)
	require.Equal(b.t, want, got)
	require.Len(b.t, b.sizes, len(items))
}

func imageName() string { return uuid.NewString() + imageSuffix }

func TestTheImageCacheFollowsWhateverIsDoneToItsDirectory(t *testing.T) {
	local := newDisk(t, 1<<30)
	other := subdir(t, local, "tmpfs")
	require.NoError(t, unix.Mount("tmpfs", other, "tmpfs", 0, ""))
	for root, watched := range map[string]bool{local: true, other: false} {
		b, random := newCachedDir(t, subdir(t, root, "device")), rand.New(rand.NewPCG(1, 1))
		names := []string{"notes", "../outside"}
		for range 3 {
			id := uuid.NewString()
			names = append(names, id+imageSuffix, id+".1"+draftSuffix)
		}
		pick := func() string { return filepath.Join(b.path, names[random.IntN(len(names))]) }
		for range 1000 {
			// Most of these fail if the file is not there.
			switch size := random.Uint64N(9 * mib); random.IntN(6) {
			case 0:
				b.put(names[random.IntN(len(names))], size)
			case 1:
				_ = os.Truncate(pick(), int64(size))
			case 2:
				_ = os.Rename(pick(), pick())
			case 3:
				_ = os.Remove(pick())
			default:
				b.requireExact()
				require.Equal(t, watched, b.watch != nil)
			}
		}
	}
}

func TestTheImageCacheLooksOnlyAtWhatHasChanged(t *testing.T) {
	b := newCachedDir(t, newDisk(t, 1<<30))
	for range 100 {
		b.put(imageName(), mib)
	}
	b.requireExact()
	brick := uuid.New()
	draft := brick.String() + ".1" + draftSuffix
	b.put(draft, mib)
	dir := b.open()
	defer dir.Close()
	names, err := b.namesOf(dir, brick)
	require.NoError(t, err)
	require.Equal(t, []string{draft}, names)
	require.Equal(t, map[string]bool{draft: true}, b.stale)

	// The draft is finished between its event and its measuring.
	require.NoError(t, os.Rename(filepath.Join(b.path, draft), dir.imagePath(brick)))
	require.NoError(t, b.measure(dir, draft))
	require.Equal(t, 101*mib, b.sum)
}

func TestTheImageCacheCountsAnewOnceEventsWereLost(t *testing.T) {
	b := newCachedDir(t, newDisk(t, 1<<30))
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	require.NoError(t, err)
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	busy := []string{imageName(), imageName()}
	b.put(busy[0], mib)
	b.put(busy[1], mib)
	b.requireExact()
	for i := range limit + 1 {
		require.NoError(t, os.Truncate(filepath.Join(b.path, busy[i%2]), int64(mib)))
	}
	b.put(imageName(), mib)
	b.requireExact()
}

func TestTheImageCacheCountsAnewWhenItsDirectoryIsAnother(t *testing.T) {
	b := newCachedDir(t, subdir(t, newDisk(t, 1<<30), "device"))
	b.put(imageName(), mib)
	b.requireExact()
	require.NoError(t, os.Rename(b.path, b.path+".old"))
	require.NoError(t, os.Mkdir(b.path, 0o755))
	b.put(imageName(), 2*mib)
	b.requireExact()
}

func TestTheImageCacheOutlastsAnUnmountOfItsDisk(t *testing.T) {
	b := newCachedDir(t, newDisk(t, 1<<30))
	b.requireExact()
	node, err := os.Open(usageOf(t, b.path).Device)
	require.NoError(t, err)
	defer node.Close()
	require.NoError(t, storage.Unmount(t.Context(), b.path))
	require.NoError(t, storage.Mount(node.Name(), b.path))
	b.put(imageName(), mib)
	b.requireExact()
}

func TestAnImageThatSomebodyElsePutThereTakesRoomAtOnce(t *testing.T) {
	r := newRig(t, 3*MinSize)
	r.start(r.brick(MinSize))
	stray := filepath.Join(r.dev.Path, imageName())
	require.NoError(t, os.WriteFile(stray, nil, 0o600))
	r.start(r.brick(MinSize))
	require.NoError(t, os.Truncate(stray, 1))
	last := r.brick(MinSize)
	require.ErrorIs(t, r.Provision(t.Context(), r.dev, last), storage.ErrNoRoom)
	require.NoError(t, os.Remove(stray))
	r.start(last)
}

func TestTheImageCacheDoesNotTakeAMovedDirectoryForAnEmptyOne(t *testing.T) {
	b := newCachedDir(t, subdir(t, newDisk(t, 1<<30), "device"))
	b.requireExact()
	b.put(imageName(), mib)
	dir := b.open()
	defer dir.Close()
	require.NoError(t, os.Rename(b.path, b.path+".moved"))
	_, err := b.taken(dir)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestADeviceThatHasGoneKeepsNoWatch(t *testing.T) {
	r := newRig(t, 3*MinSize)
	require.NoError(t, r.Provision(t.Context(), r.dev, r.brick(MinSize)))
	kept, _ := r.caches.Load(r.dev.ID)
	require.NotNil(t, kept.(*imageCache).watch)
	require.NoError(t, os.Remove(filepath.Join(r.dev.Path, labelName)))
	_, err := r.List(t.Context(), r.dev)
	require.ErrorIs(t, err, storage.ErrDeviceMissing)
	require.Nil(t, kept.(*imageCache).watch)
}
