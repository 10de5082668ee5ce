package heal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestAFragmentThatWasHealedBeforeItsSparseFileGrewIsLeftAlone(t *testing.T) {
	const size = 2 * 5 * block
	s := stripes{k: 2, fragments: []wire.Fragment{drawn(2, size, "x.x.x"), drawn(2, size, "x.x.x"), drawn(2, size, "xxx.x")}}
	for i, m := range s.trim() {
		require.Less(t, m.Record.Version, uint64(SinkBit), "fragment %d", i)
	}
}
