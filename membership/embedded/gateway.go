package embedded

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

const (
	certFile      = "peer.pem"
	authorityFile = "ca.pem"

	handshakeTimeout = 5 * time.Second
	// deadAfter closes a connection whose data goes unacknowledged. etcd has
	// no working timeout of its own on its streams, and would go on writing
	// to one whose retransmissions have backed off for minutes.
	deadAfter = 5 * time.Second
)

// WriteCertificates puts the files for a member's outgoing connections into
// its run directory. etcd reads the peer's certificate anew for each.
func WriteCertificates(runDir string, authority identity.Authority, peerPEM []byte) error {
	for name, pem := range map[string][]byte{authorityFile: []byte(authority.Certificate), certFile: peerPEM} {
		path := filepath.Join(runDir, name)
		if err := os.WriteFile(path+".tmp", pem, 0o600); err != nil {
			return err
		}
		if err := os.Rename(path+".tmp", path); err != nil {
			return err
		}
	}
	return nil
}

// Gateway lets the peers of the pool, and nobody else, reach a member's socket.
type Gateway struct {
	Certs *identity.Certs
	// Admitted reports whether a peer of the pool is still welcome.
	Admitted func(identity.Holder) bool
	// Changed returns a channel that is closed when Admitted may have changed.
	Changed func() <-chan struct{}
	// Dial connects to the member, and fails if none runs.
	Dial func(context.Context) (net.Conn, error)
}

// Serve takes connections until ctx ends, and closes them and the listener.
func (g Gateway) Serve(ctx context.Context, listener net.Listener) {
	accept.All(ctx, listener, g.relay)
}

func (g Gateway) relay(ctx context.Context, plain net.Conn) {
	var copying sync.WaitGroup
	defer copying.Wait()
	defer func() { _ = plain.Close() }()
	// This is an aid to recovery only, so its failure does not matter.
	_ = accept.CloseWhenDead(plain, deadAfter)

	outer := tls.Server(plain, g.Certs.TLS(g.Admitted))
	limited, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if outer.HandshakeContext(limited) != nil {
		return
	}
	holder, err := g.Certs.Holder(outer.ConnectionState())
	if err != nil {
		return
	}
	accept.Prove(plain)
	inner, err := g.Dial(limited)
	if err != nil {
		return
	}
	defer func() { _ = inner.Close() }()

	ended := make(chan struct{}, 2)
	for _, ends := range [][2]net.Conn{{inner, outer}, {outer, inner}} {
		copying.Go(func() {
			_, _ = io.Copy(ends[0], ends[1])
			ended <- struct{}{}
		})
	}
	for {
		changed := g.Changed()
		if !g.Admitted(holder) {
			return
		}
		select {
		case <-changed:
		case <-ended:
			return
		case <-ctx.Done():
			return
		}
	}
}
