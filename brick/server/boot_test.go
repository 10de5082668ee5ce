package server

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhichMountsWaitAfterABoot(t *testing.T) {
	for name, c := range map[string]struct {
		mountWait
		waits bool
	}{
		"the peer's own, while it is alone":          {mountWait{ownHost: true}, true},
		"the peer's own, if only others have quorum": {mountWait{ownHost: true, since: time.Minute}, false},
		"another host's, while the bricks start":     {mountWait{quorate: true, subvols: 1}, true},
		"another host's, if the bricks stay away":    {mountWait{quorate: true, since: time.Minute, subvols: 1}, false},
		"the peer's own, if the bricks stay away":    {mountWait{ownHost: true, quorate: true, since: time.Hour, subvols: 1}, true},
		"the peer's own, while a subvolume starts":   {mountWait{ownHost: true, quorate: true, serving: 1, subvols: 2}, true},
		"the peer's own, if one subvolume stays away": {
			mountWait{ownHost: true, quorate: true, since: time.Minute, serving: 1, subvols: 2}, false,
		},
		"the peer's own, once the volume serves": {mountWait{ownHost: true, quorate: true, serving: 2, subvols: 2}, false},
	} {
		assert.Equal(t, c.waits, c.mountWait.waits(), name)
	}
}
