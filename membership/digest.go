package membership

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
)

const digest mesh.Procedure[int64, embedded.Digest] = "digest"

// digestInterval spaces a member's comparisons with the others.
const digestInterval = time.Hour

// compareDigests finds changed bytes within a value, which pass every check of
// the database's structure and which etcd serves as they are. Each member
// compares itself with the others soon after it starts, and then now and then.
func (n *Node) compareDigests(ctx context.Context) error {
	var checked *embedded.Server
	var when time.Time
	for sleep(ctx, time.Second) {
		server := n.member.running()
		if server == nil || (server == checked && time.Since(when) < digestInterval) {
			continue
		}
		differs, decided := n.compareDigest(ctx, server)
		if decided {
			checked, when = server, time.Now()
		} else {
			sleep(ctx, 4*time.Second)
		}
		if differs {
			select {
			case n.member.condemned <- fmt.Errorf("%w: its records differ from the other voters'", embedded.ErrDamaged):
			case <-server.Stopping():
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// compareDigest says that the member differs only if the voters that agree on
// another digest are a quorum without it. It uses nothing from the records,
// which may be what is damaged.
func (n *Node) compareDigest(ctx context.Context, server *embedded.Server) (differs, decided bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var voters quorum.Group
	for _, m := range server.Members() {
		if !m.Learner {
			voters.Members = append(voters.Members, quorum.Member{})
		}
	}
	if voters.Needed() == len(voters.Members) {
		// Of one or two voters, none can be outvoted.
		return false, false
	}
	if server.Examine(ctx, examineTimeout) != nil {
		return false, false
	}
	own, err := server.Digest(0)
	if err != nil {
		return false, false
	}
	votes := map[embedded.Digest]int{own: 1}
	for id, seen := range n.mesh.Sightings() {
		if id == n.self || !seen.Member.Serving || seen.Member.Learner {
			continue
		}
		if other, err := digest.Call(ctx, n.mesh, id, own.Revision); err == nil && other.Compacted == own.Compacted {
			votes[other]++
		}
	}
	for agreed, count := range votes {
		if count >= voters.Needed() {
			return agreed != own, true
		}
	}
	return false, false
}

func (n *Node) answerDigest(_ context.Context, revision int64) (embedded.Digest, error) {
	if server := n.member.running(); server != nil {
		return server.Digest(revision)
	}
	return embedded.Digest{}, net.ErrClosed
}
