package embedded

import (
	"context"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

// tap wraps a gateway's connection to its member, which carries plain HTTP.
type tap func(net.Conn) net.Conn

func eventually(t *testing.T, what string, try func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for err := try(ctx); err != nil; err = try(ctx) {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			require.NoError(t, err, what)
		}
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// startPair starts two voters behind gateways on loopback, and returns a client of the first.
func startPair(t *testing.T, first, second tap) *clientv3.Client {
	id, err := identity.Lone(uuid.New(), false)
	require.NoError(t, err)
	certs, err := identity.NewCerts(id, time.Hour, time.Now)
	require.NoError(t, err)
	pem, err := certs.PEM()
	require.NoError(t, err)

	var gateways sync.WaitGroup
	t.Cleanup(gateways.Wait)
	prepare := func(name string, through tap) (address string, start func(join map[string]string) *Server) {
		listener := listen(t)
		address, runDir := listener.Addr().String(), t.TempDir()
		require.NoError(t, WriteCertificates(runDir, id.Authority, pem))
		var running atomic.Pointer[Server]
		gateway := Gateway{
			Certs:    certs,
			Admitted: func(identity.Holder) bool { return true },
			Changed:  func() <-chan struct{} { return nil },
			Dial: func(ctx context.Context) (net.Conn, error) {
				if running.Load() == nil {
					return nil, net.ErrClosed
				}
				conn, err := running.Load().Dial(ctx, PeerSocket)
				if err != nil {
					return nil, err
				}
				return through(conn), nil
			},
		}
		gateways.Go(func() { gateway.Serve(t.Context(), listener) })
		return address, func(join map[string]string) *Server {
			server, err := Start(Config{
				Name: name, DataDir: filepath.Join(runDir, "data"), RunDir: runDir,
				PeerAddress: address, ClientAddress: address, Join: join, Log: quiet(),
			})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, server.Stop()) })
			running.Store(server)
			<-server.Serving()
			return server
		}
	}
	one, startOne := prepare("one", first)
	two, startTwo := prepare("two", second)

	founder := startOne(nil)
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return founder.Dial(ctx, ClientSocket) }
	client, err := clientv3.New(clientv3.Config{
		Endpoints:   []string{"http://one.invalid:2379"},
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial), grpc.WithNoProxy()},
		Logger:      zap.NewNop(),
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	added, err := client.MemberAddAsLearner(t.Context(), []string{URL(two)})
	require.NoError(t, err)
	startTwo(map[string]string{"one": one, "two": two})
	eventually(t, "the second member votes", func(ctx context.Context) error {
		_, err := client.MemberPromote(ctx, added.Member.ID)
		return err
	})
	return client
}
