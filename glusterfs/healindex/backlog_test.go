package healindex_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestMain(m *testing.M) { testns.Main(m) }

func TestOpenWriteCountsOnlyOnceItCannotFinish(t *testing.T) {
	for kind, mark := range map[state.SubvolKind][2]string{
		state.Replicate: {"dirty", ondisk.AFRDirty}, state.Disperse: {"xattrop", ondisk.ECDirty},
	} {
		b, now := bricktest.New(t), time.Now()
		b.File(mark[0], mark[1], 1)
		assert.Zero(t, b.Read(healindex.Query{Kind: kind, Now: now}), "in flight")
		assert.Equal(t, 1, b.Read(healindex.Query{Kind: kind, Now: now.Add(time.Minute)}).Entries, "abandoned")
		assert.Equal(t, 1, b.Read(healindex.Query{Kind: kind, Now: now, Started: now.Add(time.Minute)}).Entries, "older than the process")
	}
}

func TestAHealThatFailsDoesNotMakeAnAbandonedWriteLookNew(t *testing.T) {
	b, gfid, sightings := bricktest.New(t), uuid.New(), &healindex.History{}
	file := b.Create(filepath.Join(b.Path, ".glusterfs", bricktest.Handle(gfid)))
	b.Mark(file, ondisk.ECDirty, 1)
	b.List("xattrop", gfid.String())
	first, err := ondisk.MarksAt(file)
	require.NoError(t, err)
	// touch repeats a change until the file's times show it.
	touch := func(change func()) {
		require.Eventually(t, func() bool {
			change()
			now, err := ondisk.MarksAt(file)
			return err == nil && now.Changed.After(first.Changed)
		}, time.Minute, time.Millisecond)
	}
	later := healindex.Query{Kind: state.Disperse, Now: first.Changed.Add(ondisk.DirtyGrace + 1), History: sightings}
	require.Zero(t, b.Read(healindex.Query{Kind: state.Disperse, Now: first.Changed, History: sightings}).Entries)

	touch(func() { _ = os.Chmod(file, 0o600) })
	assert.Zero(t, b.Read(healindex.Query{Kind: state.Disperse, Now: later.Now}).Entries, "by its times alone")
	assert.Equal(t, 1, b.Read(later).Entries)

	touch(func() { _ = os.WriteFile(file, []byte("more"), 0) })
	assert.Zero(t, b.Read(later).Entries, "written again")
}

func TestRepeatedlyMarkedFragmentCountsAtOnce(t *testing.T) {
	b := bricktest.New(t)
	b.File("xattrop", ondisk.ECDirty, 2)
	got := b.Read(healindex.Query{Kind: state.Disperse, Now: time.Now(), Blame: true})
	assert.Len(t, got.Fragments, 1)
	assert.Equal(t, healindex.Backlog{Entries: 1, Fragments: got.Fragments}, got)
}

func TestOnlyADispersedDirectoryThatIsBehindAndInUseIsNamed(t *testing.T) {
	b, now := bricktest.New(t), time.Now()
	b.File("xattrop", ondisk.ECDirty, 2)
	assert.Nil(t, b.Read(healindex.Query{Kind: state.Disperse, Now: now}).Changing, "a file")
	b.Mark(b.Path, ondisk.ECDirty, 1)
	b.List("xattrop", ondisk.RootGFID().String())
	require.NoError(t, os.Chtimes(b.Path, now, now))
	assert.Equal(t, "/", string(b.Read(healindex.Query{Kind: state.Disperse, Now: now}).Changing))
	assert.Nil(t, b.Read(healindex.Query{Kind: state.Disperse, Now: now.Add(time.Minute)}).Changing, "at rest")
	assert.Nil(t, b.Read(healindex.Query{Kind: state.Replicate, Now: now}).Changing, "a replica")
}

func TestStaleEntriesDoNotCount(t *testing.T) {
	b := bricktest.New(t)
	b.List("xattrop", uuid.NewString())
	b.File("xattrop", "trusted.afr.data-client-1", 0)
	assert.Zero(t, b.Read(healindex.Query{Kind: state.Replicate, Now: time.Now().Add(time.Hour), Blame: true}))
}

func TestCountIsBoundedButBlameIsComplete(t *testing.T) {
	b := bricktest.New(t)
	for range healindex.Limit + 1 {
		b.File("dirty", "trusted.afr.data-client-2", 1)
	}
	b.File("xattrop", "trusted.afr.data-client-1", 1)
	for blame, blames := range map[bool][]string{false: nil, true: {"data-client-1", "data-client-2"}} {
		backlog := b.Read(healindex.Query{Kind: state.Replicate, Blame: blame})
		assert.Equal(t, healindex.Limit, backlog.Entries)
		assert.Equal(t, blames, backlog.Blames)
		assert.Len(t, backlog.Marks, 64)
	}
}

func TestDeepDirectoryIsFound(t *testing.T) {
	b := bricktest.New(t)
	parent, path := ondisk.RootGFID(), b.Path
	for range 60 {
		gfid := uuid.New()
		link := filepath.Join(b.Path, ".glusterfs", bricktest.Handle(gfid))
		require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
		require.NoError(t, os.Symlink("../../"+bricktest.Handle(parent)+"/d", link))
		parent, path = gfid, filepath.Join(path, "d")
	}
	require.NoError(t, os.MkdirAll(path, 0o700))
	b.Mark(path, "trusted.afr.data-client-1", 1)
	b.List("xattrop", parent.String())
	backlog := b.Read(healindex.Query{Kind: state.Replicate, Blame: true})
	assert.Equal(t, 1, backlog.Entries)
	assert.Equal(t, []string{"data-client-1"}, backlog.Blames)
	require.Len(t, backlog.Marks, 1)
	assert.Equal(t, parent, backlog.Marks[0].GFID)
}

func TestMissingBrickIsAnErrorNotAnEmptyBacklog(t *testing.T) {
	_, err := healindex.Read(t.Context(), healindex.Query{Path: t.TempDir(), Kind: state.Replicate})
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestADirectoryWithOnlyADataCountWaitsForNoHeal(t *testing.T) {
	b := bricktest.New(t)
	b.List("xattrop", ondisk.RootGFID().String())
	for entries, counts := range [][]byte{{3: 1, 11: 0}, {3: 1, 11: 1}} {
		require.NoError(t, unix.Setxattr(b.Path, ondisk.AFRPrefix+"new", counts, 0))
		assert.Equal(t, entries, b.Read(healindex.Query{Kind: state.Replicate, Now: time.Now()}).Entries)
	}
}
