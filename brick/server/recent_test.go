package server

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

func TestAChangeIsRecentForItsOwnClientsWhileOneMayBeChangingServers(t *testing.T) {
	r, now := recentChanges{volfiles: map[volfile.ID]time.Time{}}, time.Now()
	data, other := volfile.ClientID("data"), volfile.ClientID("other")
	r.note(map[volfile.ID]bool{data: true}, false, now)
	assert.True(t, r.has(data, now.Add(serverChangeTime)))
	assert.False(t, r.has(other, now))

	now = now.Add(serverChangeTime + time.Second)
	assert.False(t, r.has(data, now))
	r.note(nil, true, now)
	assert.True(t, r.has(other, now))
	assert.Empty(t, r.volfiles)
}
