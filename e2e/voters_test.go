package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestStatusesAndConditionsFollowTheMembers(t *testing.T) {
	// A shorter lease can lapse on a busy machine, which writes to the store. The
	// first grace is the time that two peers have to report a member as Unknown.
	const lease, lastGrace = 5 * time.Second, 2 * time.Second
	p := newPool(t, pool.Spec{Peers: 3, Flags: []string{"--lease-ttl", lease.String(), "--unknown-grace", "9s", "--not-ready-grace", lastGrace.String()}})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	revision := func() int64 {
		backup, err := a.API.CreateBackup(t.Context())
		require.NoError(t, err)
		return backup.Revision
	}
	awaitConditions("True/Quorate", "True/AllMembersReady", a, b, c)
	idle, formed := revision(), time.Now()
	for _, via := range p.Peers {
		via.AwaitStatusThat("a backup exists", func(s api.ClusterStatus) bool {
			return verdicts(s)[api.ConditionBackupReady] == "True/BackupSucceeded"
		})
	}
	holdsFor(2*lease, func() { awaitSeat(c, api.MemberReady, "LeaseSucceeded", a, b, c) })
	require.Equal(t, idle, revision(), "an idle pool writes nothing")

	c.Freeze()
	awaitSeat(c, api.MemberUnknown, "LeaseExpired", a, b)
	awaitConditions("True/Quorate", "False/NotAllMembersReady", a, b)
	status := awaitSeat(c, api.MemberNotReady, "UnknownGracePeriodExceeded", a, b)
	require.Zero(t, status.FaultTolerance)
	err := a.API.RemovePeer(t.Context(), b.ID)
	requireRefusal(t, err, "healthy voter", "2 of 3")
	requireRefusal(t, a.API.ForceRemovePeer(t.Context(), b.ID), "healthy voter")
	requireRefusal(t, a.API.RemovePeer(t.Context(), c.ID), "offline", "force")
	// Its last grace runs out, and there is no spare.
	holdsFor(lastGrace+2*time.Second, func() {
		status, err := a.API.ClusterStatus(t.Context())
		require.NoError(t, err)
		require.Equal(t, []string{"a", "b", "c"}, pool.VoterNames(status))
	})

	b.KillDaemon()
	awaitSeat(b, api.MemberNotReady, "ProcessNotReady", a)
	awaitConditions("False/QuorumLost", "False/NotAllMembersReady", a)
	b.StartDaemon()
	awaitConditions("True/Quorate", "False/NotAllMembersReady", a, b)
	c.Thaw()
	awaitSeat(c, api.MemberReady, "LeaseSucceeded", a, b, c)
	awaitConditions("True/Quorate", "True/AllMembersReady", a, b, c)
	require.Empty(t, stepsSince(p, formed))

	// Heartbeats and etcd both still take it for a live member.
	c.Freeze()
	requireRefusal(t, a.API.RemovePeer(t.Context(), b.ID), "healthy voter")
	c.Thaw()
}

func TestVotersScaleUpAndDownThroughLearnersAndSpreadOverZones(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a := p.Peers[0]
	scale := func(count int) {
		t.Helper()
		status, err := p.Peers[1].API.SetVoters(t.Context(), count)
		require.NoError(t, err)
		require.Equal(t, count, status.DesiredVoters)
		p.AwaitVoters(count)
	}
	p.AwaitVoters(1)
	require.Empty(t, memberSteps(p), "a pool of two keeps one voter")
	for _, body := range []string{`{"count":0}`, `{"count":2}`, `{"count":-1}`, `{"count":7}`, `{"count":"3"}`, `{}`, `{"count":3}`} {
		status, answer, err := a.Do(t.Context(), http.MethodPut, "/v1/cluster/voters", body)
		require.NoError(t, err)
		require.Equal(t, http.StatusBadRequest, status, "%s: %s", body, answer)
	}

	scale(1)
	for range 4 {
		joiner := p.NewPeer()
		joiner.StartDaemon()
		a.Add(joiner)
	}
	require.Empty(t, memberSteps(p), "the operator's choice stands")
	zones := map[*pool.Peer]string{}
	for i, zone := range []string{"east", "east", "east", "east", "west", "north"} {
		zones[p.Peers[i]] = zone
		_, err := a.API.EditPeer(t.Context(), p.Peers[i].ID, api.PeerEditRequest{Zone: zone})
		require.NoError(t, err)
	}
	for _, count := range []int{3, 5, 3} {
		scale(count)
		voters, _ := p.Seated()
		covered := map[string]bool{}
		for _, voter := range voters {
			covered[zones[voter]] = true
		}
		require.Len(t, covered, 3, "zones of %d voters", count)
	}
	scale(1)

	var verbs []string
	for _, step := range memberSteps(p) {
		verbs = append(verbs, strings.Fields(step)[0])
	}
	require.Equal(t, []string{"add", "add", "promote", "promote", "add", "promote", "add", "promote", "remove", "remove", "remove"}, verbs[:11])
	for _, via := range p.Peers {
		// A step is logged by whichever peer led when it was taken.
		require.NotRegexp(t, "peer="+via.Name()+" step=remove", via.Console(), "a leader keeps its seat")
		_, err := via.API.EditPeer(t.Context(), via.ID, api.PeerEditRequest{Zone: "any"})
		require.NoError(t, err, "a former voter serves on")
	}
}

func TestAHealthyVoterLeavesAfterItsSuccessorVotesAndTheCountNeverFalls(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a, b := p.Peers[0], p.Peers[1]
	require.NoError(t, b.API.RemovePeer(t.Context(), a.ID), "remove the sole voter")
	awaitSteps(t, p, 0, "add learner b", "promote b", "hand over b", "remove a")
	a.AwaitLone()
	b.Add(a)
	for range 2 {
		joiner := p.NewPeer()
		joiner.StartDaemon()
		b.Add(joiner)
	}

	for _, leading := range []bool{false, true} {
		p.AwaitVoters(3)
		voters, spares := p.Seated()
		leaver, spare, before := p.Leader(), spares[0], len(memberSteps(p))
		if !leading {
			leaver = allBut(voters, leaver)[0]
		}
		require.NoError(t, spare.API.RemovePeer(t.Context(), leaver.ID))
		leaver.AwaitLone()
		spare.Add(leaver)
		want := []string{"add learner " + spare.Name(), "promote " + spare.Name()}
		if leading {
			want = append(want, "hand over "+p.Leader().Name())
		}
		awaitSteps(t, p, before, append(want, "remove "+leaver.Name())...)
	}

	voters, spares := p.Seated()
	via, gone := voters[0], []*pool.Peer{spares[0], voters[2]}
	for _, leaver := range gone {
		require.NoError(t, via.API.RemovePeer(t.Context(), leaver.ID))
		leaver.AwaitLone()
	}
	staysAtTwo := func() {
		status, err := via.API.ClusterStatus(t.Context())
		require.NoError(t, err)
		require.Equal(t, []int{2, 3}, []int{status.Voters, status.DesiredVoters})
	}
	holdsFor(2*time.Second, staysAtTwo)
	via.Add(gone[0])
	via.AwaitStatusThat("a third peer makes a third voter", func(s api.ClusterStatus) bool { return s.Voters == 3 })
	require.NoError(t, via.API.RemovePeer(t.Context(), gone[0].ID))
	staysAtTwo()
	via.CLI("cluster", "voters", "1")
	p.AwaitVoters(1)
}

func TestMembersWithNoRecordAndRecordsWithNoMemberAreDropped(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 4})
	voters, spares := p.Seated()
	spare, before := spares[0], len(memberSteps(p))
	etcd := etcdOf(t, p, voters[0], voterCertificate(t, voters[0]))

	// Each is what a leader leaves if it dies between etcd's list and the record.
	pool.Eventually(t, "etcd takes a learner", func(ctx context.Context) error {
		_, err := etcd.MemberAddAsLearner(ctx, []string{"https://" + spare.Address(pool.EtcdPeerPort)})
		return err
	})
	awaitSteps(t, p, before, "remove")
	seats, _, _ := strings.Cut(storedKeys(t, etcd, "/seats/")[0], "seats/")
	_, err := etcd.Put(t.Context(), seats+"seats/"+spare.ID.String(), fmt.Sprintf(`{"peer-id":%q,"member-id":7}`, spare.ID))
	require.NoError(t, err)
	awaitSteps(t, p, before, "remove", "drop record "+spare.Name())

	p.AwaitVoters(3)
	members, err := etcd.MemberList(t.Context())
	require.NoError(t, err)
	require.Len(t, members.Members, 3)
	require.Len(t, storedKeys(t, etcd, "/seats/"), 3)

	// The spare is none the worse for it.
	require.NoError(t, spare.API.RemovePeer(t.Context(), voters[1].ID))
	voters[1].StopDaemon()
	p.AwaitVoters(3)
}

func TestADeadLearnerIsEvictedAndJoinsAtOnceAllFinish(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a, victim := p.Peers[0], p.NewPeer()
	joiners := []*pool.Peer{p.NewPeer(), p.NewPeer(), p.NewPeer(), p.NewPeer()}
	pool.StartDaemons(append(joiners, victim)...)
	added := make(chan error, len(joiners))
	add := func(via, joiner *pool.Peer, outcome chan<- error) {
		_, err := via.API.AddPeer(t.Context(), api.PeerAddRequest{Addresses: []string{joiner.Name()}})
		outcome <- err
	}

	victim.ShutPort(pool.EtcdPeerPort)
	interrupted := make(chan error, 1)
	go add(a, victim, interrupted)
	a.AwaitStatusThat("the joiner is a learner", func(s api.ClusterStatus) bool { return seatOf(s, victim).Role == api.RoleLearner })
	victim.PowerOff()
	for i, joiner := range joiners {
		go add(p.Peers[i%2], joiner, added)
	}
	for range joiners {
		require.NoError(t, <-added)
	}
	if err := <-interrupted; err != nil {
		require.Equal(t, http.StatusServiceUnavailable, client.StatusOf(err), err)
	}
	p.AwaitVoters(3)
	require.Contains(t, memberSteps(p), "remove "+victim.Name())
	require.NotContains(t, memberSteps(p), "promote "+victim.Name())
	for _, via := range p.Live() {
		require.ElementsMatch(t, namesOf(p.Peers...), peerNames(t, via, client.Filter{}))
	}
}

func TestAPoolThatWasStoppedFormsAgainInAnyOrder(t *testing.T) {
	// The orders count the voters first, from 0.
	for _, test := range []struct {
		peers, voters int
		orders        [][]int
	}{
		{1, 1, [][]int{{0}}},
		{2, 1, [][]int{{1, 0}, {0, 1}}},
		{3, 3, [][]int{{2, 0, 1}, {1, 2, 0}}},
		{5, 5, [][]int{{4, 2, 0, 3, 1}}},
		{5, 3, [][]int{{4, 1, 3, 2, 0}}},
	} {
		t.Run(fmt.Sprintf("%d peers with %d voters", test.peers, test.voters), func(t *testing.T) {
			p := newPool(t, pool.Spec{Peers: test.peers, Flags: []string{"--lease-ttl", quickLease.String()}})
			p.Peers[0].CLI("cluster", "voters", fmt.Sprint(test.voters))
			p.AwaitVoters(test.voters)
			voters, clients := p.Seated()
			ranked, formed := slices.Concat(voters, clients), time.Now()

			for round, order := range test.orders {
				for _, peer := range p.Peers {
					peer.StopDaemon()
				}
				missing := voters
				for _, i := range order {
					peer, logged := ranked[i], len(ranked[i].Console())
					peer.StartDaemon()
					if missing = allBut(missing, peer); 2*len(missing) < len(voters) {
						p.AwaitLiveness()
						continue
					}
					awaited := "waiting for " + strings.Join(namesOf(missing...), ", ")
					peer.AwaitLogged(logged, awaited+`"`)
					waits := func() {
						for _, via := range p.Live() {
							via.AwaitStatusThat("it is "+awaited, func(s api.ClusterStatus) bool {
								return s.Stale && verdicts(s)[api.ConditionReady] == "False/QuorumLost" && strings.HasSuffix(s.Conditions[0].Message, awaited)
							})
						}
					}
					if waits(); test.peers == 3 && round == 0 {
						holdsFor(4*quickLease, waits)
					}
				}
				p.AwaitVoters(test.voters)
				_, err := ranked[order[0]].API.EditPeer(t.Context(), voters[0].ID, api.PeerEditRequest{Zone: fmt.Sprint("round", round)})
				require.NoError(t, err)
			}
			require.Empty(t, stepsSince(p, formed), "the same members formed the store")
		})
	}
}
