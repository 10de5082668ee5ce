// Package client calls Bricklayer's REST API.
//
// A failed call returns an *Error if a daemon refused it, an *UnreachableError
// if it was sent to nobody, and an error that matches ErrOutcomeUnknown if a
// change was sent but its answer did not come back.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/token"
)

// DefaultTimeout is how long a call waits for an endpoint, unless WithTimeout
// says otherwise.
const DefaultTimeout = 30 * time.Second

// connectTimeout keeps a host without power from using up a call's time before
// the next endpoint is tried.
const connectTimeout = 5 * time.Second

// Client talks to the daemons of one pool. It is safe for concurrent use and
// holds no connection between calls.
type Client struct {
	endpoints []url.URL
	// first is the index of the endpoint that answered last.
	first   atomic.Int64
	user    string
	secret  []byte
	timeout time.Duration
	tls     *tls.Config
	dial    DialFunc
	http    *http.Client
	log     logrus.FieldLogger
}

// DialFunc opens a connection, as net.Dialer's DialContext does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Option changes how New sets up a Client.
type Option func(*Client)

// WithSecret signs requests with secret: the daemon's auth file, byte for byte.
// Without one, requests carry no token.
func WithSecret(secret []byte) Option { return func(c *Client) { c.secret = secret } }

// WithUser signs requests as user instead of "glustercli".
func WithUser(user string) Option { return func(c *Client) { c.user = user } }

// WithTimeout bounds the wait for each endpoint. Zero leaves it to the context.
func WithTimeout(d time.Duration) Option { return func(c *Client) { c.timeout = d } }

// WithTLSConfig sets the trust for https, and makes https the scheme of
// endpoints that name none.
func WithTLSConfig(config *tls.Config) Option { return func(c *Client) { c.tls = config } }

// WithDialer opens connections through dial.
func WithDialer(dial DialFunc) Option { return func(c *Client) { c.dial = dial } }

// WithHTTPClient sends requests through h, whose transport then decides about
// dialling, TLS, proxies and the reuse of connections.
func WithHTTPClient(h *http.Client) Option { return func(c *Client) { c.http = h } }

// WithLogger logs each request and its status at the debug level. Tokens are
// never logged.
func WithLogger(log logrus.FieldLogger) Option { return func(c *Client) { c.log = log } }

// New returns a client for the given endpoints, each of the form
// [SCHEME://]HOST[:PORT]. The scheme defaults to http and the port to 24007.
//
// A call tries them in turn, beginning with the one that answered last. A read
// goes on until one answers. A change stops at the first that takes a
// connection: one that may have arrived is never sent twice.
func New(endpoints []string, options ...Option) (*Client, error) {
	c := &Client{user: token.User, timeout: DefaultTimeout, dial: new(net.Dialer).DialContext}
	for _, apply := range options {
		apply(c)
	}
	if len(endpoints) == 0 {
		return nil, errors.New("no endpoint was given")
	}
	scheme := "http"
	if c.tls != nil {
		scheme = "https"
	}
	for _, text := range endpoints {
		endpoint, err := parseEndpoint(text, scheme)
		if err != nil {
			return nil, err
		}
		c.endpoints = append(c.endpoints, endpoint)
	}

	var h http.Client
	if c.http != nil {
		h = *c.http
	} else {
		h.Transport = c.transport()
	}
	// A token is bound to its path, and following a redirect would resend a change.
	h.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http = &h
	return c, nil
}
