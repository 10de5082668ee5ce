package report

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestABrickThatIsDownWithoutQuorumSaysWhyItEndedAndWhyItWaits(t *testing.T) {
	waits := "work on the brick must wait: " + store.ErrNoQuorum.Error()
	killed, unconfirmed := errors.New("killed"), fmt.Errorf("confirm the records: %w", store.ErrNoQuorum)
	for _, c := range []struct {
		fault   error
		quorate bool
		want    string
	}{
		{nil, true, ""},
		{nil, false, waits},
		{killed, true, "killed"},
		{killed, false, "killed; " + waits},
		{unconfirmed, false, unconfirmed.Error()},
	} {
		require.Equal(t, c.want, describe(status.Record{Wanted: true}, status.Brick{Fault: c.fault}, c.quorate).Error)
	}
}
