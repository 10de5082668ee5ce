package embedded

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

func TestAMemberThatHasClosedItsDatabaseRefusesCallsThatWouldReadIt(t *testing.T) {
	server, err := startAlone(Dir(t.TempDir() + "/etcd"))
	require.NoError(t, err)
	defer func() { require.NoError(t, server.Stop()) }()
	conn, err := grpc.NewClient("passthrough:member", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return server.Dial(ctx, ClientSocket) }))
	require.NoError(t, err)
	defer conn.Close()
	read := &pb.RangeRequest{Key: []byte("key"), Serializable: true}
	_, err = pb.NewKVClient(conn).Range(t.Context(), read, grpc.WaitForReady(true))
	require.NoError(t, err)

	// This is how a member stops when it is removed: its listeners stay open.
	server.etcd.Server.HardStop()

	snapshot, err := pb.NewMaintenanceClient(conn).Snapshot(t.Context(), &pb.SnapshotRequest{})
	require.NoError(t, err)
	_, err = snapshot.Recv()
	require.ErrorIs(t, err, rpctypes.ErrGRPCStopped)
	_, err = pb.NewKVClient(conn).Range(t.Context(), read)
	require.ErrorIs(t, err, rpctypes.ErrGRPCStopped)
}

func TestAStopCancelsTheCallsInProgressAndWaitsForThem(t *testing.T) {
	c := newCalls(func() <-chan struct{} { return nil })
	began, result := make(chan struct{}), make(chan error)
	returned := false
	go func() {
		result <- c.track(t.Context(), func(ctx context.Context) error {
			close(began)
			<-ctx.Done()
			returned = true
			return ctx.Err()
		})
	}()
	<-began
	c.close()
	require.True(t, returned)
	require.ErrorIs(t, <-result, rpctypes.ErrGRPCStopped)
}
