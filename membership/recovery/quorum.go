package recovery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/store"
)

func (r *Recovery) askOthers(ctx context.Context) error {
	certs, err := identity.NewCerts(r.id, time.Hour, time.Now)
	if err != nil {
		return err
	}
	prober := mesh.New(mesh.Config{Self: r.id.PeerID, Certs: certs, Lease: 10 * time.Second, Revoked: func(uuid.UUID) bool { return false }})
	var (
		mu      sync.Mutex
		wg      sync.WaitGroup
		removed bool
	)
	r.others = map[uuid.UUID]mesh.Heartbeat{}
	for id, address := range r.id.Contacts {
		wg.Go(func() {
			beat, err := prober.ProbeAt(ctx, id, address)
			mu.Lock()
			defer mu.Unlock()
			removed = removed || mesh.Removed(err)
			if err == nil {
				r.others[id] = beat
			}
		})
	}
	wg.Wait()
	if removed {
		// The others would never follow it, and there would be two pools.
		return errors.New("this peer was removed from the pool; recover on one that is still in it")
	}
	if duplicate, ok := r.others[r.id.PeerID]; ok {
		return fmt.Errorf("this peer's daemon is running at %s; stop it first", duplicate.PeerAddress)
	}
	return ctx.Err()
}

// awaitFreshReports asks once more if a peer reports a quorum that the voters who answer
// do not make up, since its report may date from before they died. It may as well reach
// voters that this peer does not, so its silence withdraws nothing.
func (r *Recovery) awaitFreshReports(ctx context.Context, ask func(context.Context) error) error {
	earlier := r.others
	if _, reported := r.quoratePeer(); !reported || needNoRecovery(r.voters()) {
		return nil
	}
	if !wake.After(ctx, store.QuorateLag+time.Second) {
		return ctx.Err()
	}
	if err := ask(ctx); err != nil {
		return err
	}
	for id, beat := range earlier {
		if _, heard := r.others[id]; !heard && reportsQuorum(beat) {
			r.others[id] = beat
		}
	}
	return nil
}

// A voter learns at once that its leader is gone. Any other peer may reach
// voters that this one does not.
func reportsQuorum(beat mesh.Heartbeat) bool {
	return beat.Quorate && (beat.Member.Leader != 0 || beat.Member.Phase != mesh.Running)
}

// quoratePeer names a peer which says that the pool has quorum.
func (r *Recovery) quoratePeer() (name string, found bool) {
	for _, beat := range r.others {
		if reportsQuorum(beat) {
			return beat.Name, true
		}
	}
	return "", false
}

// checkQuorumIsLost refuses while the pool can do without a recovery, which
// would throw away whatever only the other voters know.
func (r *Recovery) checkQuorumIsLost() error {
	if name, found := r.quoratePeer(); found {
		return fmt.Errorf("the pool still has quorum, as %s reports, and needs no recovery; start this daemon, and it catches up by itself", name)
	}
	if voters := r.voters(); needNoRecovery(voters) {
		return fmt.Errorf("the pool still has quorum once this daemon runs, with %d of %d voters, and needs no recovery; start it",
			voters.Up(), len(voters.Members))
	}
	return nil
}

func needNoRecovery(voters quorum.Group) bool { return len(voters.Members) > 1 && voters.Quorate() }

// voters tells which voters run, or would once this daemon does.
func (r *Recovery) voters() quorum.Group {
	var voters quorum.Group
	for _, seat := range r.known.Seats() {
		member := r.others[seat.PeerID].Member
		up := member.Phase == mesh.Running && member.ID == seat.MemberID
		if seat.PeerID == r.id.PeerID {
			up = r.unusable == nil && r.rolledBack() == nil && r.id.MemberID == seat.MemberID
		}
		if !seat.Learner {
			voters.Members = append(voters.Members, quorum.Member{Up: up})
		}
	}
	return voters
}
