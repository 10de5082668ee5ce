package simulated

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const progressInterval = 20 * time.Second

// progress prints how far the run has come, so that one that fails shows where
// the time and the memory went.
type progress struct {
	began time.Time

	mu          sync.Mutex
	stage       string
	done, total int
}

// newProgress also prints now and then, until the benchmark ends.
func newProgress(b *testing.B) *progress {
	p := &progress{began: time.Now()}
	var printing sync.WaitGroup
	b.Cleanup(printing.Wait)
	printing.Go(func() {
		for wake.After(b.Context(), progressInterval) {
			p.mu.Lock()
			state := fmt.Sprintf("%s, %d of %d", p.stage, p.done, p.total)
			p.mu.Unlock()
			p.say(state)
		}
	})
	return p
}

// begin starts a stage of so many steps.
func (p *progress) begin(stage string, steps int) {
	p.mu.Lock()
	p.stage, p.done, p.total = stage, 0, steps
	p.mu.Unlock()
	p.say(stage)
}

func (p *progress) advance(steps int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += steps
}

func (p *progress) say(what string) {
	available, _ := availableMemory() // The guard reports a failure.
	fmt.Printf("%4.0f s, %8s held, %8s available: %s\n",
		time.Since(p.began).Seconds(), humanize.IBytes(heldMemory()), humanize.IBytes(available), what)
}
