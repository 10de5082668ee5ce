package scrub

import (
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

func TestARequestedWalkIsRepeatedUntilItSucceedsAndNoLonger(t *testing.T) {
	id, now, unreadable := uuid.New(), time.Now(), errors.New("unreadable")
	var o walkRequest
	due := func() (due bool) {
		o, due = o.asked(id, now)
		return due
	}
	require.True(t, due())
	require.False(t, due(), "an attempt is under way")

	o = o.ended(ondisk.ErrUnwanted, now)
	require.True(t, due())
	require.Equal(t, walkRequest{id: id}, o, "an interruption is neither a success nor a failure")

	o = o.ended(unreadable, now)
	require.False(t, due())
	now = now.Add(walkRetry)
	require.True(t, due())
	require.False(t, due())
	require.Equal(t, walkRequest{id: id, err: unreadable}, o, "the failure stands during the retry")

	o, now = o.ended(nil, now), now.Add(walkRetry)
	require.False(t, due())
	require.Equal(t, walkRequest{id: id, done: true}, o)

	id = uuid.New()
	require.True(t, due())
	require.False(t, o.done)
}
