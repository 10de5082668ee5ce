package heal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The first is sparse, a heal has filled the second's holes, and that of the third ended short.
func TestATrimDropsNoRecordedBytesThatKFragmentsHold(t *testing.T) {
	const size = 2 * 5 * block
	s := stripes{k: 2, fragments: []wire.Fragment{drawn(2, size, "x...x"), drawn(2, size, "xxxxx"), noRoom(drawn(2, size, "xxxx."))}}
	for i, m := range s.trim() {
		t.Errorf("fragment %d: holes %v, sink %v", i, m.Holes, m.Record.Version >= SinkBit)
	}
	v, _ := s.judge()
	require.Equal(t, leave, v)
}
