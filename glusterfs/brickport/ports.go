// Package brickport hands out the TCP ports of brick processes, and answers on
// those that a process has left.
package brickport

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// DefaultRange is the range that stock glusterd uses.
const DefaultRange = "49152-60999"

// Range is a range of TCP ports, both ends included.
type Range struct{ Low, High int }

// ParseRange reads LOW-HIGH.
func ParseRange(s string) (Range, error) {
	lowText, highText, _ := strings.Cut(s, "-")
	low, lowErr := strconv.ParseUint(lowText, 10, 16)
	high, highErr := strconv.ParseUint(highText, 10, 16)
	if lowErr != nil || highErr != nil || low == 0 || low > high {
		return Range{}, fmt.Errorf("%q is not a port range: give LOW-HIGH within 1-65535, such as %s", s, DefaultRange)
	}
	return Range{Low: int(low), High: int(high)}, nil
}

func (r Range) String() string { return fmt.Sprintf("%d-%d", r.Low, r.High) }

func (r Range) has(port int) bool { return r.Low <= port && port <= r.High }

// Allocator hands out brick ports. It is safe for concurrent use.
type Allocator struct {
	span Range

	mu   sync.Mutex
	held map[int]bool
	// used has every port that a client may have been given.
	used map[int]bool
	// vacant has the listeners on those that no process holds. It is nil before
	// Attend, which also sets file and report, and after Close.
	vacant    map[int]*net.TCPListener
	answering sync.WaitGroup
	file      string
	report    func(error)

	// saving guards saved, the number of ports in the file.
	saving sync.Mutex
	saved  int
}

// NewAllocator returns an allocator with the whole range free.
func NewAllocator(r Range) *Allocator {
	return &Allocator{span: r, held: map[int]bool{}, used: map[int]bool{}}
}

// Take returns the lowest port that is neither held nor in use by any other
// program. So few ports are ever used, and a process that is started again
// usually gets the one that it had.
func (p *Allocator) Take() (int, error) {
	defer p.save()
	p.mu.Lock()
	defer p.mu.Unlock()
	for port := p.span.Low; port <= p.span.High; port++ {
		if p.held[port] {
			continue
		}
		p.stopAnswering(port)
		err := tryPort(port)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			return 0, fmt.Errorf("try brick port %d: %w", port, err)
		}
		p.held[port], p.used[port] = true, true
		return port, nil
	}
	return 0, fmt.Errorf("no brick port is free in the range %s: widen --brick-ports", p.span)
}

func tryPort(port int) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
	if err != nil {
		return err
	}
	return stopListening(listener)
}

// stopListening frees a listener's port at once. To close it is not enough: a child that is
// being started has a copy, even for a moment after its parent has been let go on.
func stopListening(listener *net.TCPListener) error {
	raw, err := listener.SyscallConn()
	if err == nil {
		// It fails only for a socket that no longer listens.
		err = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
	}
	return errors.Join(err, listener.Close())
}

// Hold marks the port of an adopted brick as taken. It may lie outside the range.
func (p *Allocator) Hold(port int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held[port], p.used[port] = true, true
}

// Free gives a port back once its process has ended.
func (p *Allocator) Free(port int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, port)
	p.answerOn(port)
}
