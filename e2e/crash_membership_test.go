package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// allVote returns nil if the peers, and no others, are a pool of ready voters.
func allVote(ctx context.Context, peers ...*pool.Peer) error {
	for _, via := range peers {
		listed, err := via.API.Peers(ctx, client.Filter{})
		status, statusErr := via.API.ClusterStatus(ctx)
		if err := errors.Join(err, statusErr); err != nil {
			return err
		}
		unready := func(m api.Member) bool { return m.Status != api.MemberReady || m.Role == api.RoleLearner }
		if len(listed) != len(peers) || status.Stale || len(status.Members) != len(peers) || slices.ContainsFunc(status.Members, unready) {
			return fmt.Errorf("%s lists %d peers, and its status is %+v", via.Name(), len(listed), status)
		}
	}
	return nil
}

// Each role has a pool of its own, because most of the time goes in waiting:
// etcd changes no member until five seconds after one has connected.
func TestAJoinAndAVotersRemovalOutlastACrashAtEachStep(t *testing.T) {
	t.Parallel()
	for role, steps := range map[string][]string{
		"receiver": {"committed, for join.(*Inviter).invite", "committed, for peer."},
		"leader":   {"added a learner", "promoted a learner", "removed a member"},
		"subject":  {"synced a directory", "committed", "started a member"},
	} {
		t.Run(role, func(t *testing.T) {
			p := newCrashPool(t, 2, api.VolumeCreateRequest{Size: pool.VolumeSize, Replica: 2})
			subject := p.NewPeer()
			subject.StartDaemon()
			// cast is asked anew each time, since a crash can move the lead.
			cast := func() (victim, receiver *pool.Peer) {
				leader, receiver := p.Leader(), p.Peers[0]
				if receiver == leader {
					receiver = p.Peers[1]
				}
				return map[string]*pool.Peer{"leader": leader, "receiver": receiver, "subject": subject}[role], receiver
			}
			join := func() pool.Trial {
				victim, receiver := cast()
				return pool.Trial{
					What: "a join", Victim: victim,
					Request: func(ctx context.Context) error {
						_, err := receiver.API.AddPeer(ctx, api.PeerAddRequest{Addresses: []string{subject.Address(pool.PeerPort)}})
						return err
					},
					DoneBefore: refusedWith(http.StatusConflict, "already in the pool"),
					Finished:   func(ctx context.Context) error { return allVote(ctx, p.Peers...) },
					Check:      p.requireCopies,
				}
			}
			removal := func() pool.Trial {
				// A leader that is to leave hands over, and the steps are another's.
				for role == "leader" && p.Leader() == subject {
					subject.StopDaemon()
					subject.StartDaemon()
					p.AwaitVoters(3)
				}
				victim, receiver := cast()
				return pool.Trial{
					What: "a removal", Victim: victim,
					Request:    func(ctx context.Context) error { return receiver.API.RemovePeer(ctx, subject.ID) },
					DoneBefore: refusedWith(http.StatusNotFound, "peer not found"),
					Finished: func(ctx context.Context) error {
						return errors.Join(allVote(ctx, p.Peers[:2]...), allVote(ctx, subject))
					},
					Check: p.requireCopies,
				}
			}
			requireSteps(t, p.CrashAtEachStep(join, removal), steps...)
		})
	}
}
