package brickport

import (
	"encoding/json"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/durable"
)

// A client of GlusterFS 11 that was given a port tries it until it connects, and
// only then asks for the port again. If the brick has gone from there meanwhile, it
// would try for ever. So the daemon listens on each port that a brick process has
// left, and hangs up on whoever calls.

// acceptPause follows a failure to accept, such as for want of descriptors.
const acceptPause = 100 * time.Millisecond

// Attend has p answer on vacant ports until Close. file keeps the list of them
// for later daemons, also through a reboot. report hears of a failure to write it.
// Call it once, after Hold was called for every adopted process.
func (p *Allocator) Attend(file string, report func(error)) {
	var earlier []int
	if text, err := os.ReadFile(file); err == nil {
		_ = json.Unmarshal(text, &earlier) // A list that is lost is begun again.
	}
	p.mu.Lock()
	p.file, p.report, p.vacant = file, report, map[int]*net.TCPListener{}
	for _, port := range earlier {
		if p.span.has(port) {
			p.used[port] = true
			p.answerOn(port)
		}
	}
	p.mu.Unlock()
	p.save()
}

// Close stops answering on vacant ports.
func (p *Allocator) Close() {
	p.mu.Lock()
	for port := range p.vacant {
		p.stopAnswering(port)
	}
	p.vacant = nil
	p.mu.Unlock()
	p.answering.Wait()
}

// save writes the list of used ports if it has grown. A full disk must not
// keep a brick from starting, so a failure is only reported.
func (p *Allocator) save() {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.mu.Lock()
	used, file := slices.Sorted(maps.Keys(p.used)), p.file
	p.mu.Unlock()
	if file == "" || len(used) == p.saved {
		return
	}
	text, err := json.Marshal(used)
	if err == nil {
		err = durable.WriteFile(file, text, 0o600)
	}
	if err != nil {
		p.report(err)
		return
	}
	p.saved = len(used)
}

// answerOn is called with mu held.
func (p *Allocator) answerOn(port int) {
	if p.vacant == nil || p.vacant[port] != nil || p.held[port] || !p.span.has(port) {
		return
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
	if err != nil {
		return // Another program that listens there does as well.
	}
	p.vacant[port] = listener
	p.answering.Go(func() {
		for {
			switch conn, err := listener.Accept(); {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(acceptPause)
			default:
				_ = conn.Close()
			}
		}
	})
}

// stopAnswering is called with mu held.
func (p *Allocator) stopAnswering(port int) {
	if listener := p.vacant[port]; listener != nil {
		_ = stopListening(listener)
		delete(p.vacant, port)
	}
}
