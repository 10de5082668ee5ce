package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

func serve(t *testing.T, h http.HandlerFunc) string {
	t.Helper()
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(api.HeaderRequestID, "r1")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func newClient(t *testing.T, endpoints []string, options ...Option) *Client {
	t.Helper()
	c, err := New(endpoints, options...)
	require.NoError(t, err)
	return c
}

// refuseDown dials as usual, except that the host "down" refuses.
func refuseDown(ctx context.Context, network, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); host == "down" {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// pipes is a listener in memory, so that a test of a timeout can have its own clock.
type pipes chan net.Conn

func servePipes(t *testing.T, h http.HandlerFunc) pipes {
	p, s := make(pipes), &http.Server{Handler: h}
	go func() { _ = s.Serve(p) }()
	t.Cleanup(func() { _ = s.Close() })
	return p
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p <- far
	return near, nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p)
	return nil
}

func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

func errOf[T any](_ T, err error) error { return err }

func TestEndpointsAreNormalised(t *testing.T) {
	for text, want := range map[string]string{
		"a": "http://a:24007", "a:1/\r\n": "http://a:1", "HTTPS://a//": "https://a:24007", "10.0.0.1": "http://10.0.0.1:24007",
		"fd00::1": "http://[fd00::1]:24007", "[fd00::1]": "http://[fd00::1]:24007", "http://[fd00::1]:1/": "http://[fd00::1]:1",
	} {
		got, err := parseEndpoint(text, "http")
		require.NoError(t, err, text)
		assert.Equal(t, want, got.String())
	}
	for _, text := range []string{"", "http://", "ftp://a", "a/v1", "u@a", "a:0", "a:65536", "a:b", "a b", ":1", "a:1:2"} {
		assert.ErrorContains(t, errOf(parseEndpoint(text, "http")), "write HOST", text)
	}
}

func TestReadsWithoutACommandUseTheirRoutes(t *testing.T) {
	id := uuid.New()
	for want, c := range map[string]struct {
		body string
		call func(*Client) error
	}{
		"/ping":                    {"", func(c *Client) error { return c.Ping(t.Context()) }},
		"/version":                 {"{}", func(c *Client) error { return errOf(c.Version(t.Context())) }},
		"/endpoints":               {"[]", func(c *Client) error { return errOf(c.Endpoints(t.Context())) }},
		"/v1/peers/" + id.String(): {"{}", func(c *Client) error { return errOf(c.Peer(t.Context(), id)) }},
		"/v1/jobs/" + id.String():  {"{}", func(c *Client) error { return errOf(c.Job(t.Context(), id)) }},
		"/v1/devices/" + id.String() + "/srv/a%20b%3F": {"[{}]", func(c *Client) error {
			return errOf(c.Device(t.Context(), id, "/srv//a b?/"))
		}},
	} {
		secret := []byte("key\n")
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "GET "+want, r.Method+" "+r.RequestURI)
			assert.NoError(t, token.Verify(r, secret, time.Now()))
			answer(http.StatusOK, c.body)(w, r)
		})
		assert.NoError(t, c.call(newClient(t, []string{url}, WithSecret(secret))))
	}
}

func TestNamesThatWouldReachAnotherRouteAreNotSent(t *testing.T) {
	c := newClient(t, []string{serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got %s", r.URL) })})
	for _, name := range []string{"", ".", "..", "v/options"} {
		assert.ErrorIs(t, c.DeleteVolume(t.Context(), name), ErrInvalidName)
	}
	assert.ErrorIs(t, c.RemoveDevice(t.Context(), uuid.New(), "/"), ErrInvalidName)
}

func TestRefusalsCarryStatusMessageAndRequestID(t *testing.T) {
	for body, want := range map[string]string{
		`{"errors":[{"code":1,"message":"volume not found"}]}`:                    "volume not found",
		`{"errors":[{"code":2,"fields":{"peer-id":"p","step":"s","error":"e"}}]}`: "step s failed on peer p: e",
		"<html>\n": `unexpected answer 404 Not Found: "<html>"`,
		"":         "unexpected answer 404 Not Found",
	} {
		url := serve(t, answer(http.StatusNotFound, body))
		_, err := newClient(t, []string{url}).Volume(t.Context(), "v")
		assert.Equal(t, &Error{Status: http.StatusNotFound, Message: want, RequestID: "r1", Endpoint: url}, err)
	}
}

func TestAnEndpointThatTakesNoConnectionIsPassedOver(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.JSONEq(t, `{"count":3}`, string(body))
		answer(http.StatusOK, `{"voters":3}`)(w, r)
	})
	for _, options := range [][]Option{
		{WithDialer(refuseDown)},
		{WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: refuseDown}})},
	} {
		status, err := newClient(t, []string{"down", url}, options...).SetVoters(t.Context(), 3)
		require.NoError(t, err)
		assert.Equal(t, 3, status.Voters)
	}
}

func TestAnEndpointThatIsSilentWhileConnectingIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := servePipes(t, answer(http.StatusOK, `{"voters":3}`))
		dial := func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == "down:24007" {
				<-t.Context().Done()
				return nil, syscall.ETIMEDOUT
			}
			return up.dial(ctx, network, address)
		}
		status, err := newClient(t, []string{"down", "up"}, WithDialer(dial), WithTimeout(time.Second)).SetVoters(t.Context(), 3)
		require.NoError(t, err)
		assert.Equal(t, 3, status.Voters)
	})
}

func TestWithNoEndpointUpEachIsNamedAndNothingIsInDoubt(t *testing.T) {
	err := newClient(t, []string{"down:1", "down:2"}, WithDialer(refuseDown)).DeleteVolume(t.Context(), "v")
	require.EqualError(t, err, "cannot connect to http://down:1: connection refused; nor to http://down:2: connection refused")
	assert.ErrorAs(t, err, new(*UnreachableError))
	assert.NotErrorIs(t, err, ErrOutcomeUnknown)
}

func TestAChangeThatMayHaveArrivedIsNeverResent(t *testing.T) {
	spare := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the change was sent again") })
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		unknown bool
	}{
		"hung up":    {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
		"cut short":  {answer(http.StatusOK, `{"name":`), true},
		"no quorum":  {answer(http.StatusServiceUnavailable, ""), false},
		"redirected": {http.RedirectHandler(spare, http.StatusTemporaryRedirect).ServeHTTP, false},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				c.handler(w, r)
			})
			_, err := newClient(t, []string{url, spare}).StopVolume(t.Context(), "v")
			require.Error(t, err)
			assert.EqualValues(t, 1, calls.Load())
			if c.unknown {
				assert.ErrorIs(t, err, ErrOutcomeUnknown)
			} else {
				assert.NotErrorIs(t, err, ErrOutcomeUnknown)
			}
		})
	}
}

func TestAChangeThatGetsNoAnswerInTimeIsNeverResent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		silent := servePipes(t, func(_ http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			<-r.Context().Done()
		})
		_, err := newClient(t, []string{"first", "spare"}, WithDialer(silent.dial)).StopVolume(t.Context(), "v")
		assert.ErrorIs(t, err, ErrOutcomeUnknown)
		assert.EqualValues(t, 1, calls.Load())
	})
}

func TestOnlyStaleAnswersAreReportedAndToEveryListener(t *testing.T) {
	c := newClient(t, []string{serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/version" {
			w.Header().Set(api.HeaderStale, "true")
		}
		answer(http.StatusOK, "{}")(w, r)
	})})
	reports := 0
	ctx := OnStale(OnStale(t.Context(), func() { reports++ }), func() { reports += 10 })
	require.NoError(t, c.Ping(ctx))
	assert.Zero(t, reports)
	require.NoError(t, errOf(c.Version(ctx)))
	assert.Equal(t, 11, reports)
}

func TestADownloadThatIsCutShortFails(t *testing.T) {
	c := newClient(t, []string{serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "10")
		answer(http.StatusOK, "half.")(w, r)
	})})
	assert.ErrorIs(t, errOf(c.DownloadBackup(t.Context(), "b", new(bytes.Buffer))), io.ErrUnexpectedEOF)
}

func TestATLSConfigMakesHTTPSTheDefault(t *testing.T) {
	s := httptest.NewTLSServer(answer(http.StatusOK, ""))
	defer s.Close()
	config := &tls.Config{RootCAs: s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	assert.NoError(t, newClient(t, []string{s.Listener.Addr().String()}, WithTLSConfig(config)).Ping(t.Context()))
}
