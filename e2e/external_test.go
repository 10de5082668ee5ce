package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const (
	etcdAuthorityFile = host.DiskDir + "/etcd-ca.pem"
	// etcdKeyPairFile holds a certificate and its key.
	etcdKeyPairFile = host.DiskDir + "/etcd.pem"
)

// etcdCertificates makes an authority, and a key pair that it has signed.
func etcdCertificates(t *testing.T, names ...string) (authority, keyPair string) {
	t.Helper()
	encode := func(kind string, der []byte, err error) string {
		require.NoError(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	caPublic, caKey, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcd authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caPublic, caKey)
	authority = encode("CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcd"}, DNSNames: names, NotBefore: from, NotAfter: until,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca, public, caKey)
	keyPair = encode("CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	return authority, keyPair + encode("PRIVATE KEY", der, err)
}

// buildEtcd builds the stock etcd server, which go.mod names as a tool.
func buildEtcd(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "etcd")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "go.etcd.io/etcd/server/v3").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

func awaitExternalMembers(t *testing.T, via *pool.Peer, want string) {
	t.Helper()
	pool.Eventually(t, via.Name()+" reports "+want, func(ctx context.Context) error {
		status, err := via.API.ClusterStatus(ctx)
		var ready []string
		leaders := 0
		for _, member := range status.Members {
			if member.Status == api.MemberReady {
				ready = append(ready, member.Name)
			}
			if member.Role == api.RoleLeader {
				leaders++
			}
		}
		if status.Stale || status.Voters != 3 || leaders != 1 || strings.Join(ready, " ") != want {
			return errors.Join(err, fmt.Errorf("its status is %+v", status))
		}
		return nil
	})
}

func TestAPoolWorksOnAnExternalEtcdWithClientCertificates(t *testing.T) {
	p := newPool(t, pool.Spec{Client: true, Flags: []string{
		"--noembed", "--etcdendpoints=https://etcd1:2379,https://etcd2:2379,https://etcd3:2379",
		"--etcd-client-ca-file=" + etcdAuthorityFile,
		"--etcd-client-cert-file=" + etcdKeyPairFile, "--etcd-client-key-file=" + etcdKeyPairFile,
	}})
	names := []string{"etcd1", "etcd2", "etcd3"}
	authority, keyPair := etcdCertificates(t, names...)
	program := buildEtcd(t)
	var servers []*pool.Node
	var cluster []string
	for _, name := range names {
		server := p.NewNode(name)
		servers, cluster = append(servers, server), append(cluster, fmt.Sprintf("%s=http://%s:2380", name, server.Host.Address()))
	}
	for _, server := range servers {
		server.Install("etcd", program)
		server.WriteFile(etcdAuthorityFile, authority)
		server.WriteFile(etcdKeyPairFile, keyPair)
		server.Background("etcd", "--name", server.Name(), "--data-dir", host.DiskDir+"/etcd", "--log-outputs", host.LogDir+"/etcd.log",
			"--initial-cluster", strings.Join(cluster, ","), "--listen-peer-urls", "http://0.0.0.0:2380",
			"--initial-advertise-peer-urls", fmt.Sprintf("http://%s:2380", server.Host.Address()),
			"--listen-client-urls", "https://0.0.0.0:2379", "--advertise-client-urls", "https://"+server.Name()+":2379",
			"--cert-file", etcdKeyPairFile, "--key-file", etcdKeyPairFile, "--client-cert-auth", "--trusted-ca-file", etcdAuthorityFile,
			"--max-txn-ops", "4096", "--max-request-bytes", "8388608")
	}
	for i := range 3 {
		peer := p.NewPeer()
		peer.WriteFile(etcdAuthorityFile, authority)
		peer.WriteFile(etcdKeyPairFile, keyPair)
		peer.StartDaemon()
		if i > 0 {
			p.Peers[0].Add(peer)
		}
		peer.AddDevice(pool.DeviceDir, deviceSize)
		require.NoDirExists(t, peer.Outside(storeDir))
	}
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	awaitExternalMembers(t, b, "etcd1 etcd2 etcd3")

	_, err := a.API.SetVoters(t.Context(), 3)
	requireRefusal(t, err, "external etcd")
	_, err = a.API.CreateBackup(t.Context())
	requireRefusal(t, err, "external etcd")

	c.PowerOff()
	p.AwaitLiveness()
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(b, "data")
	files := m.Write(1, 5)
	m.Unmount()
	c.PowerOn()
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)

	// The daemons are no voters, so a rollout need not wait for etcd's.
	require.NoError(t, servers[0].Host.PowerOff())
	for _, peer := range p.Peers {
		awaitExternalMembers(t, peer, "etcd2 etcd3")
	}
	const starting = "glusterd2 is starting"
	starts := map[*pool.Peer]int{}
	for _, peer := range p.Peers {
		starts[peer] = strings.Count(peer.Console(), starting)
	}
	_, err = b.API.StartRollout(t.Context())
	require.NoError(t, err)
	b.AwaitRollout(api.RolloutDone)
	for _, peer := range p.Peers {
		require.Equal(t, starts[peer]+1, strings.Count(peer.Console(), starting), peer.Name())
	}

	// A certificate that is refused is named as the cause.
	c.StopDaemon()
	requireRecoverFails(t, c, []string{"--yes"}, "external etcd")
	strangers, _ := etcdCertificates(t, names...)
	c.WriteFile(etcdAuthorityFile, strangers)
	c.Flags[1] = "--etcdendpoints=https://etcd2:2379"
	c.StartDaemon()
	require.Equal(t, http.StatusServiceUnavailable, client.StatusOf(putNote(t.Context(), c, "refused")))
	awaitLogged(t, c, "unknown authority", 1)
	c.StopDaemon()
}
