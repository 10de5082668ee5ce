package voters

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestAMemberIsHeardOnlyWhileItWorks(t *testing.T) {
	timing := quorum.Timing{Lease: 5 * time.Second, UnknownGrace: time.Minute, NotReadyGrace: time.Hour}
	start, peer, other := time.Unix(1000, 0), uuid.UUID{1}, uuid.UUID{2}
	serving := mesh.Member{ID: 1, Phase: mesh.Running, Serving: true, Leader: 2}
	copying := mesh.Member{ID: 1, Phase: mesh.Running, Leader: 2}
	leaderless := mesh.Member{ID: 1, Phase: mesh.Running, Serving: true}
	answer := func(m mesh.Member, at time.Time) mesh.PeerStatus {
		return mesh.PeerStatus{Heartbeat: mesh.Heartbeat{Member: m}, Heard: at, Reachable: true, Prompt: true}
	}
	says := func(m mesh.Member) func(time.Time) mesh.PeerStatus {
		return func(now time.Time) mesh.PeerStatus { return answer(m, now) }
	}
	silent := func(refused bool) func(time.Time) mesh.PeerStatus {
		return func(time.Time) mesh.PeerStatus {
			return mesh.PeerStatus{Heartbeat: mesh.Heartbeat{Member: serving}, Heard: start, Refused: refused}
		}
	}
	for name, test := range map[string]struct {
		learner, noLeader bool
		after             time.Duration
		seen              func(time.Time) mesh.PeerStatus
		want              quorum.Reason
	}{
		"it serves":                     {after: time.Hour, seen: says(serving), want: quorum.LeaseSucceeded},
		"it is silent within its lease": {after: 4 * time.Second, seen: silent(false), want: quorum.LeaseSucceeded},
		"it is silent for longer":       {after: 6 * time.Second, seen: silent(false), want: quorum.LeaseExpired},
		"it is silent beyond the grace": {after: 66 * time.Second, seen: silent(false), want: quorum.UnknownGracePeriodExceeded},
		"its host refuses":              {after: time.Second, seen: silent(true), want: quorum.ProcessNotReady},
		"its daemon runs no member":     {after: time.Second, seen: says(mesh.Member{}), want: quorum.ProcessNotReady},
		"its daemon runs another member": {
			after: time.Second, seen: says(mesh.Member{ID: 9, Phase: mesh.Running}), want: quorum.ProcessNotReady,
		},
		"its data is lost":                {after: time.Second, seen: says(mesh.Member{ID: 1, Phase: mesh.Lost}), want: quorum.ProcessNotReady},
		"it alone has no leader":          {after: 6 * time.Second, seen: says(leaderless), want: quorum.LeaseExpired},
		"nobody has a leader":             {noLeader: true, after: time.Hour, seen: says(leaderless), want: quorum.LeaseSucceeded},
		"a learner has yet to start":      {learner: true, after: time.Second, seen: says(mesh.Member{}), want: quorum.LeaseSucceeded},
		"a learner never starts":          {learner: true, after: 6 * time.Second, seen: says(mesh.Member{}), want: quorum.LeaseExpired},
		"a learner copies the store":      {learner: true, after: time.Minute, seen: says(copying), want: quorum.LeaseSucceeded},
		"a learner never gets its copy":   {learner: true, after: learnerTimeout, seen: says(copying), want: quorum.UnknownGracePeriodExceeded},
		"a learner waits for a free seat": {learner: true, after: time.Hour, seen: says(serving), want: quorum.LeaseSucceeded},
	} {
		seat, p := state.Seat{PeerID: peer, MemberID: 1, Learner: test.learner}, &liveness{}
		p.observe([]state.Seat{seat}, map[uuid.UUID]mesh.PeerStatus{peer: answer(serving, start)}, start)
		now := start.Add(test.after)
		seen := map[uuid.UUID]mesh.PeerStatus{peer: test.seen(now)}
		if !test.noLeader {
			seen[other] = answer(serving, now)
		}
		assert.Equal(t, test.want, timing.Judge(p.observe([]state.Seat{seat}, seen, now)[seat].live, now).Reason, name)
	}
}

func TestAMemberIsDownSinceTheFirstRefusal(t *testing.T) {
	seat, p, start := state.Seat{PeerID: uuid.UUID{1}, MemberID: 1}, &liveness{}, time.Unix(1000, 0)
	down := func(refused bool, after time.Duration) time.Time {
		return p.observe([]state.Seat{seat}, map[uuid.UUID]mesh.PeerStatus{seat.PeerID: {Refused: refused}}, start.Add(after))[seat].live.Down
	}
	assert.Equal(t, start, down(true, 0))
	assert.Equal(t, start, down(true, time.Minute))
	assert.Zero(t, down(false, time.Hour))
}
