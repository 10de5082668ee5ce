package membership

import (
	"context"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
)

const digest mesh.Procedure[int64, embedded.Digest] = "digest"

const (
	// digestInterval spaces a member's comparisons with the others, and
	// digestRetry those that decided nothing.
	digestInterval = time.Hour
	digestRetry    = 5 * time.Second
	// firstDigestWait is how long a member that has just started keeps its
	// clients waiting for the other voters' digests.
	firstDigestWait = 2 * time.Second
)

var errOutvoted = fmt.Errorf("%w: its records differ from the other voters'", embedded.ErrDamaged)

// audit finds changed bytes within a value, which pass every check of the
// database's structure and which etcd serves as they are. A member compares
// itself with the others before it takes its first client, who would keep
// what it read, and then now and then. It returns errOutvoted, or nil with ctx.
func (m *member) audit(ctx context.Context, server *embedded.Server) error {
	select {
	case <-server.Serving():
	case <-ctx.Done():
		return nil
	}
	for server.Examine(ctx, examineTimeout) != nil {
		if !wake.After(ctx, retryDelay/4) {
			return nil
		}
	}
	for wait := firstDigestWait; ; wait = time.Minute {
		differs, decided := m.node.compareDigest(ctx, server, wait)
		if differs {
			return errOutvoted
		}
		if !m.open.Swap(true) {
			m.node.mesh.Announce()
		}
		pause := digestRetry
		if decided {
			pause = digestInterval
		}
		if !wake.After(ctx, pause) {
			return nil
		}
	}
}

// compareDigest uses nothing from the records, which may be what is damaged.
func (n *Node) compareDigest(ctx context.Context, server *embedded.Server, wait time.Duration) (differs, decided bool) {
	var voters quorum.Group
	others := map[uint64]bool{}
	for _, m := range server.Members() {
		if !m.Learner {
			voters.Members = append(voters.Members, quorum.Member{})
			others[m.ID] = m.ID != server.ID()
		}
	}
	if voters.Needed() == len(voters.Members) {
		// Of one or two voters, none can be outvoted.
		return false, false
	}
	own, err := server.Digest(0)
	if err != nil {
		return false, false
	}

	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	statuses := n.mesh.Statuses()
	maps.DeleteFunc(statuses, func(_ uuid.UUID, seen mesh.PeerStatus) bool { return !seen.Reachable || !others[seen.Member.ID] })
	answers := make(chan *embedded.Digest, len(statuses))
	for id := range statuses {
		asking.Go(func() {
			if other, err := digest.Call(ctx, n.mesh, id, own.Revision); err == nil {
				answers <- &other
			} else {
				answers <- nil
			}
		})
	}
	var heard []embedded.Digest
	for range statuses {
		if other := <-answers; other != nil {
			heard = append(heard, *other)
		}
		if differs, decided = outvoted(own, heard, voters.Needed()); decided {
			break
		}
	}
	return differs, decided
}

// outvoted says that a member differs only if the voters that agree on another
// digest are a quorum without it. Digests of other histories do not count.
func outvoted(own embedded.Digest, others []embedded.Digest, needed int) (differs, decided bool) {
	votes := map[uint32]int{own.Hash: 1}
	for _, other := range others {
		if other.Revision != own.Revision || other.Compacted != own.Compacted {
			continue
		}
		if votes[other.Hash]++; votes[other.Hash] >= needed {
			return other.Hash != own.Hash, true
		}
	}
	return false, false
}

func (n *Node) answerDigest(ctx context.Context, revision int64) (embedded.Digest, error) {
	server := n.member.running()
	if server == nil {
		return embedded.Digest{}, net.ErrClosed
	}
	// The member must have come as far as the one that asks.
	if err := server.Examine(ctx, examineTimeout); err != nil {
		return embedded.Digest{}, err
	}
	return server.Digest(revision)
}
