package events

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"golang.org/x/net/http/httpproxy"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// queueSize bounds the events that wait for one webhook.
	queueSize   = 1024
	postTimeout = 5 * time.Second
	// signatureLifetime is GlusterD2's.
	signatureLifetime = 10 * time.Second
	// maxAnswer bounds what is read of an answer's header, and of its body.
	maxAnswer = 64 << 10
)

// What becomes of an event that is to go to a webhook.
const (
	delivered = "delivered"
	failed    = "failed"
	dropped   = "dropped"
)

// courier posts events to webhooks. Each has a queue and a goroutine of its
// own, so one that is slow holds up nobody.
type courier struct {
	log    logrus.FieldLogger
	client *http.Client
	// pauses come before each further attempt at an event.
	pauses     []time.Duration
	announced  *prometheus.CounterVec
	deliveries *prometheus.CounterVec

	mu      sync.Mutex
	closed  bool
	lines   map[state.Webhook]line
	workers sync.WaitGroup
}

type line struct {
	queue chan api.Event
	stop  context.CancelFunc
}

func newCourier(log logrus.FieldLogger) *courier {
	// The daemon has turned http.ProxyFromEnvironment off.
	proxyFor := httpproxy.FromEnvironment().ProxyFunc()
	c := &courier{
		log: log, pauses: []time.Duration{time.Second, 4 * time.Second}, lines: map[state.Webhook]line{},
		client: &http.Client{
			Timeout: postTimeout,
			Transport: &http.Transport{
				Proxy:           func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
				IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswer,
			},
			// A redirect would take the credential to a URL that no operator gave.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		announced: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "bricklayer_events_total", Help: "Events that this peer has announced.",
		}, []string{"name"}),
		deliveries: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "bricklayer_webhook_events_total", Help: "Events for webhooks: delivered, failed at every attempt, or dropped from a full queue.",
		}, []string{"outcome"}),
	}
	for _, outcome := range []string{delivered, failed, dropped} {
		c.deliveries.WithLabelValues(outcome)
	}
	return c
}

// Collectors returns the plugin's metrics.
func (p *Plugin) Collectors() []prometheus.Collector {
	return []prometheus.Collector{p.courier.announced, p.courier.deliveries}
}

// send queues events for the webhooks, and never waits. What is queued for any
// other webhook is forgotten, since that was deleted.
func (c *courier) send(hooks []state.Webhook, events ...api.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for hook, l := range c.lines {
		if !slices.Contains(hooks, hook) {
			l.stop()
			delete(c.lines, hook)
		}
	}
	if c.closed {
		return
	}
	for _, e := range events {
		c.announced.WithLabelValues(e.Name).Inc()
		for _, hook := range hooks {
			select {
			case c.queueOf(hook) <- e:
			default:
				c.deliveries.WithLabelValues(dropped).Inc()
			}
		}
	}
}

// queueOf needs c.mu.
func (c *courier) queueOf(hook state.Webhook) chan<- api.Event {
	if _, ok := c.lines[hook]; !ok {
		ctx, stop := context.WithCancel(context.Background())
		l := line{queue: make(chan api.Event, queueSize), stop: stop}
		c.lines[hook] = l
		c.workers.Go(func() { c.serve(ctx, hook, l.queue) })
	}
	return c.lines[hook].queue
}

func (c *courier) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.send(nil)
	c.workers.Wait()
	c.client.CloseIdleConnections()
}

// serve delivers a webhook's events in order. Once one has failed, the next get
// a single attempt each, so that the queue of a dead webhook keeps moving.
func (c *courier) serve(ctx context.Context, hook state.Webhook, queue <-chan api.Event) {
	// A URL's path or query is often a credential.
	log := c.log
	if u, err := url.Parse(hook.URL); err == nil {
		log = log.WithField("webhook", u.Host)
	}
	failing := false
	for {
		var e api.Event
		select {
		case <-ctx.Done():
			return
		case e = <-queue:
		}
		err := c.post(ctx, hook, e)
		for i := 0; err != nil && !failing && i < len(c.pauses); i++ {
			select {
			case <-ctx.Done():
			case <-time.After(c.pauses[i]):
				err = c.post(ctx, hook, e)
			}
		}
		if ctx.Err() != nil {
			return
		}
		outcome := delivered
		switch {
		case err != nil && !failing:
			log.WithError(err).Warn("a webhook fails, and misses events until it works again")
			fallthrough
		case err != nil:
			outcome = failed
		case failing:
			log.Info("a webhook works again")
		}
		failing = err != nil
		c.deliveries.WithLabelValues(outcome).Inc()
	}
}

// post makes one attempt. Its error holds neither the URL nor a credential.
func (c *courier) post(ctx context.Context, hook state.Webhook, e api.Event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's URL is not valid")
	}
	req.Header.Set("Content-Type", "application/json")
	bearer := hook.Token
	if hook.Secret != "" {
		now := time.Now()
		claims := jwt.RegisteredClaims{Subject: e.Name, IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(signatureLifetime))}
		if bearer, err = jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(hook.Secret)); err != nil {
			return fmt.Errorf("sign the event: %w", err)
		}
	}
	if bearer != "" {
		req.Header.Set("Authorization", "bearer "+bearer)
	}
	resp, err := c.client.Do(req)
	if err != nil {
		// The outer error repeats the URL.
		return errors.Unwrap(err)
	}
	defer resp.Body.Close()
	// A connection is used again only if its answer was read to the end.
	_, _ = io.CopyN(io.Discard, resp.Body, maxAnswer)
	switch resp.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("the webhook answered %d, and redirects are not followed: give its final URL", resp.StatusCode)
	}
	return fmt.Errorf("the webhook answered %d", resp.StatusCode)
}
