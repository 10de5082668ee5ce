package loop

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestMain(m *testing.M) { testns.Main(m) }

const mib = storage.MiB

// newDisk mounts a file system of the given size, and returns its root.
func newDisk(t *testing.T, size uint64) string {
	t.Helper()
	testns.Require(t, "mkfs.xfs", "mkfs.ext4")
	path, root := filepath.Join(t.TempDir(), uuid.NewString()), t.TempDir()
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, int64(size)))
	require.NoError(t, storage.Format(t.Context(), path, size))
	node, err := attach(t.Context(), image{path: path})
	require.NoError(t, err)
	defer node.Close()
	require.NoError(t, storage.Mount(node.Name(), root))
	t.Cleanup(func() { _ = unix.Unmount(root, unix.MNT_DETACH) })
	return root
}

func subdir(t *testing.T, parent, name string) string {
	t.Helper()
	dir := filepath.Join(parent, name)
	require.NoError(t, os.MkdirAll(dir, 0o755))
	return dir
}

func newDevice(path string, limit uint64) state.Device {
	return state.Device{ID: uuid.New(), Path: path, Provisioner: state.Loop, Limit: limit}
}

// rig is a prepared device on a disk of its own.
type rig struct {
	*Provisioner
	t   *testing.T
	dev state.Device
}

func newRig(t *testing.T, limit uint64) rig {
	t.Helper()
	r := rig{Provisioner: &Provisioner{}, t: t}
	var err error
	r.dev, err = r.Prepare(t.Context(), newDevice(subdir(t, newDisk(t, 2<<30), "device"), limit), nil)
	require.NoError(t, err)
	return r
}

func (r rig) brick(size uint64) state.Brick {
	b := state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}, Size: size}
	b.Path = filepath.Join(r.t.TempDir(), b.ID.String(), "brick")
	Lay(&b)
	r.t.Cleanup(func() { _ = unix.Unmount(storage.MountPoint(b), unix.MNT_DETACH) })
	return b
}

func (r rig) start(b state.Brick) {
	r.t.Helper()
	require.NoError(r.t, r.Provision(r.t.Context(), r.dev, b))
	require.NoError(r.t, r.Mount(r.t.Context(), r.dev, b))
}

// written starts a new brick that holds the file which requireKept reads.
func (r rig) written(size uint64) state.Brick {
	r.t.Helper()
	return r.writtenOn(storage.XFS, size)
}

// writtenOn can also give an ext4 brick, as daemons of format 1 made them.
func (r rig) writtenOn(fsType string, size uint64) state.Brick {
	r.t.Helper()
	b := r.brick(size)
	b.FSType = fsType
	if fsType == storage.Ext4 {
		require.NoError(r.t, r.Provision(r.t.Context(), r.dev, b))
		path := r.image(b).path
		require.NoError(r.t, os.Truncate(path, 0))
		require.NoError(r.t, os.Truncate(path, int64(size)))
		_, err := command.Run(r.t.Context(), "mkfs.ext4", "-q", "-F", "-b", "4096", "-I", "512", "-m", "0",
			"-E", "nodiscard,assume_storage_prezeroed=1", path)
		require.NoError(r.t, err)
	}
	r.start(b)
	f, err := os.Create(testFile(b))
	require.NoError(r.t, err)
	defer f.Close()
	_, err = f.WriteString(b.ID.String())
	require.NoError(r.t, err)
	require.NoError(r.t, f.Sync())
	return b
}

func testFile(b state.Brick) string { return filepath.Join(storage.MountPoint(b), "witness") }

func (r rig) requireKept(b state.Brick) {
	r.t.Helper()
	text, err := os.ReadFile(testFile(b))
	require.NoError(r.t, err)
	require.Equal(r.t, b.ID.String(), string(text))
}

func (r rig) unmount(b state.Brick) {
	r.t.Helper()
	require.NoError(r.t, storage.Unmount(r.t.Context(), storage.MountPoint(b)))
}

// writeBack puts all that is in an XFS log in its place on the disk.
func (r rig) writeBack(b state.Brick) { r.xfsIO(b, "freeze", "thaw") }

func (r rig) xfsIO(b state.Brick, commands ...string) {
	testns.Require(r.t, "xfs_io")
	args := []string{"-x"}
	for _, c := range commands {
		args = append(args, "-c", c)
	}
	_, err := command.Run(r.t.Context(), "xfs_io", append(args, storage.MountPoint(b))...)
	require.NoError(r.t, err)
}

func (r rig) image(b state.Brick) image {
	r.t.Helper()
	dir, err := r.open(r.dev)
	require.NoError(r.t, err)
	defer dir.Close()
	img, err := dir.image(b.ID)
	require.NoError(r.t, err)
	return img
}

func (r rig) items() []storage.Item {
	r.t.Helper()
	items, err := r.List(r.t.Context(), r.dev)
	require.NoError(r.t, err)
	return items
}

func usageOf(t *testing.T, path string) wire.Usage {
	t.Helper()
	usage, err := storage.Usage(path)
	require.NoError(t, err)
	return usage
}
