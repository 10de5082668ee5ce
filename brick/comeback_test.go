package brick

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhichMountsWaitAfterABoot(t *testing.T) {
	for name, c := range map[string]struct {
		prospect
		waits bool
	}{
		"the peer's own, while it is alone":           {prospect{ownHost: true}, true},
		"the peer's own, if only others have quorum":  {prospect{ownHost: true, since: time.Minute}, false},
		"another host's, while the bricks start":      {prospect{quorate: true, subvols: 1}, true},
		"another host's, if the bricks stay away":     {prospect{quorate: true, since: time.Minute, subvols: 1}, false},
		"the peer's own, if the bricks stay away":     {prospect{ownHost: true, quorate: true, since: time.Hour, subvols: 1}, true},
		"the peer's own, while a subvolume starts":    {prospect{ownHost: true, quorate: true, serving: 1, subvols: 2}, true},
		"the peer's own, if one subvolume stays away": {prospect{ownHost: true, quorate: true, since: time.Minute, serving: 1, subvols: 2}, false},
		"the peer's own, once the volume serves":      {prospect{ownHost: true, quorate: true, serving: 2, subvols: 2}, false},
	} {
		assert.Equal(t, c.waits, c.prospect.waits(), name)
	}
}
