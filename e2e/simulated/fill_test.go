package simulated

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// fillBatch is the number of volumes in one commit of a fill.
const fillBatch = 250

// openStore reaches the pool's store through a voter, with that peer's certificate.
func openStore(b *testing.B, voter *peer) *store.Store {
	id, err := identity.Read(voter.stateDir)
	require.NoError(b, err)
	certs, err := identity.NewCerts(id, time.Hour, time.Now)
	require.NoError(b, err)
	dialer := tls.Dialer{Config: certs.TLS(func(h identity.Holder) bool { return h.PeerID == id.PeerID })}
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"http://" + voter.host + ":2379"}, MaxCallSendMsgSize: store.MaxRequestBytes, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", address)
		})},
	})
	require.NoError(b, err)
	b.Cleanup(func() { _ = etcd.Close() })
	log := logrus.New()
	log.SetOutput(io.Discard)
	epoch := store.Epoch{Pool: id.PoolID, Generation: id.Generation}
	return storetest.Run(b, store.Open(store.Config{Client: etcd, Epoch: epoch, Self: uuid.New(), Log: log}))
}

// fill brings the pool up to a number of volumes, with copies of the records of
// one that it has, spread evenly. It returns the records.
func fill(ctx context.Context, b *testing.B, s *store.Store, volumes int, report *progress) *store.Snapshot {
	report.begin("filling the pool", volumes)
	for counted := 0; counted < volumes; {
		// The peers can keep the store busy for longer than a commit waits.
		require.NoError(b, until(ctx, func() error {
			_, err := s.Update(ctx, func(c *store.Change) error {
				have, devices := c.Volumes(), c.Devices()
				for n := len(have); n < min(volumes, len(have)+fillBatch); n++ {
					if err := addCopy(c, have[0], n, devices); err != nil {
						return err
					}
				}
				return nil
			})
			return err
		}))
		have := len(s.Snapshot().Volumes())
		report.advance(have - counted)
		counted = have
	}
	return s.Snapshot()
}

// addCopy adds the nth volume, like a model that has one subvolume.
func addCopy(c *store.Change, model state.Volume, n int, devices []state.Device) error {
	v, subvol := model, model.Subvols[0]
	v.ID, v.Name = uuid.New(), fmt.Sprint("fill-", n)
	subvol.Name, subvol.Slots = fmt.Sprintf("%s-%s-0", v.Name, subvol.Kind), nil
	for i, brick := range c.BricksIn(model) {
		dev := devices[(3*n+i)%len(devices)]
		owner, _ := c.Peer(dev.PeerID)
		brick.BrickRef = state.BrickRef{ID: uuid.New(), PeerID: owner.ID}
		brick.VolumeID, brick.VolumeName, brick.DeviceID, brick.LvName = v.ID, v.Name, dev.ID, brick.ID.String()
		brick.Host, brick.Path = owner.Host(), filepath.Join(owner.BrickRoot, brick.ID.String(), "brick")
		if err := transaction.AddBrick(c, brick); err != nil {
			return err
		}
		subvol.Slots = append(subvol.Slots, state.Slot{Name: fmt.Sprintf("%s-client-%d", v.Name, i), BrickRef: brick.BrickRef})
	}
	v.Subvols = []state.Subvol{subvol}
	c.Put(v)
	return nil
}
