package heal

import (
	"context"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/glfsheal"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// markedBricks answers with the marks of one file.
type markedBricks struct {
	Healers
	marks map[uuid.UUID]*wire.Marks
}

func (b markedBricks) Identify(_ context.Context, q wire.FileQuery) ([]wire.File, error) {
	return []wire.File{{Marks: b.marks[q.Brick.ID]}}, nil
}

func TestTheMarksDecideWhetherAFileThatIsCalledUndisputedWasResolved(t *testing.T) {
	const undisputed = glfsheal.Failure("Healing /f failed: File not in split-brain")
	a, b := state.Slot{Name: "a"}, state.Slot{Name: "b"}
	a.ID, b.ID = uuid.New(), uuid.New()
	elsewhere := state.Subvol{Kind: state.Replicate, Slots: []state.Slot{{Name: "c"}, {Name: "d"}}}
	v := state.Volume{Subvols: []state.Subvol{elsewhere, {Kind: state.Replicate, Slots: []state.Slot{a, b}}}}
	split := [2]*wire.Marks{{Data: []string{"b"}}, {Data: []string{"a"}, Metadata: []string{"a"}}}
	behind := [2]*wire.Marks{{}, {Metadata: []string{"a"}}}

	for name, c := range map[string]struct {
		before, after [2]*wire.Marks
		said          error
		want          string
	}{
		"resolved":       {split, behind, undisputed, ""},
		"never disputed": {behind, behind, undisputed, "not in split-brain"},
		"still disputed": {split, split, undisputed, "chose no copy"},
		"brick gone":     {split, [2]*wire.Marks{{}, nil}, undisputed, "does not answer"},
		"other failure":  {split, behind, glfsheal.Failure("Healing /f failed: No bigger file"), "No bigger file"},
	} {
		marks := map[uuid.UUID]*wire.Marks{a.ID: c.before[0], b.ID: c.before[1]}
		err := New(Config{Healers: markedBricks{marks: marks}}).resolveFile(t.Context(), v, wire.File{}, func() error {
			marks[a.ID], marks[b.ID] = c.after[0], c.after[1]
			return c.said
		})
		if c.want == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, c.want, name)
		}
	}
}
