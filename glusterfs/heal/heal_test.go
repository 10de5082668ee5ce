package heal

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestMain(m *testing.M) { testns.Main(m) }

// brick is a directory laid out as GlusterFS does it.
type brick struct {
	t    *testing.T
	path string
}

func newBrick(t *testing.T) brick {
	testns.Require(t) // trusted attributes take root
	b := brick{t, t.TempDir()}
	b.list("xattrop", "xattrop-"+uuid.NewString())
	return b
}

func (b brick) create(path string) string {
	require.NoError(b.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(b.t, os.WriteFile(path, nil, 0o600))
	return path
}

func (b brick) list(index, name string) {
	b.create(filepath.Join(b.path, ".glusterfs/indices", index, name))
}

func handle(gfid uuid.UUID) string {
	id := gfid.String()
	return filepath.Join(id[:2], id[2:4], id)
}

func (b brick) file(index, attribute string, count uint64) {
	gfid := uuid.New()
	b.mark(b.create(filepath.Join(b.path, ".glusterfs", handle(gfid))), attribute, count)
	b.list(index, gfid.String())
}

func (b brick) mark(path, attribute string, count uint64) {
	require.NoError(b.t, unix.Setxattr(path, attribute, binary.BigEndian.AppendUint64(nil, count), 0))
}

func (b brick) read(q Query) Backlog {
	q.Path = b.path
	backlog, err := Read(b.t.Context(), q)
	require.NoError(b.t, err)
	return backlog
}

func TestOpenWriteCountsOnlyOnceItCannotFinish(t *testing.T) {
	for kind, mark := range map[state.SubvolKind][2]string{
		state.Replicate: {"dirty", replicaDirty}, state.Disperse: {"xattrop", disperseDirty},
	} {
		b, now := newBrick(t), time.Now()
		b.file(mark[0], mark[1], 1)
		assert.Zero(t, b.read(Query{Kind: kind, Now: now}), "in flight")
		assert.Equal(t, 1, b.read(Query{Kind: kind, Now: now.Add(time.Minute)}).Entries, "abandoned")
		assert.Equal(t, 1, b.read(Query{Kind: kind, Now: now, Started: now.Add(time.Minute)}).Entries, "older than the process")
	}
}

func TestAHealThatFailsDoesNotMakeAnAbandonedWriteLookNew(t *testing.T) {
	b, gfid, sightings := newBrick(t), uuid.New(), &Sightings{}
	file := b.create(filepath.Join(b.path, ".glusterfs", handle(gfid)))
	b.mark(file, disperseDirty, 1)
	b.list("xattrop", gfid.String())
	first, err := MarksAt(file)
	require.NoError(t, err)
	// touch repeats a change until the file's times show it.
	touch := func(change func()) {
		require.Eventually(t, func() bool {
			change()
			now, err := MarksAt(file)
			return err == nil && now.Changed.After(first.Changed)
		}, time.Minute, time.Millisecond)
	}
	later := Query{Kind: state.Disperse, Now: first.Changed.Add(SettleTime + 1), Sightings: sightings}
	require.Zero(t, b.read(Query{Kind: state.Disperse, Now: first.Changed, Sightings: sightings}).Entries)

	touch(func() { _ = os.Chmod(file, 0o600) })
	assert.Zero(t, b.read(Query{Kind: state.Disperse, Now: later.Now}).Entries, "by its times alone")
	assert.Equal(t, 1, b.read(later).Entries)

	touch(func() { _ = os.WriteFile(file, []byte("more"), 0) })
	assert.Zero(t, b.read(later).Entries, "written again")
}

func TestRepeatedlyMarkedFragmentCountsAtOnce(t *testing.T) {
	b := newBrick(t)
	b.file("xattrop", disperseDirty, 2)
	got := b.read(Query{Kind: state.Disperse, Now: time.Now(), Blame: true})
	assert.Len(t, got.Fragments, 1)
	assert.Equal(t, Backlog{Entries: 1, Fragments: got.Fragments}, got)
}

func TestOnlyADispersedDirectoryThatIsBehindAndInUseIsNamed(t *testing.T) {
	b, now := newBrick(t), time.Now()
	b.file("xattrop", disperseDirty, 2)
	assert.Nil(t, b.read(Query{Kind: state.Disperse, Now: now}).Changing, "a file")
	b.mark(b.path, disperseDirty, 1)
	b.list("xattrop", uuid.UUID{15: 1}.String())
	require.NoError(t, os.Chtimes(b.path, now, now))
	assert.Equal(t, "/", string(b.read(Query{Kind: state.Disperse, Now: now}).Changing))
	assert.Nil(t, b.read(Query{Kind: state.Disperse, Now: now.Add(time.Minute)}).Changing, "at rest")
	assert.Nil(t, b.read(Query{Kind: state.Replicate, Now: now}).Changing, "a replica")
}

func TestStaleEntriesDoNotCount(t *testing.T) {
	b := newBrick(t)
	b.list("xattrop", uuid.NewString())
	b.file("xattrop", "trusted.afr.data-client-1", 0)
	assert.Zero(t, b.read(Query{Kind: state.Replicate, Now: time.Now().Add(time.Hour), Blame: true}))
}

func TestCountIsBoundedButBlameIsComplete(t *testing.T) {
	b := newBrick(t)
	for range Limit + 1 {
		b.file("dirty", "trusted.afr.data-client-2", 1)
	}
	b.file("xattrop", "trusted.afr.data-client-1", 1)
	for blame, blames := range map[bool][]string{false: nil, true: {"data-client-1", "data-client-2"}} {
		backlog := b.read(Query{Kind: state.Replicate, Blame: blame})
		assert.Equal(t, Limit, backlog.Entries)
		assert.Equal(t, blames, backlog.Blames)
		assert.Len(t, backlog.Marks, 64)
	}
}

func TestDeepDirectoryIsFound(t *testing.T) {
	b := newBrick(t)
	parent, path := uuid.UUID{15: 1}, b.path
	for range 60 {
		gfid := uuid.New()
		link := filepath.Join(b.path, ".glusterfs", handle(gfid))
		require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
		require.NoError(t, os.Symlink("../../"+handle(parent)+"/d", link))
		parent, path = gfid, filepath.Join(path, "d")
	}
	require.NoError(t, os.MkdirAll(path, 0o700))
	b.mark(path, "trusted.afr.data-client-1", 1)
	b.list("xattrop", parent.String())
	backlog := b.read(Query{Kind: state.Replicate, Blame: true})
	assert.Equal(t, 1, backlog.Entries)
	assert.Equal(t, []string{"data-client-1"}, backlog.Blames)
	require.Len(t, backlog.Marks, 1)
	assert.Equal(t, parent, backlog.Marks[0].GFID)
}

func TestMissingBrickIsAnErrorNotAnEmptyBacklog(t *testing.T) {
	_, err := Read(t.Context(), Query{Path: t.TempDir(), Kind: state.Replicate})
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestADirectoryWithOnlyADataCountWaitsForNoHeal(t *testing.T) {
	b := newBrick(t)
	b.list("xattrop", uuid.UUID{15: 1}.String())
	for entries, counts := range [][]byte{{3: 1, 11: 0}, {3: 1, 11: 1}} {
		require.NoError(t, unix.Setxattr(b.path, replicaPrefix+"new", counts, 0))
		assert.Equal(t, entries, b.read(Query{Kind: state.Replicate, Now: time.Now()}).Entries)
	}
}
