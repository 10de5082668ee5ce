package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func hashed(database string) []byte {
	sum := sha256.Sum256([]byte(database))
	return append([]byte(database), sum[:]...)
}

func holdsRecords(database string) error {
	content, err := os.ReadFile(database)
	if err == nil && !bytes.HasPrefix(content, []byte("records")) {
		return errors.New("it holds no records")
	}
	return err
}

func newDir(t *testing.T, keep int) *Dir {
	return &Dir{Path: filepath.Join(t.TempDir(), DirName), Pool: uuid.New(), Keep: keep, Check: holdsRecords}
}

func manifestAt(d *Dir, second int64) Manifest {
	return Manifest{
		Format: state.Format, PoolID: d.Pool, Generation: 1, Revision: second, Created: time.Unix(second, 0).UTC(), Secret: []byte("s"),
	}
}

func add(t *testing.T, d *Dir, second int64) Backup {
	b, err := d.Add(manifestAt(d, second), bytes.NewReader(hashed("records")))
	require.NoError(t, err)
	return b
}

func revisions(d *Dir) (all []int64) {
	for _, b := range d.List() {
		all = append(all, b.Revision)
	}
	return all
}

func TestABackupReadsBackAndIsPrivate(t *testing.T) {
	d := newDir(t, 1)
	require.Equal(t, "FILE", d.NewestPath())
	b := add(t, d, 1)
	var database bytes.Buffer
	manifest, err := Read(d.NewestPath(), &database)
	require.NoError(t, err)
	require.Equal(t, manifestAt(d, 1), manifest)
	require.Equal(t, hashed("records"), database.Bytes())
	info, err := os.Stat(b.Path)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestPruningKeepsTheNewestAndLeavesOtherFilesAlone(t *testing.T) {
	d := newDir(t, 2)
	otherPool := add(t, &Dir{Path: d.Path, Pool: uuid.New(), Keep: 1, Check: holdsRecords}, 1)
	for second := range int64(4) {
		add(t, d, 10+second)
	}
	require.Equal(t, []int64{12, 13}, revisions(d))
	add(t, d, 5)
	require.Equal(t, []int64{5, 12, 13}, revisions(d), "the clock was put back")
	require.NoError(t, d.Retire())
	require.Empty(t, d.List())
	require.FileExists(t, otherPool.Path)
}

func TestABackupThatArrivesAfterThePoolWasLeftIsNotKept(t *testing.T) {
	d := newDir(t, 2)
	add(t, d, 1)
	require.NoError(t, d.Retire())
	_, err := d.Add(manifestAt(d, 2), bytes.NewReader(hashed("records")))
	require.ErrorIs(t, err, ErrRetired)
	left, err := os.ReadDir(d.Path)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestABackupThatFailsPrunesNothingAndLeavesNothing(t *testing.T) {
	d := newDir(t, 1)
	add(t, d, 1)
	whole := hashed("records")
	for _, database := range []io.Reader{
		bytes.NewReader(nil), bytes.NewReader(whole[1:]), bytes.NewReader(whole[:len(whole)-1]),
		bytes.NewReader(hashed("a true copy of garbage")),
		io.MultiReader(bytes.NewReader(whole), iotest.ErrReader(errors.New("the stream broke"))),
	} {
		_, err := d.Add(manifestAt(d, 2), database)
		require.Error(t, err)
		require.Equal(t, []int64{1}, revisions(d))
		files, err := os.ReadDir(d.Path)
		require.NoError(t, err)
		require.Len(t, files, 1)
	}
}

func TestNoChangedByteGivesOtherContentsAndNoCutPasses(t *testing.T) {
	d := newDir(t, 1)
	b := add(t, d, 1)
	good, err := os.ReadFile(b.Path)
	require.NoError(t, err)
	for i := range good {
		changed := bytes.Clone(good)
		changed[i] ^= 0x10
		require.NoError(t, os.WriteFile(b.Path, changed, 0o600))
		var database bytes.Buffer
		// Some bytes of a zip file mean nothing to a reader.
		if manifest, err := Read(b.Path, &database); err == nil {
			require.Equal(t, b.Manifest, manifest, "byte %d", i)
			require.Equal(t, hashed("records"), database.Bytes(), "byte %d", i)
		}
		require.NoError(t, os.WriteFile(b.Path, good[:i], 0o600))
		_, err = Read(b.Path, io.Discard)
		require.ErrorContains(t, err, "not a whole backup")
	}
}

func TestAManifestThatCannotBeUsedIsRefused(t *testing.T) {
	d := newDir(t, 1)
	for want, manifest := range map[string]Manifest{"use a newer glusterd2": {Format: state.Format + 1}, "lacks a field": {}} {
		_, err := d.Add(manifest, bytes.NewReader(hashed("records")))
		require.ErrorContains(t, err, want)
	}
}

func TestOnlyABackupsOwnNameFindsIt(t *testing.T) {
	d := newDir(t, 1)
	b := add(t, d, 1)
	for _, name := range []string{"", "..", unfinished, "../" + DirName + "/" + b.Name, b.Path, prefix + "x" + suffix} {
		_, err := d.Find(name)
		require.ErrorIs(t, err, fs.ErrNotExist, name)
	}
}
