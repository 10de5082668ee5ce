package heal

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

func (b brick) identified(path string, gfid uuid.UUID) string {
	require.NoError(b.t, unix.Lsetxattr(path, "trusted.gfid", gfid[:], 0))
	return path
}

func TestBlamingAllMarksOnlyWhatAHealCanClear(t *testing.T) {
	b, root := newBrick(t), uuid.UUID{15: 1}
	file := func(name string) string {
		gfid := uuid.New()
		path := b.identified(b.create(handleOf(b.path, gfid)), gfid)
		if name != "" {
			require.NoError(t, os.Link(path, filepath.Join(b.path, name)))
		}
		return path
	}
	dir := func(name string) string {
		gfid := uuid.New()
		link := handleOf(b.path, gfid)
		require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
		require.NoError(t, os.Symlink("../../"+handle(root)+"/"+name, link))
		require.NoError(t, os.Mkdir(filepath.Join(b.path, name), 0o700))
		return b.identified(filepath.Join(b.path, name), gfid)
	}
	// A user's link is marked itself, though it looks like a directory's handle.
	linkID, target := uuid.New(), b.create(filepath.Join(b.path, "target"))
	link := handleOf(b.path, linkID)
	require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
	require.NoError(t, os.Symlink("../../"+handle(root)+"/target", link))
	require.NoError(t, os.Link(b.identified(link, linkID), filepath.Join(b.path, "link")))
	contested := file("contested")
	b.mark(contested, replicaPrefix+"other", 1)
	ofFile, ofDir := []byte{3: 1, 7: 1, 11: 0}, []byte{3: 1, 7: 1, 11: 1}
	want := map[string][]byte{
		file("one"): ofFile, file("two"): ofFile, dir("dir"): ofDir,
		file(""): {}, dir(parkingDir + "-1"): {}, target: {}, link: {7: 1, 11: 0}, contested: ofFile,
	}

	require.ErrorIs(t, BlameAll(t.Context(), b.path, []string{"new"}, func() bool { return false }), ErrUnwanted)
	ended, end := context.WithCancel(t.Context())
	end()
	require.ErrorIs(t, BlameAll(ended, b.path, []string{"new"}, func() bool { return true }), ErrUnwanted, "it did not wait for the contested file")
	_, err := unix.Getxattr(contested, replicaPrefix+"new", nil)
	require.ErrorIs(t, err, unix.ENODATA)

	b.mark(contested, replicaPrefix+"other", 0)
	require.NoError(t, BlameAll(t.Context(), b.path, []string{"new"}, func() bool { return true }))
	for path, counts := range want {
		value := make([]byte, 12)
		n, _ := unix.Lgetxattr(path, replicaPrefix+"new", value)
		require.Equal(t, counts, value[:max(n, 0)], path)
	}
	require.Equal(t, 5, b.read(Query{Kind: state.Replicate, Now: time.Now()}).Entries)
}
