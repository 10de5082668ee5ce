package rename

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// fillingPeers has a directory as "b" on one brick, as "a" on the whole ones, and not on an empty one.
type fillingPeers struct {
	Peers
	own, empty uuid.UUID
}

func (f fillingPeers) Names(_ context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
	a := wire.NameAnswer{IDs: make([]uuid.UUID, len(q.IDs)), Names: make([]wire.Names, len(q.Names))}
	name := wire.Name{Directory: ondisk.RootGFID(), Base: []byte("a")}
	switch q.Brick.ID {
	case f.empty:
		return a, nil
	case f.own:
		name.Base, a.IDs = []byte("b"), []uuid.UUID{{1}}
	}
	for i := range a.Names {
		a.Names[i] = wire.Names{Present: true, IsDir: true, Known: []wire.Name{name}}
	}
	return a, nil
}

func TestABrickThatIsBeingFilledDoesNotSpeakForItsSubvolume(t *testing.T) {
	b := state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}, Path: t.TempDir()}
	require.NoError(t, os.Mkdir(filepath.Join(b.Path, "b"), 0o700))
	next := state.Subvol{Slots: []state.Slot{{BrickRef: state.BrickRef{ID: uuid.New()}, Stage: state.Filling}, {}, {}}}
	r := NewWatch(status.Local{}, fillingPeers{own: b.ID, empty: next.Slots[0].ID}, nil)
	due := &renamesDue{walk: true, suspects: map[uuid.UUID][]wire.Name{}}
	require.NoError(t, r.find(t.Context(), b, next, due))
	require.Len(t, due.suspects, 1)
}
