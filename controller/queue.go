package controller

import "time"

// queue is the state of a controller's keys. The controller's mutex guards it.
type queue[K comparable] struct {
	// items holds the keys that are due, running or pausing.
	items map[K]*item
	// lines may hold keys that have since run or moved to another priority.
	lines        [priorities][]K
	due, running int
	meter        meter
}

type item struct {
	due, running bool
	priority     Priority
	// timer ends the key's pause.
	timer *time.Timer
	// next is closed at the end of the next run to start.
	next chan struct{}

	// These belong to the run under way.
	failures int
	logged   LogOnce
}

func (it *item) endPause() {
	if it.timer != nil {
		it.timer.Stop()
		it.timer = nil
	}
}

func (q *queue[K]) item(key K) *item {
	if q.items[key] == nil {
		q.items[key] = &item{next: make(chan struct{})}
	}
	return q.items[key]
}

func (q *queue[K]) count(change int) {
	q.due += change
	q.meter.queued(change)
}

// enter makes a key due, and returns the channel of its next run.
func (q *queue[K]) enter(key K, p Priority) <-chan struct{} {
	it := q.item(key)
	if it.due && it.priority >= p {
		return it.next
	}
	if !it.due {
		q.count(1)
	}
	it.endPause()
	it.due, it.priority = true, p
	if !it.running {
		q.lines[p] = append(q.lines[p], key)
	}
	return it.next
}

// start takes the first key of a priority. The item is nil if there is none.
func (q *queue[K]) start(p Priority) (key K, it *item, done chan struct{}) {
	for len(q.lines[p]) > 0 {
		key, q.lines[p] = q.lines[p][0], q.lines[p][1:]
		it = q.items[key]
		if it == nil || !it.due || it.running || it.priority != p {
			continue
		}
		done = it.next
		it.due, it.running, it.next = false, true, make(chan struct{})
		q.count(-1)
		q.running++
		return key, it, done
	}
	return key, nil, nil
}

func (q *queue[K]) finish(key K) {
	it := q.items[key]
	it.running = false
	q.running--
	switch {
	case it.due:
		q.lines[it.priority] = append(q.lines[it.priority], key)
	case it.timer == nil:
		delete(q.items, key)
	}
}

// clear drops every key. None may be running.
func (q *queue[K]) clear() {
	for _, it := range q.items {
		it.endPause()
	}
	clear(q.items)
	q.count(-q.due)
}
