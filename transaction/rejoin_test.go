package transaction

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestABrickThatJustCameBackDoesNotYetCoverForAnother(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		uptimes [3]time.Duration
		want    quorum.Health
	}{
		"started together":     {[3]time.Duration{2 * s, s, 0}, quorum.Healthy},
		"just back":            {[3]time.Duration{time.Hour, time.Hour, s}, quorum.Healing},
		"back for long enough": {[3]time.Duration{time.Hour, time.Hour, 5 * s}, quorum.Healthy},
	} {
		sv, answers := replica3().Subvols[0], Answers{}
		for i := range sv.Slots {
			sv.Slots[i].Name = string(rune('a' + i))
			answers[sv.Slots[i].PeerID] = Answer{Report: wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{
				sv.Slots[i].ID: {Online: true, Uptime: test.uptimes[i]},
			}}}
		}
		group := Group(sv, answers, Serving)
		require.Equal(t, test.want, group.Health(), name)
		require.Equal(t, test.want == quorum.Healthy, group.MayStop("a"), name)
		require.True(t, group.MayStop("c"), name)
	}
}
