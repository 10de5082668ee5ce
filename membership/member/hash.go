package member

import (
	"context"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
)

const hashKV mesh.Procedure[int64, embedded.Digest] = "digest"

const (
	// hashInterval spaces a member's comparisons with the others, and
	// hashRetry those that decided nothing.
	hashInterval = time.Hour
	hashRetry    = 5 * time.Second
	// firstHashWait is how long a member that has just started keeps its
	// clients waiting for the other voters' hashes.
	firstHashWait = 2 * time.Second
)

var errOutvoted = fmt.Errorf("%w: its records differ from the other voters'", embedded.ErrDamaged)

// checkHashes finds changed bytes within a value, which pass every check of the
// database's structure and which etcd serves as they are. A member compares
// itself with the others before it takes its first client, who would keep
// what it read, and then now and then. It returns errOutvoted, or nil with ctx.
func (m *Member) checkHashes(ctx context.Context, server *embedded.Server) error {
	select {
	case <-server.Serving():
	case <-ctx.Done():
		return nil
	}
	examine := func() (bool, error) { return server.Examine(ctx, examineTimeout) == nil, nil }
	if (retry.Backoff{First: retryDelay / 4, Max: retryDelay / 4}).Until(ctx, examine) != nil {
		return nil
	}
	for wait := firstHashWait; ; wait = time.Minute {
		differs, decided := m.compareHash(ctx, server, wait)
		if differs {
			return errOutvoted
		}
		if !m.open.Swap(true) {
			m.cfg.Mesh.Announce()
		}
		pause := hashRetry
		if decided {
			pause = hashInterval
		}
		if !wake.After(ctx, pause) {
			return nil
		}
	}
}

// compareHash uses nothing from the records, which may be what is damaged.
func (m *Member) compareHash(ctx context.Context, server *embedded.Server, wait time.Duration) (differs, decided bool) {
	var voters quorum.Group
	others := map[uint64]bool{}
	for _, member := range server.Members() {
		if !member.Learner {
			voters.Members = append(voters.Members, quorum.Member{})
			others[member.ID] = member.ID != server.ID()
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
	statuses := m.cfg.Mesh.Statuses()
	maps.DeleteFunc(statuses, func(_ uuid.UUID, seen mesh.PeerStatus) bool { return !seen.Reachable || !others[seen.Member.ID] })
	answers := make(chan *embedded.Digest, len(statuses))
	for id := range statuses {
		asking.Go(func() {
			if other, err := hashKV.Call(ctx, m.cfg.Mesh, id, own.Revision); err == nil {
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
		differs, decided = outvoted(own, heard, voters.Needed())
		if decided {
			break
		}
	}
	return differs, decided
}

// outvoted says that a member differs only if the voters that agree on another
// hash are a quorum without it. Hashes of other histories do not count.
func outvoted(own embedded.Digest, others []embedded.Digest, needed int) (differs, decided bool) {
	hashes := []uint32{own.Hash}
	for _, other := range others {
		if other.Revision == own.Revision && other.Compacted == own.Compacted {
			hashes = append(hashes, other.Hash)
		}
	}
	agreed, decided := quorum.Agreed(hashes, needed)
	return decided && agreed != own.Hash, decided
}

func (m *Member) answerHash(ctx context.Context, revision int64) (embedded.Digest, error) {
	server := m.Running()
	if server == nil {
		return embedded.Digest{}, net.ErrClosed
	}
	// The member must have come as far as the one that asks.
	if err := server.Examine(ctx, examineTimeout); err != nil {
		return embedded.Digest{}, err
	}
	return server.Digest(revision)
}
