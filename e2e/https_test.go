package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// serverCertificate returns a self-signed certificate for a host, and its key, in PEM.
func serverCertificate(t *testing.T, name string) (certificate, key []byte) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestRESTOverTLSSharesItsPortWithMounts(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true})
	a := p.Peers[0]
	certificate, key := serverCertificate(t, a.Name())
	a.WriteFile("/run/rest.crt", string(certificate))
	a.WriteFile("/run/rest.key", string(key))
	a.StopDaemon()
	a.Flags, a.TLS = []string{"--cert-file", "/run/rest.crt", "--key-file", "/run/rest.key"}, &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, a.TLS.RootCAs.AppendCertsFromPEM(certificate))
	a.StartDaemon()
	p.AwaitLiveness()

	volume := a.CreateStarted(plainVolume("data"))
	requireOnEveryBrick(p, volume, p.Client.Mount(a, "data").Write(1, 3))
	require.Contains(t, a.Run("glustercli", "--endpoints", "https://a", "--cacert", "/run/rest.crt", "volume", "list"), "data")

	_, err := a.Try(t.Context(), "glustercli", "--endpoints", "https://a", "volume", "list")
	require.ErrorContains(t, err, "certificate")
	_, err = a.NewClient().Volumes(t.Context(), client.Filter{})
	require.Equal(t, http.StatusUnauthorized, client.StatusOf(err), "TLS does not stand in for the token")
	requireAnswer(t, say(t, p, a, pool.ClientPort, head(t, secretOf(t, a), http.MethodGet, "/v1/volumes", 0)), http.StatusBadRequest, "HTTPS")
}
