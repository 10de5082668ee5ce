package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func daemonStarts(peer *pool.Peer) int { return strings.Count(peer.Console(), "glusterd2 is starting") }

func beginRollout(t *testing.T, via *pool.Peer) api.Rollout {
	t.Helper()
	rollout, err := via.API.StartRollout(t.Context())
	require.NoError(t, err)
	return rollout
}

func TestAFailedVoterIsReplacedUnderABlockedRolloutThatThenFinishes(t *testing.T) {
	for _, failure := range []string{"powered off", "frozen"} {
		t.Run(failure, func(t *testing.T) {
			p := newPool(t, pool.Spec{Peers: 4, Client: true, Flags: quickRepair()})
			voters, spares := p.Seated()
			victim, spare := p.Leader(), spares[0]
			survivors := allBut(p.Peers, victim)
			for _, peer := range survivors {
				peer.AddDevice(pool.DeviceDir, deviceSize)
			}
			via := allBut(voters, victim)[0]
			via.CreateStarted(pool.Replica3("data"))
			writer := p.Client.Mount(via, "data").StartWriter(1)
			finishTagging := startTagging(t, p, survivors)
			before := len(memberSteps(p))

			// The spare can become a learner, and cannot catch up.
			reopen := spare.ShutPort(pool.EtcdPeerPort)
			if failure == "frozen" {
				victim.Freeze()
			} else {
				victim.PowerOff()
			}
			require.Equal(t, api.RolloutBlocked, beginRollout(t, via).State)
			via.AwaitRollout(api.RolloutBlocked, "no fault tolerance", "2 of 3")
			atTwo := func(s api.ClusterStatus) bool {
				return slices.Equal(pool.VoterNames(s), namesOf(allBut(voters, victim)...))
			}
			via.AwaitStatusThat("two voters and a learner are left", func(s api.ClusterStatus) bool {
				return atTwo(s) && seatOf(s, spare).Role == api.RoleLearner
			})
			for _, peer := range survivors {
				peer.AwaitRollout(api.RolloutBlocked, "no fault tolerance", "2 of 2", "0 restarted")
				status, err := peer.API.ClusterStatus(t.Context())
				require.NoError(t, err)
				require.True(t, atTwo(status), "%+v", status)
				require.Equal(t, 1, daemonStarts(peer))
			}
			require.Equal(t, []string{"remove " + victim.Name(), "add learner " + spare.Name()}, memberSteps(p)[before:][:2])

			reopen()
			via.AwaitRollout(api.RolloutDone, "3 restarted", "skipped, being offline: "+victim.Name())
			for _, peer := range survivors {
				require.Equal(t, 2, daemonStarts(peer), peer.Name())
			}
			if failure == "frozen" {
				victim.Thaw()
			} else {
				victim.PowerOn()
			}
			victim.AwaitLogged(0, "this peer is now a client of the store")
			p.AwaitVoters(3)
			voters, _ = p.Seated()
			require.ElementsMatch(t, namesOf(survivors...), namesOf(voters...))
			_, err := victim.API.EditPeer(t.Context(), victim.ID, api.PeerEditRequest{Zone: "back"})
			require.NoError(t, err)

			finishTagging()
			writer.AwaitProgress()
			p.Client.Mount(victim, "data").RequireFiles(writer.Stop())
		})
	}
}

func TestARolloutRunsWhatIsOnDiskAndOutlivesItsDriver(t *testing.T) {
	const version = "v9.9.9"
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	writer := m.StartWriter(1)
	a.AwaitRollout(api.RolloutIdle)
	release, driver := p.BuildRelease(version), p.Leader()
	others := allBut(p.Peers, driver)
	pids := func(peer *pool.Peer) []int {
		pid, _ := peer.Host.DaemonPID()
		return []int{pid, peer.AwaitBrickOnline("data").PID}
	}
	before := map[*pool.Peer][]int{}
	for _, peer := range others {
		before[peer] = pids(peer)
		peer.Install("glusterd2", "/bin/false")
	}
	driver.Install("glusterd2", release)

	beginRollout(t, driver)
	driver.AwaitRollout(api.RolloutBlocked, "does not restart", "exited with status 1", "0 restarted")
	driver.KillDaemon()
	for _, peer := range others {
		peer.Install("glusterd2", release)
	}
	others[0].AwaitRollout(api.RolloutBlocked, "no fault tolerance", "0 restarted")
	driver.StartDaemon()
	before[driver] = pids(driver)

	// Whoever leads now restarts too, before the rollout is done.
	a.AwaitRollout(api.RolloutDone, "3 restarted")
	p.AwaitVoters(3)
	status, err := a.API.ClusterStatus(t.Context())
	require.NoError(t, err)
	require.Len(t, status.Peers, 3)
	for _, peer := range status.Peers {
		require.Equal(t, version, peer.Version, peer.Name)
	}
	for _, peer := range p.Peers {
		require.Equal(t, before[peer], pids(peer), peer.Name())
	}
	require.Equal(t, []int{2, 2, 3}, []int{daemonStarts(others[0]), daemonStarts(others[1]), daemonStarts(driver)})
	writer.AwaitProgress()
	requireOnEveryBrick(p, a.Volume("data"), writer.Stop())
}

func TestALonePeerRestartsOnlyIntoWhatWouldStart(t *testing.T) {
	const file = host.StateDir + "/settings.toml"
	p := newPool(t, pool.Spec{})
	a := p.NewPeer()
	a.WriteFile(file, "")
	a.Flags = []string{"--config", file}
	a.StartDaemon()
	a.AddDevice(pool.DeviceDir, deviceSize)
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize})
	pid, _ := a.Host.DaemonPID()
	// The daemon may read it at any moment, and must never find it empty.
	configure := func(text string) {
		a.WriteFile(file+".next", text)
		a.Run("mv", file+".next", file)
	}

	configure("not toml")
	beginRollout(t, a)
	a.AwaitRollout(api.RolloutBlocked, "a does not restart", file)
	for text, cause := range map[string]string{
		`lease-ttl = "soon"`:         "lease-ttl",
		`noembed = true`:             "set it back",
		`logfile = "/nowhere/a.log"`: "logfile",
	} {
		configure(text)
		a.AwaitRollout(api.RolloutBlocked, "a does not restart", cause)
	}
	a.Run("mv", host.DaemonPath, host.DaemonPath+".good")
	a.Install("glusterd2", "/bin/true")
	a.AwaitRollout(api.RolloutBlocked, "does not answer --check")
	// Any sooner, a check by the good program could still read this and pass.
	configure(`restauth = false`)
	require.Equal(t, 1, daemonStarts(a))
	_, err := a.NewClient().Rollout(t.Context())
	requireRefusal(t, err)

	a.Run("mv", host.DaemonPath+".good", host.DaemonPath)
	a.AwaitRollout(api.RolloutDone, "1 restarted")
	_, err = a.NewClient().Rollout(t.Context())
	require.NoError(t, err, "the new configuration needs no token")
	after, _ := a.Host.DaemonPID()
	require.Equal(t, pid, after)
	// The audit then finds whether it reaped the brick that it had started.
	a.Stop("data")
}

func TestPeerCertificatesAreRenewed(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 4, Flags: []string{"--peer-cert-lifetime", "6s"}})
	p.AwaitLiveness()
	voters, _ := p.Seated()
	// By then every certificate that was in use at this moment has expired.
	expired := time.Now().Add(6 * time.Second)
	pool.Eventually(t, "a certificate is made after the first have expired", func(context.Context) error {
		for _, via := range p.Peers {
			status, err := via.API.ClusterStatus(t.Context())
			require.NoError(t, err)
			require.Equal(t, "True/AllMembersReady", verdicts(status)[api.ConditionAllMembersReady], "%+v", status)
		}
		if end := voterCertificate(t, voters[0]).Leaf.NotAfter; end.Before(expired.Add(8 * time.Second)) {
			return fmt.Errorf("the present one ends at %s", end)
		}
		return nil
	})
	// Each that restarts has the others, which have not, connect to it anew.
	beginRollout(t, voters[0])
	voters[0].AwaitRollout(api.RolloutDone, "4 restarted")
	p.AwaitVoters(3)
}
