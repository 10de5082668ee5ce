package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

// call is one request and what to do with its answer.
type call struct {
	method string
	// path holds the segments of the path, unescaped.
	path  []string
	query url.Values
	// body is sent as JSON unless it is nil.
	body any
	// private keeps the body out of the log.
	private bool
	// status is the only one that means success.
	status int
	// read consumes the body of a success. Nil discards it.
	read func(io.Reader) error
}

func newCall(method string, status int, body any, path ...string) call {
	return call{method: method, status: status, body: body, path: path}
}

func get(path ...string) call { return newCall(http.MethodGet, http.StatusOK, nil, path...) }

func remove(path ...string) call {
	return newCall(http.MethodDelete, http.StatusNoContent, nil, path...)
}

func (k call) withQuery(query url.Values) call {
	k.query = query
	return k
}

// fetch makes a call whose answer is a T in JSON.
func fetch[T any](ctx context.Context, c *Client, k call) (T, error) {
	var answer, zero T
	k.read = func(r io.Reader) error { return json.NewDecoder(r).Decode(&answer) }
	if err := c.do(ctx, k); err != nil {
		return zero, err
	}
	return answer, nil
}

// do sends k to each endpoint in turn, for as long as that is safe.
func (c *Client) do(ctx context.Context, k call) error {
	for _, segment := range k.path {
		// Routers decode and clean a path, so these would reach another route.
		if segment == "" || segment == "." || segment == ".." || strings.Contains(segment, "/") {
			return fmt.Errorf("%w %q", ErrInvalidName, segment)
		}
	}
	var body []byte
	if k.body != nil {
		var err error
		if body, err = json.Marshal(k.body); err != nil {
			return fmt.Errorf("encode the request: %w", err)
		}
	}
	var unreachable UnreachableError
	first := int(c.first.Load())
	for n := range c.endpoints {
		i := (first + n) % len(c.endpoints)
		reached, err := c.attempt(ctx, c.endpoints[i], k, body)
		if reached == answered {
			c.first.Store(int64(i))
			return err
		}
		if reached == sent && (k.changes() || n == len(c.endpoints)-1 || ctx.Err() != nil) {
			return err
		}
		unreachable.Causes = append(unreachable.Causes, fmt.Errorf("%s: %w", c.endpoints[i].String(), err))
		if ctx.Err() != nil {
			break
		}
	}
	return &unreachable
}

// reach is how far an attempt came.
type reach int

const (
	// unsent means that it is certain that no connection was made.
	unsent reach = iota
	sent
	answered
)

// attempt sends k to one endpoint.
func (c *Client) attempt(ctx context.Context, endpoint url.URL, k call, body []byte) (reach, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	progress := func() {}
	if c.timeout > 0 {
		timer := time.AfterFunc(c.timeout, func() {
			cancel(fmt.Errorf("waited %s: %w", c.timeout, context.DeadlineExceeded))
		})
		defer timer.Stop()
		progress = func() { timer.Reset(c.timeout) }
	}
	var connecting atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connecting.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connecting.Store(false) },
	})

	req, err := c.newRequest(ctx, endpoint, k, body)
	if err != nil {
		return sent, err
	}
	if ctx.Err() != nil {
		return unsent, context.Cause(ctx)
	}
	if k.private {
		c.debugf("%s %s", req.Method, req.URL)
	} else {
		c.debugf("%s %s %s", req.Method, req.URL, body)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		if connecting.Load() {
			return unsent, err
		}
		return sent, k.unanswered(fmt.Errorf("no answer from %s: %w", endpoint.String(), err))
	}
	defer func() { _ = resp.Body.Close() }()
	c.debugf("%s from %s, request %s", resp.Status, endpoint.Host, resp.Header.Get(api.HeaderRequestID))

	if resp.Header.Get(api.HeaderStale) == "true" {
		reportStale(ctx)
	}
	if resp.StatusCode != k.status {
		return answered, readError(endpoint.String(), resp)
	}
	if k.read != nil {
		if err := k.read(progressReader{resp.Body, progress}); err != nil {
			return answered, k.unanswered(fmt.Errorf("read the answer of %s: %w", endpoint.String(), err))
		}
	}
	return answered, nil
}

func (c *Client) newRequest(ctx context.Context, target url.URL, k call, body []byte) (*http.Request, error) {
	target.Path = "/" + strings.Join(k.path, "/")
	target.RawQuery = k.query.Encode()
	req, err := http.NewRequestWithContext(ctx, k.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("build the request: %w", err)
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.user != "" && len(c.secret) > 0 {
		if err := token.Sign(req, c.user, c.secret, time.Now()); err != nil {
			return nil, err
		}
	}
	return req, nil
}

func (c *Client) debugf(format string, args ...any) {
	if c.log != nil {
		c.log.Debugf(format, args...)
	}
}

func (k call) changes() bool { return k.method != http.MethodGet && !k.query.Has(queryDryRun) }

// unanswered marks err with ErrOutcomeUnknown if k asks for a change.
func (k call) unanswered(err error) error {
	if !k.changes() {
		return err
	}
	return fmt.Errorf("%w; %w", err, ErrOutcomeUnknown)
}

// progressReader reports each read, so that the timeout bounds a silence and
// not the length of a download.
type progressReader struct {
	io.Reader
	progress func()
}

func (r progressReader) Read(p []byte) (int, error) {
	r.progress()
	return r.Reader.Read(p)
}

// ChooseEndpoint has later calls begin with the first endpoint whose daemon has
// quorum or, failing that, the first that answers. So a change does not go to a
// daemon that hangs or is cut off while another could make it. With one
// endpoint it sends nothing.
func (c *Client) ChooseEndpoint(ctx context.Context) {
	if len(c.endpoints) == 1 {
		return
	}
	chosen := -1
	for i := range c.endpoints {
		stale := false
		// The caller's listeners are not told of an answer that it does not see.
		limited, cancel := context.WithTimeout(context.WithValue(ctx, staleKey{}, func() { stale = true }), connectTimeout)
		_, err := c.attempt(limited, c.endpoints[i], get("v1", "cluster", "status"), nil)
		cancel()
		if err == nil && !stale {
			chosen = i
			break
		}
		if chosen < 0 && (err == nil || StatusOf(err) == http.StatusUnauthorized) {
			chosen = i
		}
	}
	c.first.Store(int64(max(chosen, 0)))
}

func (c *Client) transport() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			return c.dial(ctx, network, address)
		},
		TLSClientConfig:     c.tls,
		TLSHandshakeTimeout: connectTimeout,
		// A kept connection to a peer that has since died would swallow a change
		// and leave its outcome unknown. A fresh one fails before anything is sent.
		DisableKeepAlives: true,
	}
}
