package description

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestADescriptionHasThePoolsFormatAndOutlastsARise(t *testing.T) {
	v, b, sibling := fake.TwoBricks(uuid.New())
	b.Path, b.DeviceID = filepath.Join(t.TempDir(), "brick"), uuid.New()
	keepAt := func(format int) int {
		require.NoError(t, Keep(store.NewSnapshot(state.Pool{Format: format}, v, b, sibling), b))
		d, err := Read(b)
		require.NoError(t, err)
		return d.Format
	}
	require.Equal(t, state.FirstFormat, keepAt(state.FirstFormat))
	require.Equal(t, state.FirstFormat, keepAt(state.Format), "a rise alone writes nothing")
	v.Metadata = map[string]string{"owner": "sales"}
	require.Equal(t, state.Format, keepAt(state.Format))
	require.Equal(t, state.FirstFormat, keepAt(state.FirstFormat), "an older backup was restored")
}

func TestADescriptionFollowsItsVolumeAndHoldsNoLogin(t *testing.T) {
	self := uuid.New()
	v, b, sibling := fake.TwoBricks(self)
	v.Login, v.Pending = state.Login{Username: "someone", Password: "hunter2"}, true
	b.Path, b.DeviceID = filepath.Join(t.TempDir(), "brick"), uuid.New()
	keep := func() (os.FileInfo, string) {
		require.NoError(t, Keep(store.NewSnapshot(v, b, sibling), b))
		info, err := os.Stat(pathOf(b))
		require.NoError(t, err)
		text, err := os.ReadFile(pathOf(b))
		require.NoError(t, err)
		return info, string(text)
	}
	first, text := keep()
	require.NotContains(t, text, "someone")
	require.NotContains(t, text, "hunter2")

	old := v
	v.Pending, v.State, v.StateChanges, b.Provisioned = false, state.Stopped, 2, !b.Provisioned
	second, _ := keep()
	require.True(t, os.SameFile(first, second), "neither a create nor a start writes it again")
	require.Empty(t, Outdated(self, nil, store.Event{Old: old, New: v}))

	v.Metadata = map[string]string{"owner": "sales"}
	require.Equal(t, []uuid.UUID{b.ID}, Outdated(self, nil, store.Event{Old: old, New: v}))
	_, text = keep()
	require.Contains(t, text, "sales")

	require.NoError(t, os.WriteFile(pathOf(b), []byte(`{"format":99}`), 0o600))
	require.ErrorContains(t, Keep(store.NewSnapshot(v, b, sibling), b), "upgrade glusterd2")
}
