package ondisk

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newHandleTree makes a brick's first level of directories, as GlusterFS does.
func newHandleTree(t testing.TB) (brick string) {
	brick = t.TempDir()
	for i := range 256 {
		require.NoError(t, os.MkdirAll(filepath.Join(brick, ".glusterfs", fmt.Sprintf("%02x", i)), 0o700))
	}
	return brick
}

func TestAWalkFindsEveryHandleAmongEmptyDirectories(t *testing.T) {
	brick := newHandleTree(t)
	var made, found []uuid.UUID
	// One is alone below its first byte, two share that, and two share both bytes.
	for i, start := range [][2]byte{{0x00, 0x00}, {0x7f, 0x01}, {0x7f, 0x02}, {0xff, 0xff}, {0xff, 0xff}} {
		gfid := uuid.UUID{start[0], start[1], byte(i + 1)}
		require.NoError(t, os.MkdirAll(filepath.Dir(HandlePath(brick, gfid)), 0o700))
		require.NoError(t, os.WriteFile(HandlePath(brick, gfid), nil, 0o600))
		made = append(made, gfid)
	}

	reads := 0
	require.NoError(t, EachHandle(brick, func() bool { reads++; return true }, func(gfid uuid.UUID) error {
		found = append(found, gfid)
		return nil
	}))

	assert.ElementsMatch(t, made, found)
	firstLevel := 256
	if CountsSubdirectories(brick) {
		firstLevel = 3
	}
	assert.Equal(t, 1+firstLevel+4, reads, "directories read")
}

func BenchmarkWalkThroughAnEmptyBrick(b *testing.B) {
	brick := newHandleTree(b)
	for b.Loop() {
		require.NoError(b, EachHandle(brick, func() bool { return true }, func(uuid.UUID) error { return nil }))
	}
}

// Some callers take ErrUnwanted for a good end.
func TestAWalkThatIsCutShortStillReturnsTheErrorThatItWentPast(t *testing.T) {
	brick := newHandleTree(t)
	for _, gfid := range []uuid.UUID{{0x01, 0x01}, {0x02, 0x01}} {
		require.NoError(t, os.MkdirAll(filepath.Dir(HandlePath(brick, gfid)), 0o700))
		require.NoError(t, os.WriteFile(HandlePath(brick, gfid), nil, 0o600))
	}
	wanted := true
	err := EachHandle(brick, func() bool { return wanted }, func(uuid.UUID) error {
		wanted = false
		return os.ErrPermission
	})
	require.Equal(t, os.ErrPermission, err)
}
