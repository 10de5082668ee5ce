package afr

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestBlamingAllMarksOnlyWhatAHealCanClear(t *testing.T) {
	b, root := bricktest.New(t), ondisk.RootGFID()
	file := func(name string) string {
		gfid := uuid.New()
		path := b.Identified(b.Create(ondisk.HandlePath(b.Path, gfid)), gfid)
		if name != "" {
			require.NoError(t, os.Link(path, filepath.Join(b.Path, name)))
		}
		return path
	}
	dir := func(name string) string {
		gfid := uuid.New()
		link := ondisk.HandlePath(b.Path, gfid)
		require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
		require.NoError(t, os.Symlink("../../"+bricktest.Handle(root)+"/"+name, link))
		require.NoError(t, os.Mkdir(filepath.Join(b.Path, name), 0o700))
		return b.Identified(filepath.Join(b.Path, name), gfid)
	}
	// A user's link is marked itself, though it looks like a directory's handle.
	linkID, target := uuid.New(), b.Create(filepath.Join(b.Path, "target"))
	link := ondisk.HandlePath(b.Path, linkID)
	require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
	require.NoError(t, os.Symlink("../../"+bricktest.Handle(root)+"/target", link))
	require.NoError(t, os.Link(b.Identified(link, linkID), filepath.Join(b.Path, "link")))
	contested := file("contested")
	b.Mark(contested, ondisk.AFRPrefix+"other", 1)
	ofFile, ofDir := []byte{3: 1, 7: 1, 11: 0}, []byte{3: 1, 7: 1, 11: 1}
	want := map[string][]byte{
		file("one"): ofFile, file("two"): ofFile, dir("dir"): ofDir,
		file(""): {}, dir(ondisk.AnonymousPrefix + "-1"): {}, target: {}, link: {7: 1, 11: 0}, contested: ofFile,
	}

	require.ErrorIs(t, BlameAll(t.Context(), b.Path, []string{"new"}, func() bool { return false }), ondisk.ErrUnwanted)
	ended, end := context.WithCancel(t.Context())
	end()
	require.ErrorIs(t, BlameAll(ended, b.Path, []string{"new"}, func() bool { return true }), ondisk.ErrUnwanted,
		"it did not wait for the contested file")
	_, err := unix.Getxattr(contested, ondisk.AFRPrefix+"new", nil)
	require.ErrorIs(t, err, unix.ENODATA)

	b.Mark(contested, ondisk.AFRPrefix+"other", 0)
	require.NoError(t, BlameAll(t.Context(), b.Path, []string{"new"}, func() bool { return true }))
	for path, counts := range want {
		value := make([]byte, 12)
		n, _ := unix.Lgetxattr(path, ondisk.AFRPrefix+"new", value)
		require.Equal(t, counts, value[:max(n, 0)], path)
	}
	require.Equal(t, 5, b.Read(healindex.Query{Kind: state.Replicate, Now: time.Now()}).Entries)
}
