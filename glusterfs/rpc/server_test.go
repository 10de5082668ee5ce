package rpc

import (
	"bytes"
	"context"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// backend answers as the volume's name tells it to.
type backend struct{}

func (backend) Volfile(ctx context.Context, id volfile.ID, _ Caller) (Volfile, error) {
	switch id.Volume {
	case "slow":
		<-ctx.Done()
		return Volfile{}, ctx.Err()
	case "unknown":
		return Volfile{}, ErrNotFound
	case "elsewhere":
		return Volfile{}, ErrAskAnotherPeer
	}
	return Volfile{Text: "text", Servers: []string{"192.0.2.1:24007", "[2001:db8::2]:24007"}}, nil
}

func (backend) VolumeID(context.Context, string) (uuid.UUID, error) { return uuid.Max, nil }
func (backend) BeforePort(context.Context, string, bool) error      { return nil }
func (backend) BrickPort(context.Context, string) (int, error)      { return 49152, nil }
func (backend) SignIn(context.Context, string, int) error           { return nil }
func (backend) SignOut(context.Context, string, int) error          { return nil }

type unixConn struct{ net.Conn }

func (unixConn) LocalAddr() net.Addr { return &net.UnixAddr{Net: "unix"} }

// caller is the far end of an unbuffered connection.
type caller struct {
	net.Conn
	t *testing.T
}

func newServer() *Server { return NewServer(backend{}, logrus.New()) }

func connect(t *testing.T, s *Server, local bool) caller {
	near, far := net.Pipe()
	if local {
		far = unixConn{far}
	}
	require.NoError(t, near.SetDeadline(time.Now().Add(20*time.Second)))
	done := make(chan struct{})
	go func() { defer close(done); s.ServeConn(t.Context(), far) }()
	t.Cleanup(func() { <-done })
	return caller{near, t}
}

func (c caller) send(out call) {
	_, err := c.Write(out.encode())
	require.NoError(c.t, err)
}

func (c caller) ask(out call) (*decoder, error) {
	c.send(out)
	return c.replyTo(out)
}

func (c caller) replyTo(out call) (*decoder, error) {
	record, err := readRecord(c, maxReplySize)
	if err != nil {
		return nil, err
	}
	return decodeReply(record, out.xid)
}

// status returns the return value and errno, and the rest of the results.
func (c caller) status(out call) ([2]int, *decoder) {
	results, err := c.ask(out)
	require.NoError(c.t, err)
	return [2]int{results.int(), results.int()}, results
}

// told requires that the next message is a request to fetch again.
func (c caller) told() {
	record, err := readRecord(c, maxReplySize)
	require.NoError(c.t, err)
	require.Equal(c.t, fetchAgain(), frame(record))
}

// answered returns the text and the extras in the next answer, which is to a fetch that succeeded.
func (c caller) answered(out call) (text, extras string) {
	results, err := c.replyTo(out)
	require.NoError(c.t, err)
	length, errno := results.int(), results.int()
	text, extras = results.string(), results.string()
	require.Equal(c.t, []int{len(text), 0}, []int{length, errno})
	return text, extras
}

// fetchTwice fetches one volfile, and another when it is told to. It reads no answer.
func (c caller) fetchTwice(firstID, secondID string) (first, second call) {
	first, second = getspec(firstID), getspec(secondID)
	second.xid++
	c.send(first)
	c.told()
	c.send(second)
	return first, second
}

// mount fetches as a mount does, and returns the extras of the first answer.
func (c caller) mount(volume string) (extras string) {
	first, second := c.fetchTwice("/"+volume, "/"+volume)
	_, extras = c.answered(first)
	c.answered(second)
	return extras
}

func getspec(id string) call {
	return call{
		xid: 1, program: program{handshakeProgram, handshakeVersion}, procedure: procGetspec, args: encoder{}.int(0).string(id).string(""),
	}
}

func portmap(procedure uint32) call {
	return call{
		xid: 2, program: program{portmapProgram, portmapVersion}, procedure: procedure, args: encoder{}.string("/brick").int(49152).int(7),
	}
}

func pingCall() call {
	return call{xid: 3, program: program{dumpProgram, dumpVersion}, procedure: procPing}
}

func everything(volfile.ID) bool { return true }

func TestOnlyLocalCallersGetCredentialsOrSignIn(t *testing.T) {
	s := newServer()
	local, remote := connect(t, s, true), connect(t, s, false)
	for _, out := range []call{
		getspec(volfile.BrickID(uuid.Max).String()), getspec(volfile.TrustedClientID("data").String()),
		portmap(procSignIn), portmap(procSignOut),
	} {
		status, _ := remote.status(out)
		assert.Equal(t, [2]int{-1, int(syscall.EACCES)}, status)
		status, _ = local.status(out)
		assert.Zero(t, status[1])
	}
}

func TestFetchCarriesTextAndServers(t *testing.T) {
	c, out := connect(t, newServer(), false), getspec("/data")
	first := c.mount("data")
	c.send(out)
	text, later := c.answered(out)
	assert.Equal(t, "text", text)
	assert.Equal(t, first, later)
	extras, err := decodeDict(later)
	require.NoError(t, err)
	assert.Equal(t, dict{"servers-list": "192.0.2.1:24007 2001:db8::2:24007"}, extras)
}

func TestAClientOfRelease11GetsThePortOfAnIPv6ServerTwice(t *testing.T) {
	extras, err := decodeDict(Volfile{Servers: []string{"192.0.2.1:24007", "[2001:db8::2]:24007"}}.extras("", 110000))
	require.NoError(t, err)
	assert.Equal(t, dict{"servers-list": "192.0.2.1:24007 2001:db8::2:24007:24007"}, extras)
}

func TestVolumeInfoCarriesTheID(t *testing.T) {
	status, results := connect(t, newServer(), false).status(call{
		xid: 1, program: program{handshakeProgram, handshakeVersion}, procedure: procVolumeInfo,
		args: encoder{}.string(dict{"volname": "data"}.encode()),
	})
	assert.Zero(t, status)
	assert.Empty(t, results.string())
	assert.Equal(t, dict{"volume_id": uuid.Max.String()}.encode(), results.string())
}

func TestSlowFetchHoldsUpNothingElse(t *testing.T) {
	c := connect(t, newServer(), false)
	c.send(getspec("slow"))
	status, _ := c.status(pingCall())
	assert.Zero(t, status)
	_, results := c.status(portmap(procPortByBrick))
	assert.Equal(t, []int{0, 49152}, []int{results.int(), results.int()})
}

func TestAskAnotherPeerHangsUpOnRemoteCallersOnly(t *testing.T) {
	s := newServer()
	_, err := connect(t, s, false).ask(getspec("elsewhere"))
	require.ErrorIs(t, err, io.EOF)
	status, _ := connect(t, s, true).status(getspec("elsewhere"))
	assert.Equal(t, [2]int{-1, int(syscall.EAGAIN)}, status)
}

func TestAnnounceReachesThoseWhoAskedAndWaitsForNone(t *testing.T) {
	s := newServer()
	deaf, refused, other := connect(t, s, false), connect(t, s, false), connect(t, s, false)
	deaf.mount("data")
	other.mount("other")
	status, _ := refused.status(getspec("unknown"))
	require.Equal(t, [2]int{-1, int(syscall.ENOENT)}, status)
	for range 100 {
		s.Announce(func(id volfile.ID) bool { return id.Volume != "other" })
	}
	record, err := readRecord(refused, maxReplySize)
	require.NoError(t, err)
	assert.Equal(t, fetchAgain(), frame(record))
	other.status(pingCall()) // fails if an announcement comes first

	assert.ElementsMatch(t, []Holder{
		{ID: volfile.ClientID("data"), Digest: DigestOf("text")},
		{ID: volfile.ClientID("other"), Digest: DigestOf("text")},
	}, s.Holders(everything))
	s.Drop(everything)
	_, err = readRecord(other, maxReplySize)
	assert.ErrorIs(t, err, io.EOF)
}

func TestBadCallsAreRefusedAndTheConnectionLasts(t *testing.T) {
	c := connect(t, newServer(), false)
	short := getspec("data")
	short.args = encoder{}.int(0).uint32(1 << 31)
	for status, out := range map[string]call{"status 1": {program: program{1, 1}}, "status 3": portmap(99), "status 4": short} {
		_, err := c.ask(out)
		assert.ErrorContains(t, err, status)
	}
}

func TestRecordsAreJoinedAndBounded(t *testing.T) {
	split := append(encoder{}.string("abcd"), frame([]byte("ef"))...)
	record, err := readRecord(bytes.NewReader(split), 6)
	require.NoError(t, err)
	assert.Equal(t, "abcdef", string(record))
	for _, stream := range [][]byte{split, {0xff, 0xff, 0xff, 0xff}, make([]byte, 4*(maxFragments+1))} {
		_, err = readRecord(bytes.NewReader(stream), 5)
		assert.ErrorIs(t, err, errMalformed)
	}
}

func TestFirstByteTellsRPCFromHTTPAndTLS(t *testing.T) {
	assert.True(t, StartsRecord(pingCall().encode()[0]))
	for _, first := range []byte("GPDHO\x16") {
		assert.False(t, StartsRecord(first))
	}
}

func FuzzServerOutlastsAnyInput(f *testing.F) {
	for _, seed := range []call{getspec("/data"), getspec("slow"), portmap(procSignIn), pingCall()} {
		f.Add(seed.encode())
		f.Add(seed.encode()[:30])
	}
	f.Add([]byte(dict{"volname": "data"}.encode()))
	f.Fuzz(func(t *testing.T, input []byte) {
		if parsed, err := decodeDict(string(input)); err == nil {
			again, err := decodeDict(parsed.encode())
			require.NoError(t, err)
			require.Equal(t, parsed, again)
		}
		s := newServer()
		c := connect(t, s, false)
		drained := make(chan struct{})
		go func() { defer close(drained); _, _ = io.Copy(io.Discard, c) }()
		_, _ = c.Write(input) // the server may hang up part of the way
		require.NoError(t, c.Close())
		<-drained
		status, _ := connect(t, s, false).status(pingCall())
		require.Zero(t, status)
	})
}
