package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

// rpcPing is GlusterFS's ping: a record mark, a call's header and no credentials.
const rpcPing = "\x80\x00\x00\x28" + "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x02" +
	"\x07\x5b\xb8\x6d\x00\x00\x00\x01\x00\x00\x00\x02" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

// say connects to a port, sends text and leaves the connection open.
func say(t *testing.T, p *pool.Pool, to *pool.Peer, port uint16, text string) net.Conn {
	t.Helper()
	conn, err := p.Dial(t.Context(), to.Node, port)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

func secretOf(t *testing.T, peer *pool.Peer) []byte {
	t.Helper()
	secret, err := os.ReadFile(peer.Outside(pool.SecretPath))
	require.NoError(t, err)
	return secret
}

// head is the head of a signed request that promises a body of some length.
func head(t *testing.T, secret []byte, method, path string, length int) string {
	t.Helper()
	r, err := http.NewRequest(method, path, nil)
	require.NoError(t, err)
	require.NoError(t, token.Sign(r, token.User, secret, time.Now()))
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: a\r\nAuthorization: %s\r\nContent-Length: %d\r\n\r\n", method, path, r.Header.Get("Authorization"), length)
}

func requireAnswer(t *testing.T, conn net.Conn, status int, words string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, status, response.StatusCode, string(body))
	require.Contains(t, string(body), words)
}

// established lists the addresses from which a peer has connections on a port.
func established(ctx context.Context, peer *pool.Peer, port uint16) ([]string, error) {
	result, err := peer.Try(ctx, "ss", "-Htn", "state", "established", "sport", "=", fmt.Sprint(":", port))
	var callers []string
	for line := range strings.Lines(result.Stdout) {
		callers = append(callers, strings.Fields(line)[3])
	}
	return callers, err
}

// callersFrom lists the connections that a host has to a peer's client port.
func callersFrom(ctx context.Context, peer *pool.Peer, from *pool.Node) (callers []string, err error) {
	all, err := established(ctx, peer, pool.ClientPort)
	for _, caller := range all {
		if strings.HasPrefix(caller, from.Host.Address().String()+":") {
			callers = append(callers, caller)
		}
	}
	return callers, err
}

// awaitOnlyCaller returns the one connection that a mount keeps to its server.
func awaitOnlyCaller(t *testing.T, peer *pool.Peer, from *pool.Node) (caller string) {
	t.Helper()
	pool.Eventually(t, from.Name()+" has one connection", func(ctx context.Context) error {
		callers, err := callersFrom(ctx, peer, from)
		if err != nil || len(callers) != 1 {
			return fmt.Errorf("it has %v (%w)", callers, err)
		}
		caller = callers[0]
		return nil
	})
	return caller
}

func plainVolume(name string) api.VolumeCreateRequest {
	return api.VolumeCreateRequest{Name: name, Size: pool.VolumeSize}
}

func TestOversizedSlowAndDeadCallersAreCutOffAndAQuietMountIsNot(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true})
	a, dead := p.Peers[0], p.NewNode("dead")
	secret := secretOf(t, a)
	a.CreateStarted(plainVolume("data"))
	p.Client.Mount(a, "data")
	quiet := awaitOnlyCaller(t, a, p.Client)
	dead.Mount(a, "data")
	awaitOnlyCaller(t, a, dead)
	require.NoError(t, dead.Host.PowerOff())

	rest := func(text string) net.Conn { return say(t, p, a, pool.ClientPort, text) }
	create := func(body string) string { return head(t, secret, http.MethodPost, "/v1/volumes", len(body)) + body }
	slowBody := rest(head(t, secret, http.MethodPost, "/v1/volumes", 100) + "{")
	stalled := map[string]net.Conn{
		"half a header":      rest("GET /ping HTTP/1.1\r\n"),
		"half a record":      rest(rpcPing + rpcPing[:9]),
		"a ping and no more": rest(rpcPing),
		"a huge record":      rest("\xff\xff\xff\xff"),
		"a stranger's body":  rest(head(t, secret, http.MethodGet, "/ping", 100)),
		// The answers to these outgrow what the sockets between can hold.
		"a reader that never reads": rest(strings.Repeat("GET /endpoints HTTP/1.1\r\nHost: a\r\n\r\n", 1000)),
	}
	for _, port := range []uint16{pool.ClientPort, pool.PeerPort, etcdClientPort, etcdPeerPort} {
		stalled[fmt.Sprint("silence on ", port)] = say(t, p, a, port, "")
		stalled[fmt.Sprint("half a handshake on ", port)] = say(t, p, a, port, "\x16\x03\x01")
	}

	// The first two send no body, so their answers cannot have waited for one.
	requireAnswer(t, rest(head(t, secret, http.MethodPost, "/v1/volumes", 1<<30)), http.StatusRequestEntityTooLarge, "limit of 1048576 bytes")
	requireAnswer(t, rest(head(t, []byte("wrong"), http.MethodPost, "/v1/volumes", 100)), http.StatusUnauthorized, "secret")
	requireAnswer(t, rest("GET /ping HTTP/1.1\r\nA: "+strings.Repeat("a", 70<<10)), http.StatusRequestHeaderFieldsTooLarge, "Too Large")
	requireAnswer(t, rest(create(strings.Repeat("[", 10000))), http.StatusBadRequest, "limit of 32 levels")
	requireAnswer(t, rest(create(`{"size":67108864,"name":"`+strings.Repeat("v", 129)+`"}`)), http.StatusBadRequest, "at most 128")
	requireAnswer(t, rest(create(`{"name":"v","size":1099511627776,"replica":3,"distribute":342}`)), http.StatusBadRequest, "at most 1024")
	a.Create(plainVolume(strings.Repeat("v", 128)))

	requireAnswer(t, slowBody, http.StatusRequestTimeout, "limit of 30s")
	// The daemon's side is watched, since to read here would end the stall.
	// This is well before an idle HTTP connection is closed for that alone.
	ctx, cancel := context.WithTimeout(t.Context(), 80*time.Second)
	defer cancel()
	pool.Eventually(t, "the stalled and the dead are gone", func(context.Context) error {
		for what, conn := range stalled {
			callers, err := established(ctx, a, conn.RemoteAddr().(*net.TCPAddr).AddrPort().Port())
			if err != nil || slices.Contains(callers, conn.LocalAddr().String()) {
				return fmt.Errorf("%s is still connected (%w)", what, err)
			}
		}
		if callers, err := callersFrom(ctx, a, dead); err != nil || len(callers) > 0 {
			return fmt.Errorf("the dead host has %v (%w)", callers, err)
		}
		return nil
	})
	require.Equal(t, quiet, awaitOnlyCaller(t, a, p.Client))
}

func TestACrowdOnEveryPortKeepsOutNoOperatorPeerOrMount(t *testing.T) {
	// The crowd is larger than the daemon's limit on open files.
	const files, crowdEach = 1024, 300
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true})
	a, b, c := p.Peers[0], p.NewPeer(), p.NewPeer()
	a.StopDaemon()
	a.Run("mv", host.DaemonPath, host.DaemonPath+".real")
	a.WriteFile(host.DaemonPath, fmt.Sprintf("#!/bin/sh\nulimit -n %d\nexec \"$0.real\" \"$@\"\n", files))
	a.Run("chmod", "+x", host.DaemonPath)
	pool.StartDaemons(a, b, c)
	p.AwaitLiveness()
	a.CreateStarted(plainVolume("old"))
	p.Client.Mount(a, "old")
	mounted := awaitOnlyCaller(t, a, p.Client)

	// The crowd comes from the operator's own address.
	const body = `{"name":"early","size":67108864}`
	early := say(t, p, a, pool.ClientPort, strings.Replace(head(t, secretOf(t, a), http.MethodPost, "/v1/volumes", len(body)), "Host:", "Expect: 100-continue\r\nHost:", 1))
	requireAnswer(t, early, http.StatusContinue, "")
	gather := func() {
		t.Helper()
		greetings := []string{"", rpcPing, "GET /ping HTTP/1.1\r\nHost: a\r\n\r\n", "GET /v1/vol"}
		for i := range crowdEach {
			say(t, p, a, pool.ClientPort, greetings[i%len(greetings)])
			for _, port := range []uint16{pool.PeerPort, etcdClientPort, etcdPeerPort} {
				say(t, p, a, port, "")
			}
		}
		pid, _ := a.Host.DaemonPID()
		require.Less(t, len(strings.Fields(a.Run("ls", fmt.Sprintf("/proc/%d/fd", pid)))), files/2)
	}

	gather()
	_, err := io.WriteString(early, body)
	require.NoError(t, err)
	requireAnswer(t, early, http.StatusCreated, "early")
	for _, joiner := range []*pool.Peer{b, c} {
		gather()
		a.Add(joiner)
		joiner.AddDevice(pool.DeviceDir, deviceSize)
	}
	p.AwaitVoters(3)
	gather()
	require.Equal(t, mounted, awaitOnlyCaller(t, a, p.Client))
	volume := b.CreateStarted(pool.Replica3("new"))
	p.AwaitHealth("new", api.HealthHealthy)
	mount := p.Client.Mount(a, "new")
	mount.AwaitBricks(3)
	requireOnEveryBrick(p, volume, mount.Write(1, 3))
	require.Contains(t, a.Console(), "unproved connections is reached")
	require.NotContains(t, a.Console(), "too many open files")
}
