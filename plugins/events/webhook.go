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

// webhookSender posts events to webhooks. Each has a queue and a goroutine of its
// own, so one that is slow holds up nobody.
type webhookSender struct {
	log    logrus.FieldLogger
	client *http.Client
	// pauses come before each further attempt at an event.
	pauses     []time.Duration
	announced  *prometheus.CounterVec
	deliveries *prometheus.CounterVec

	mu      sync.Mutex
	closed  bool
	queues  map[state.Webhook]hookQueue
	workers sync.WaitGroup
}

type hookQueue struct {
	queue chan api.Event
	stop  context.CancelFunc
}

func newWebhookSender(log logrus.FieldLogger) *webhookSender {
	// The daemon has turned http.ProxyFromEnvironment off.
	proxyFor := httpproxy.FromEnvironment().ProxyFunc()
	s := &webhookSender{
		log: log, pauses: []time.Duration{time.Second, 4 * time.Second}, queues: map[state.Webhook]hookQueue{},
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
		s.deliveries.WithLabelValues(outcome)
	}
	return s
}

// Collectors returns the plugin's metrics.
func (p *Plugin) Collectors() []prometheus.Collector {
	return []prometheus.Collector{p.sender.announced, p.sender.deliveries}
}

// send queues events for the webhooks, and never waits. What is queued for any
// other webhook is forgotten, since that was deleted.
func (s *webhookSender) send(hooks []state.Webhook, events ...api.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for hook, l := range s.queues {
		if !slices.Contains(hooks, hook) {
			l.stop()
			delete(s.queues, hook)
		}
	}
	if s.closed {
		return
	}
	for _, e := range events {
		s.announced.WithLabelValues(e.Name).Inc()
		for _, hook := range hooks {
			select {
			case s.queueOf(hook) <- e:
			default:
				s.deliveries.WithLabelValues(dropped).Inc()
			}
		}
	}
}

// queueOf needs s.mu.
func (s *webhookSender) queueOf(hook state.Webhook) chan<- api.Event {
	if _, ok := s.queues[hook]; !ok {
		ctx, stop := context.WithCancel(context.Background())
		l := hookQueue{queue: make(chan api.Event, queueSize), stop: stop}
		s.queues[hook] = l
		s.workers.Go(func() { s.serve(ctx, hook, l.queue) })
	}
	return s.queues[hook].queue
}

func (s *webhookSender) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.send(nil)
	s.workers.Wait()
	s.client.CloseIdleConnections()
}

// serve delivers a webhook's events in order. Once one has failed, the next get
// a single attempt each, so that the queue of a dead webhook keeps moving.
func (s *webhookSender) serve(ctx context.Context, hook state.Webhook, queue <-chan api.Event) {
	// A URL's path or query is often a credential.
	log := s.log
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
		err := s.post(ctx, hook, e)
		for i := 0; err != nil && !failing && i < len(s.pauses); i++ {
			select {
			case <-ctx.Done():
			case <-time.After(s.pauses[i]):
				err = s.post(ctx, hook, e)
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
		s.deliveries.WithLabelValues(outcome).Inc()
	}
}

// post makes one attempt. Its error holds neither the URL nor a credential.
func (s *webhookSender) post(ctx context.Context, hook state.Webhook, e api.Event) error {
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
		claims := jwt.RegisteredClaims{
			Subject: e.Name, IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(signatureLifetime)),
		}
		if bearer, err = jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(hook.Secret)); err != nil {
			return fmt.Errorf("sign the event: %w", err)
		}
	}
	if bearer != "" {
		req.Header.Set("Authorization", "bearer "+bearer)
	}
	resp, err := s.client.Do(req)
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
