package voters

import (
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/quorum"
)

func TestTheLogNamesTheMissingVotersOnceForEachChange(t *testing.T) {
	log, hook := test.NewNullLogger()
	b := statusLogger{log: log}
	c := quorum.Cluster{Seats: []quorum.Seat{{ID: "a", Healthy: true}, {ID: "b"}, {ID: "c"}}}
	b.update(c, false)
	b.update(c, true)
	b.update(c, true)
	require.Len(t, hook.Entries, 1)
	require.Contains(t, hook.LastEntry().Message, "waiting for b, c")

	c.Seats[1].Reason = quorum.ProcessNotReady
	b.update(c, true)
	require.Len(t, hook.Entries, 2)
	require.Equal(t, quorum.ProcessNotReady, hook.LastEntry().Data["reason"])
}
