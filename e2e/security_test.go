package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestRESTNeedsATokenMadeWithTheSecret(t *testing.T) {
	a := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize}).Peers[0]
	for name, c := range map[string]*client.Client{
		"no token":     a.NewClient(),
		"wrong secret": a.NewClient(client.WithSecret([]byte("wrong"))),
	} {
		require.NoError(t, c.Ping(t.Context()), name)
		_, err := c.Volumes(t.Context(), client.Filter{})
		require.Equal(t, http.StatusUnauthorized, client.StatusOf(err), name)
		err = c.RemoveDevice(t.Context(), a.ID, pool.DeviceDir)
		require.Equal(t, http.StatusUnauthorized, client.StatusOf(err), name)
	}
	require.Len(t, devices(t, a), 1)
}

func selfSigned(t *testing.T) tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

func TestTheStoreAndPeerPortsServeNobodyWithoutAPoolCertificate(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3})
	foreign := selfSigned(t)
	for _, caller := range []struct {
		name, scheme string
		certificate  *tls.Certificate
	}{
		{"plain text", "http", nil},
		{"no certificate", "https", &tls.Certificate{}},
		{"a foreign certificate", "https", &foreign},
	} {
		for _, peer := range p.Peers {
			for _, port := range []uint16{etcdClientPort, etcdPeerPort, pool.PeerPort} {
				what := fmt.Sprintf("%s:%d with %s", peer.Name(), port, caller.name)
				conn, err := p.Dial(t.Context(), peer.Node, port)
				require.NoError(t, err, what)
				status := getVersion(t, conn, caller.scheme, caller.certificate)
				// The peer port may let a stranger in far enough to say no,
				// and a TLS server may answer plain text with a 400.
				refusals := []int{0, http.StatusBadRequest}
				if port == pool.PeerPort {
					refusals = append(refusals, http.StatusUnauthorized, http.StatusForbidden)
				}
				assert.Contains(t, refusals, status, what)
			}
		}
	}
}

// getVersion asks over conn for a page that etcd serves on both its ports. It
// returns the status, or 0 if the server hung up.
func getVersion(t *testing.T, conn net.Conn, scheme string, certificate *tls.Certificate) int {
	t.Helper()
	defer conn.Close()
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		TLSClientConfig: &tls.Config{
			// The question is whom the server trusts, not whom this caller does.
			InsecureSkipVerify:   true,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
		},
	}
	response, err := (&http.Client{Transport: transport, Timeout: time.Minute}).Get(scheme + "://" + conn.RemoteAddr().String() + "/version")
	if err != nil {
		require.NotErrorIs(t, err, context.DeadlineExceeded)
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
