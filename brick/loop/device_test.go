package loop

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestPrepareMeasuresLabelsAndCanBeRepeated(t *testing.T) {
	var p Provisioner
	root, ctx := newDisk(t, 1<<30), t.Context()
	require.NoError(t, os.WriteFile(filepath.Join(root, "README"), []byte("small"), 0o600))
	asked := newDevice(root, 0)
	dev, err := p.Prepare(ctx, asked, nil)
	require.NoError(t, err)
	require.Equal(t, ExtentSize, dev.ExtentSize)
	require.InDelta(t, usageOf(t, root).Free-minMargin, dev.Total, float64(mib))
	again, err := p.Prepare(ctx, asked, []state.Device{dev})
	require.NoError(t, err)
	require.Equal(t, dev, again)

	r := rig{&p, t, dev}
	whole := r.brick(dev.Total)
	require.NoError(t, p.Provision(ctx, dev, whole))
	require.NoError(t, p.Remove(ctx, dev, whole))

	successor, err := p.Prepare(ctx, newDevice(root, 0), nil)
	require.NoError(t, err, "a forgotten device with no images is relabelled")
	require.NoError(t, p.Release(ctx, dev))
	require.FileExists(t, filepath.Join(root, labelName), "the label is not the old device's to remove")
	require.NoError(t, p.Release(ctx, successor))
	require.NoError(t, p.Release(ctx, successor))
	entries, err := os.ReadDir(root)
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func TestPrepareRefusesWhatItCannotUseAndChangesNothing(t *testing.T) {
	var p Provisioner
	root := newDisk(t, 1<<30)
	first, err := p.Prepare(t.Context(), newDevice(subdir(t, root, "outer/first"), 500*mib), nil)
	require.NoError(t, err)
	holding := func(name, text string) string {
		dir := subdir(t, root, uuid.NewString())
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return dir
	}
	tmpfs := func(flags uintptr, options string) string {
		dir := subdir(t, root, uuid.NewString())
		require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", flags, options))
		return dir
	}
	alias, large := filepath.Join(root, "alias"), holding("database", "")
	require.NoError(t, os.Symlink(first.Path, alias))
	require.NoError(t, os.Truncate(filepath.Join(large, "database"), 1<<30))
	sibling := subdir(t, root, "sibling")
	newer := fmt.Sprintf(`{"format": %d}`, state.Format+1)

	for _, c := range []struct {
		path    string
		limit   uint64
		message string
	}{
		{"relative", 0, "not absolute"},
		{filepath.Join(root, "absent"), 0, "does not exist"},
		{filepath.Join(first.Path, labelName), 0, "not a directory"},
		{alias, MinSize, "already a device"},
		{subdir(t, alias, "inner"), MinSize, "one inside the other"},
		{filepath.Dir(first.Path), MinSize, "one inside the other"},
		{sibling, 0, "same file system"},
		{sibling, 500 * mib, "500 MiB of its file system is promised"},
		{sibling, mib, "less than the smallest brick"},
		{tmpfs(0, "size=70m"), 0, "the smallest brick takes"},
		{tmpfs(unix.MS_RDONLY, "size=200m"), 0, "cannot write"},
		{holding(uuid.NewString()+".img", ""), MinSize, "holds brick images"},
		{large, MinSize, "holds other data"},
		{holding(labelName, newer), MinSize, "upgrade"},
		{holding(labelName, "{"), MinSize, "damaged"},
	} {
		before, _ := os.ReadFile(filepath.Join(c.path, labelName))
		_, err := p.Prepare(t.Context(), newDevice(c.path, c.limit), []state.Device{first})
		require.ErrorIs(t, err, storage.ErrRefused, c.message)
		require.ErrorContains(t, err, c.message)
		after, _ := os.ReadFile(filepath.Join(c.path, labelName))
		require.Equal(t, before, after, c.message)
	}

	second, err := p.Prepare(t.Context(), newDevice(sibling, 300*mib+1), []state.Device{first})
	require.NoError(t, err)
	require.Equal(t, 300*mib, second.Total)
}

func TestADirectoryWithoutTheDevicesLabelIsNeverWritten(t *testing.T) {
	r, other, ctx := newRig(t, 0), newRig(t, 0), t.Context()
	b, empty := r.brick(MinSize), t.TempDir()
	for _, path := range []string{other.dev.Path, empty, filepath.Join(empty, "absent")} {
		dev := r.dev
		dev.Path = path
		_, err := r.List(ctx, dev)
		for _, err := range []error{err, r.Provision(ctx, dev, b), r.Mount(ctx, dev, b), r.Grow(ctx, dev, b), r.Remove(ctx, dev, b)} {
			require.ErrorIs(t, err, storage.ErrDeviceMissing)
			require.NotErrorIs(t, err, storage.ErrMissing)
		}
		require.NoError(t, r.Release(ctx, dev))
	}
	require.Empty(t, other.items())
	require.NoError(t, os.Remove(empty), "it is still empty")
}

func TestDevicesWhosePathsWereSwappedAreFoundByTheirLabels(t *testing.T) {
	r, other := newRig(t, 0), newRig(t, 0)
	paths := []string{r.dev.Path, other.dev.Path}
	r.dev.Path = other.dev.Path
	r.Paths = func() []string { return paths }
	b := r.written(MinSize)
	require.FileExists(t, filepath.Join(paths[0], b.LvName+".img"))
	require.Empty(t, other.items())
}

func TestADirectoryThatIsAnotherPeersDeviceIsRefused(t *testing.T) {
	var p Provisioner
	root := t.TempDir()
	theirs := newDevice(subdir(t, root, "theirs"), MinSize)
	theirs.PeerID = uuid.New()
	theirs, err := p.Prepare(t.Context(), theirs, nil)
	require.NoError(t, err)

	_, err = p.Prepare(t.Context(), newDevice(theirs.Path, MinSize), []state.Device{theirs})
	require.ErrorIs(t, err, storage.ErrRefused)
	require.ErrorContains(t, err, "already a device of peer "+theirs.PeerID.String())
	_, err = p.List(t.Context(), theirs)
	require.NoError(t, err, "it keeps its label")

	// Peers usually have their own directories at one and the same path.
	theirs.Path = subdir(t, root, "ours")
	_, err = p.Prepare(t.Context(), newDevice(theirs.Path, 0), []state.Device{theirs})
	require.NoError(t, err)
}
