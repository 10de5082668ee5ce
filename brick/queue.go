package brick

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// lane is the priority of queued work; a higher one goes first.
type lane int

const (
	background lane = iota
	// serving is for the bricks of started volumes.
	serving
	// urgent is for work that a request waits for.
	urgent
	lanes
)

// limit is the number of running jobs below which the lane may add one. Each
// lane has room that the lower ones cannot fill, even with jobs that hang.
func (l lane) limit() int { return [lanes]int{background: 4, serving: 8, urgent: 24}[l] }

const (
	minBackoff = 250 * time.Millisecond
	maxBackoff = 10 * time.Second
)

// backoff is the pause after a number of failures in a row, one or more.
func backoff(failures int) time.Duration {
	return min(minBackoff<<min(failures-1, 8), maxBackoff)
}

var errShuttingDown = errors.New("the daemon is shutting down")

// queue runs a job for each key that is woken: one at a time for a key, and a
// bounded number in all. Wakes that come before a job starts share it.
type queue[K comparable] struct {
	// do returns the pause after which the key is to run again, or 0.
	do func(context.Context, K) time.Duration
	// open reports whether jobs may start. Urgent ones start regardless.
	open func() bool
	// ready asks run to look for jobs to start.
	ready   chan struct{}
	stopped chan struct{}

	mu sync.Mutex
	// jobs holds the keys that are due, running or waiting for a retry.
	jobs map[K]*job
	// lines may hold keys that have since run or moved to another lane.
	lines   [lanes][]K
	running int
}

type job struct {
	due, running bool
	lane         lane
	retry        *time.Timer
	// next is closed at the end of the next run to start.
	next chan struct{}
}

func newQueue[K comparable](do func(context.Context, K) time.Duration, open func() bool) *queue[K] {
	return &queue[K]{do: do, open: open, ready: make(chan struct{}, 1), stopped: make(chan struct{}), jobs: map[K]*job{}}
}

// wake has key run, without waiting out a pause. The channel is closed at the
// end of a run that started after the call.
func (q *queue[K]) wake(key K, l lane) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	j := q.job(key)
	q.enter(key, j, l)
	return j.next
}

// wakeAfter is wake after a pause, unless the key runs sooner.
func (q *queue[K]) wakeAfter(key K, l lane, pause time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.schedule(key, q.job(key), l, pause)
}

// wakeIdle is wake for a key that is neither under way nor pausing.
func (q *queue[K]) wakeIdle(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.jobs[key] == nil {
		q.enter(key, q.job(key), background)
	}
}

// noteBusy adds the keys that are due or running to a set.
func (q *queue[K]) noteBusy(busy map[K]bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for key, j := range q.jobs {
		if j.due || j.running {
			busy[key] = true
		}
	}
}

// await runs the keys ahead of all other work, and waits for them.
func (q *queue[K]) await(ctx context.Context, keys []K) error {
	var runs []<-chan struct{}
	for _, key := range keys {
		runs = append(runs, q.wake(key, urgent))
	}
	for _, done := range runs {
		select {
		case <-done:
		case <-q.stopped:
			return errShuttingDown
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (q *queue[K]) job(key K) *job {
	if q.jobs[key] == nil {
		q.jobs[key] = &job{next: make(chan struct{})}
	}
	return q.jobs[key]
}

func (q *queue[K]) enter(key K, j *job, l lane) {
	if j.due && j.lane >= l {
		return
	}
	j.cancelRetry()
	j.due, j.lane = true, l
	if !j.running {
		q.lines[l] = append(q.lines[l], key)
		wake.Nudge(q.ready)
	}
}

func (q *queue[K]) schedule(key K, j *job, l lane, pause time.Duration) {
	if j.due || j.retry != nil {
		return
	}
	j.retry = time.AfterFunc(pause, func() { q.wake(key, l) })
}

func (j *job) cancelRetry() {
	if j.retry != nil {
		j.retry.Stop()
		j.retry = nil
	}
}

// run starts jobs until ctx ends, and then waits for those under way.
func (q *queue[K]) run(ctx context.Context) {
	var workers sync.WaitGroup
	for ctx.Err() == nil {
		q.dispatch(ctx, &workers)
		select {
		case <-q.ready:
		case <-ctx.Done():
		}
	}
	close(q.stopped)
	workers.Wait()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		j.cancelRetry()
	}
}

func (q *queue[K]) dispatch(ctx context.Context, workers *sync.WaitGroup) {
	lowest := urgent
	if q.open() {
		lowest = background
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for l := urgent; l >= lowest; l-- {
		for len(q.lines[l]) > 0 && q.running < l.limit() {
			key := q.lines[l][0]
			q.lines[l] = q.lines[l][1:]
			j := q.jobs[key]
			if j == nil || !j.due || j.running || j.lane != l {
				continue
			}
			done := j.next
			j.due, j.running, j.next = false, true, make(chan struct{})
			q.running++
			workers.Go(func() {
				q.finish(key, j, min(l, serving), q.do(ctx, key))
				if ctx.Err() == nil { // A run that was cut short is no answer.
					close(done)
				}
			})
		}
	}
}

func (q *queue[K]) finish(key K, j *job, l lane, pause time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j.running = false
	q.running--
	switch {
	case j.due:
		q.lines[j.lane] = append(q.lines[j.lane], key)
	case pause > 0:
		q.schedule(key, j, l, pause)
	case j.retry == nil:
		delete(q.jobs, key)
	}
	wake.Nudge(q.ready)
}
