package member

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
)

func TestTheLinkPrefersAVoterWithALeaderThenItsOwnThenTheOneInUse(t *testing.T) {
	type seen = map[uuid.UUID]mesh.PeerStatus
	self, other, current := uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{4}
	voter := func(leader uint64) mesh.PeerStatus {
		return mesh.PeerStatus{Prompt: true, Heartbeat: mesh.Heartbeat{Member: mesh.Member{Serving: true, Leader: leader}}}
	}
	led, unled, slow, learner := voter(1), voter(0), voter(1), voter(1)
	slow.Prompt, learner.Member.Learner = false, true
	for name, c := range map[string]struct {
		seen seen
		want uuid.UUID
	}{
		"its own":                   {seen{self: led, current: led, other: led}, self},
		"the one in use":            {seen{current: led, other: led}, current},
		"one that has a leader":     {seen{self: unled, current: unled, other: led}, other},
		"not one that is slow":      {seen{current: slow, other: unled}, other},
		"not a learner":             {seen{self: learner, other: led}, other},
		"its own if none is led":    {seen{self: unled, current: unled}, self},
		"no change if none answers": {seen{other: slow}, current},
	} {
		assert.Equal(t, c.want, chooseVoter(self, current, c.seen), name)
	}
}
