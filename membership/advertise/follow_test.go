package advertise

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/address"
)

func TestNewsOfOtherPeersIsNoReasonToBeCalledBack(t *testing.T) {
	last := look{Situation: Situation{Hosts: Hosts{Told: "node1", Home: "node1"}}, at: time.Unix(0, 0)}
	soon := last
	soon.at = last.at.Add(time.Second)
	require.True(t, soon.repeats(last))

	for reason, change := range map[string]func(*look){
		"time has passed":        func(l *look) { l.at = last.at.Add(PollInterval) },
		"nobody reached it":      func(l *look) { l.Unreached = time.Second },
		"a first peer answers":   func(l *look) { l.heard = true },
		"a second peer joins":    func(l *look) { l.Untried = true },
		"it has another address": func(l *look) { l.Machine = address.Machine{netip.MustParsePrefix("10.0.0.1/24")} },
	} {
		now := soon
		change(&now)
		require.False(t, now.repeats(last), reason)
	}
}
