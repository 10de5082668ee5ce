package store

import (
	"context"
	"errors"
	"math"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
)

// releaseTimeout bounds the farewell of a daemon that is stopping.
const releaseTimeout = 500 * time.Millisecond

// HoldLease keeps the record in the store until ctx ends, and then takes it
// out. If the caller dies, etcd takes it out about ttl later. Holding a lease
// writes nothing.
func (s *Store) HoldLease(ctx context.Context, lease state.Lease, ttl time.Duration) {
	held := clientv3.NoLease
	for {
		var err error
		if held, err = s.renew(ctx, held, lease, ttl); err != nil {
			s.cfg.Log.WithError(err).Debug("the lease was not renewed")
		}
		delay := ttl / 4
		if err != nil {
			delay = 2 * retryDelay
		}
		if !wake.After(ctx, delay) {
			break
		}
	}
	if held != clientv3.NoLease && s.Quorate() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		if _, err := s.cfg.Client.Revoke(ctx, held); err != nil {
			s.cfg.Log.WithError(err).Debug("the lease is left to expire")
		}
	}
}

// renew returns the lease that is held afterwards, if any.
func (s *Store) renew(ctx context.Context, held clientv3.LeaseID, lease state.Lease, ttl time.Duration) (clientv3.LeaseID, error) {
	ctx, cancel := context.WithTimeout(ctx, max(time.Second, ttl/3))
	defer cancel()

	if held != clientv3.NoLease {
		_, err := s.cfg.Client.KeepAliveOnce(ctx, held)
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return clientv3.NoLease, err
		}
		// A late write of an earlier run can have taken the record's place.
		if stored, _ := s.Snapshot().Lease(lease.PeerID); err != nil || stored == lease {
			return held, err
		}
	} else {
		grant, err := s.cfg.Client.Grant(ctx, int64(math.Ceil(ttl.Seconds())))
		if err != nil {
			return clientv3.NoLease, err
		}
		held = grant.ID
	}
	put := clientv3.OpPut(s.root+keyOf(lease), encode(lease), clientv3.WithLease(held))
	resp, err := s.cfg.Client.Txn(ctx).If(s.inEpoch()).Then(put).Commit()
	if err == nil && !resp.Succeeded {
		err = errWrongEpoch
	}
	return held, err
}
