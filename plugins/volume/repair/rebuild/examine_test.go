package rebuild

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestAFileIsDisputedUnlessEnoughFragmentsShareAVersion(t *testing.T) {
	agreed, differs, unlisted := uuid.New(), uuid.New(), uuid.New()
	require.ElementsMatch(t, []uuid.UUID{differs, unlisted},
		disputed([]map[uuid.UUID]string{{agreed: "1", differs: "2", unlisted: "1"}, {agreed: "1", differs: ""}}, 2))
}

func TestFragmentsThatLostBytesDoNotAgreeWithEachOther(t *testing.T) {
	file := uuid.New()
	survivors := []map[uuid.UUID]string{{file: wire.ShortFragment}, {file: wire.ShortFragment}}
	require.Equal(t, []uuid.UUID{file}, disputed(survivors, 2))
}
