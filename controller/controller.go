// Package controller runs the daemon's loops. A controller keeps a queue of keys,
// and reconciles each key that is woken: one run at a time for a key, and a bounded
// number in all. Wakes that come before a run starts share it.
package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// Priority orders queued keys; a higher one goes first.
type Priority int

// The priorities.
const (
	Background Priority = iota
	// Serving is for work that clients depend on.
	Serving
	// Urgent is for work that a request waits for.
	Urgent
	priorities
)

// Limits has, for each priority, the number of runs under way below which it may
// add one. Rising limits give each priority room that the lower ones cannot fill,
// even with runs that hang. A limit of 0 counts as 1.
type Limits [priorities]int

// AtMost is one limit for all priorities.
func AtMost(runs int) Limits { return Limits{runs, runs, runs} }

// DefaultBackoff is the back-off of a controller that names none.
func DefaultBackoff() retry.Backoff {
	return retry.Backoff{First: 250 * time.Millisecond, Max: 10 * time.Second}
}

// runsInterval spaces the calls of Config.Runs while it holds keys back.
const runsInterval = 500 * time.Millisecond

// ErrStopped is returned by Await once the controller has stopped.
var ErrStopped = errors.New("the daemon is shutting down")

// Result is the end of one run.
type Result struct {
	// After is the pause after which the key runs again, unless it is woken sooner.
	// With 0 it runs again only when woken or, after an error, after the back-off.
	After time.Duration
}

// Config describes a controller. Only Name and Reconcile are required.
type Config[K comparable] struct {
	// Name labels the controller's metrics and log lines.
	Name      string
	Reconcile func(context.Context, K) (Result, error)
	// Runs reports whether this peer runs the controller now, for instance because
	// it leads. Keys stay queued while it does not, but Urgent ones run regardless.
	// Without it, every peer does.
	Runs func() bool
	// Sources wake the keys. They run for as long as the controller does.
	Sources []Source[K]
	Limits  Limits
	// Backoff gives the pauses after a key's errors in a row.
	Backoff retry.Backoff
	Metrics *Metrics
	// Log gets each error once, however often it repeats.
	Log logrus.FieldLogger
}

// Controller is a queue of keys and the runs that serve it. Keys may be woken before Run.
type Controller[K comparable] struct {
	cfg Config[K]
	// ready asks Run to look for keys to start.
	ready   chan struct{}
	stopped chan struct{}

	mu    sync.Mutex
	queue queue[K]
}

// New returns a controller that has yet to Run.
func New[K comparable](cfg Config[K]) *Controller[K] {
	if cfg.Backoff == (retry.Backoff{}) {
		cfg.Backoff = DefaultBackoff()
	}
	c := &Controller[K]{cfg: cfg, ready: make(chan struct{}, 1), stopped: make(chan struct{})}
	c.queue = queue[K]{items: map[K]*item{}, meter: cfg.Metrics.of(cfg.Name)}
	return c
}

// Wake has key run, without waiting out a pause. The channel is closed at the end
// of a run that started after the call.
func (c *Controller[K]) Wake(key K, p Priority) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.enter(key, p)
}

func (c *Controller[K]) enter(key K, p Priority) <-chan struct{} {
	wake.Nudge(c.ready)
	return c.queue.enter(key, p)
}

// WakeAfter is Wake after a pause, unless the key is queued or pausing already.
func (c *Controller[K]) WakeAfter(key K, p Priority, pause time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.schedule(key, p, pause)
}

func (c *Controller[K]) schedule(key K, p Priority, pause time.Duration) {
	if it := c.queue.item(key); !it.due && it.timer == nil {
		it.timer = time.AfterFunc(pause, func() { c.Wake(key, p) })
	}
}

// WakeIdle is Wake for a key that is neither queued, running nor pausing.
func (c *Controller[K]) WakeIdle(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queue.items[key] == nil {
		c.enter(key, Background)
	}
}

// Recheck has the controller ask Config.Runs now, which it otherwise does twice a second.
func (c *Controller[K]) Recheck() { wake.Nudge(c.ready) }

// Busy lists the keys that are queued or running.
func (c *Controller[K]) Busy() []K {
	c.mu.Lock()
	defer c.mu.Unlock()
	var busy []K
	for key, it := range c.queue.items {
		if it.due || it.running {
			busy = append(busy, key)
		}
	}
	return busy
}

// Len counts the keys that are queued, running or pausing.
func (c *Controller[K]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue.items)
}

// Await runs the keys ahead of all other work, and waits for them.
func (c *Controller[K]) Await(ctx context.Context, keys []K) error {
	var runs []<-chan struct{}
	for _, key := range keys {
		runs = append(runs, c.Wake(key, Urgent))
	}
	for _, done := range runs {
		select {
		case <-done:
		case <-c.stopped:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Run serves the queue until ctx ends, and then waits for the sources and for the
// runs under way. It may be called once.
func (c *Controller[K]) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for _, source := range c.cfg.Sources {
		workers.Go(func() { source(ctx, c) })
	}
	for ctx.Err() == nil {
		var again <-chan time.Time
		if held := c.dispatch(ctx, &workers); held {
			again = time.After(wake.UntilBeat(runsInterval))
		}
		select {
		case <-c.ready:
		case <-again:
		case <-ctx.Done():
		}
	}
	close(c.stopped)
	workers.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue.clear()
}

// dispatch starts what may start, and reports whether Config.Runs holds keys back.
func (c *Controller[K]) dispatch(ctx context.Context, workers *sync.WaitGroup) (held bool) {
	lowest := Urgent
	if c.cfg.Runs == nil || c.cfg.Runs() {
		lowest = Background
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for p := Urgent; p >= lowest; p-- {
		for c.queue.running < max(c.cfg.Limits[p], 1) {
			key, it, done := c.queue.start(p)
			if it == nil {
				break
			}
			workers.Go(func() {
				c.finish(key, min(p, Serving), c.reconcile(ctx, key, it))
				if ctx.Err() == nil { // A run that was cut short is no answer.
					close(done)
				}
			})
		}
	}
	return lowest == Urgent && c.queue.due > 0
}

// reconcile makes one run, and returns the pause before the next, or 0.
func (c *Controller[K]) reconcile(ctx context.Context, key K, it *item) time.Duration {
	began := time.Now()
	result, err := c.cfg.Reconcile(ctx, key)
	if ctx.Err() != nil {
		return 0
	}
	c.queue.meter.ran(time.Since(began), err)
	if it.logged.IsNew(err) && c.cfg.Log != nil {
		c.cfg.Log.WithError(err).WithField("controller", c.cfg.Name).WithField("key", key).Warn("a step failed, and will be tried again")
	}
	if err == nil {
		it.failures = 0
		return result.After
	}
	it.failures++
	if result.After > 0 {
		return result.After
	}
	return c.cfg.Backoff.After(it.failures)
}

func (c *Controller[K]) finish(key K, p Priority, pause time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pause > 0 {
		c.schedule(key, p, pause)
	}
	c.queue.finish(key)
	wake.Nudge(c.ready)
}
