package process

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// DefaultPortRange is the range that stock glusterd uses.
const DefaultPortRange = "49152-60999"

// PortRange is a range of TCP ports, both ends included.
type PortRange struct{ Low, High int }

// ParsePortRange reads LOW-HIGH.
func ParsePortRange(s string) (PortRange, error) {
	lowText, highText, _ := strings.Cut(s, "-")
	low, lowErr := strconv.ParseUint(lowText, 10, 16)
	high, highErr := strconv.ParseUint(highText, 10, 16)
	if lowErr != nil || highErr != nil || low == 0 || low > high {
		return PortRange{}, fmt.Errorf("%q is not a port range: give LOW-HIGH within 1-65535, such as %s", s, DefaultPortRange)
	}
	return PortRange{Low: int(low), High: int(high)}, nil
}

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.Low, r.High) }

// Ports hands out brick ports. It is safe for concurrent use.
type Ports struct {
	span PortRange

	mu   sync.Mutex
	held map[int]bool
	// next goes round the range, so that a brick which failed on one port
	// tries another.
	next int
}

// NewPorts returns an allocator with the whole range free.
func NewPorts(r PortRange) *Ports { return &Ports{span: r, held: map[int]bool{}, next: r.Low} }

// Take returns a port that is neither held nor in use by any other program.
func (p *Ports) Take() (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range p.span.High - p.span.Low + 1 {
		port := p.next
		if p.next++; p.next > p.span.High {
			p.next = p.span.Low
		}
		if p.held[port] {
			continue
		}
		err := tryPort(port)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			return 0, fmt.Errorf("try brick port %d: %w", port, err)
		}
		p.held[port] = true
		return port, nil
	}
	return 0, fmt.Errorf("no brick port is free in the range %s: widen --brick-ports", p.span)
}

func tryPort(port int) error {
	// A child forked meanwhile would hold the port until it has executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
	if err != nil {
		return err
	}
	return listener.Close()
}

// Hold marks the port of an adopted brick as taken. It may lie outside the range.
func (p *Ports) Hold(port int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held[port] = true
}

// Free gives a port back once its process has ended.
func (p *Ports) Free(port int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, port)
}
