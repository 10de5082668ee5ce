package shd

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyADropThatLastsIsOverdue(t *testing.T) {
	began := time.Now()
	d, overdue := drops(nil).seen([]string{"first"}, began)
	require.False(t, overdue)
	d, overdue = d.seen([]string{"second"}, began.Add(dropTimeout))
	require.False(t, overdue, "the first has ended")
	_, overdue = d.seen([]string{"second", "third"}, began.Add(2*dropTimeout))
	require.True(t, overdue)
}

func TestDropsThatEndOneByOneAreNotOverdue(t *testing.T) {
	var d drops
	now, threads := time.Now(), []string{"a", "b", "c", "d"}
	for ; len(threads) > 0; threads, now = threads[1:], now.Add(dropTimeout) {
		var overdue bool
		d, overdue = d.seen(threads, now)
		require.False(t, overdue, threads)
	}
}

type fakeDaemon struct{ ending error }

func (d fakeDaemon) Err() error { return d.ending }

func TestOnlyALiveDaemonIsDropping(t *testing.T) {
	require.False(t, new(Keeper).Dropping())
	var d drops
	require.False(t, d.pendingIn(fakeDaemon{}))
	d, _ = d.seen([]string{"thread"}, time.Now())
	require.True(t, d.pendingIn(fakeDaemon{}))
	require.False(t, d.pendingIn(fakeDaemon{ending: errors.New("it ended")}))
}
