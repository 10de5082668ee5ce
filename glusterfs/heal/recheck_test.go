package heal

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestBlamingAllMarksOnlyWhatAHealCanClear(t *testing.T) {
	b, root := newBrick(t), uuid.UUID{15: 1}
	file := func(name string) string {
		path := b.create(handleOf(b.path, uuid.New()))
		if name != "" {
			require.NoError(t, os.Link(path, filepath.Join(b.path, name)))
		}
		return path
	}
	dir := func(name string) string {
		link := handleOf(b.path, uuid.New())
		require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
		require.NoError(t, os.Symlink("../../"+handle(root)+"/"+name, link))
		require.NoError(t, os.Mkdir(filepath.Join(b.path, name), 0o700))
		return filepath.Join(b.path, name)
	}
	contested := file("contested")
	b.mark(contested, replicaPrefix+"other", 1)
	ofFile, ofDir := []byte{3: 1, 7: 1, 11: 0}, []byte{3: 1, 7: 1, 11: 1}
	want := map[string][]byte{
		file("one"): ofFile, file("two"): ofFile, dir("dir"): ofDir,
		file(""): {}, dir(parkingDir + "-1"): {}, contested: {},
	}

	require.ErrorContains(t, BlameAll(b.path, []string{"new"}, func() bool { return false }), "interrupted")
	require.NoError(t, BlameAll(b.path, []string{"new"}, func() bool { return true }))
	for path, counts := range want {
		value := make([]byte, 12)
		n, _ := unix.Getxattr(path, replicaPrefix+"new", value)
		require.Equal(t, counts, value[:max(n, 0)], path)
	}
	require.Equal(t, 3, b.read(Query{Kind: state.Replicate, Now: time.Now()}).Entries)
}
