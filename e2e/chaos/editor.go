package chaos

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/e2e/chaos/files"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// editPause leaves the processors some time for the pool.
	editPause = 50 * time.Millisecond
	// failurePause keeps an outage from making a new tree at every try.
	failurePause = 500 * time.Millisecond
	// handover follows each turn of opsInTurn operations. It outlasts the next
	// mount's caches: a second in GlusterFS, and one in the kernel.
	opsInTurn = 40
	handover  = 3 * time.Second
	// A tree is left alone after turnsInTree, so that no later write hides a loss.
	turnsInTree = 4
)

// mounted is a volume as one client has it.
type mounted struct {
	client, dir string
	agent       files.Agent
}

// editor changes one tree of files after another, through its mounts in turn.
// All the trees of a volume share its root.
type editor struct {
	id     int
	volume string
	mounts []mounted
	random *rand.Rand
	log    *log.Logger

	// These may be read once edit has returned.
	trees        []files.Outcome
	done, failed map[files.Kind]int
	wrongReads   []error
	abandoned    error

	mu sync.Mutex
	// changes counts, by client, those that succeeded since resetProgress.
	changes map[string]int
	last    string
}

// edit returns once running has ended and the mounts are quiet. Only ctx cuts
// an operation short.
func (e *editor) edit(ctx, running context.Context) {
	e.done, e.failed = map[files.Kind]int{}, map[files.Kind]int{}
	for turn := e.id; running.Err() == nil; {
		tree, prefix := files.Outcome{{}}, fmt.Sprintf("e%dt%d", e.id, len(e.trees))
		for last := turn + turnsInTree; turn < last && len(tree) == 1 && running.Err() == nil; turn++ {
			tree = e.takeTurn(ctx, running, e.mounts[turn%len(e.mounts)], tree[0], prefix)
			if len(tree) == 1 {
				wake.After(ctx, handover)
			} else {
				wake.After(ctx, failurePause)
			}
		}
		e.trees = append(e.trees, tree)
	}
}

// takeTurn ends early if a change fails.
func (e *editor) takeTurn(ctx, running context.Context, via mounted, tree files.Listing, prefix string) files.Outcome {
	for n := 0; n < opsInTurn && wake.After(running, editPause); n++ {
		op := tree.Choose(e.random, prefix)
		found, err := e.do(ctx, via, op)
		switch {
		case op.Kind != files.Read && err != nil:
			return tree.AfterFailed(op)
		case op.Kind != files.Read:
			tree = tree.After(op)
		case err == nil:
			if err := tree.CheckRead(op.Path, found); err != nil {
				e.log.Printf("%s %s: WRONG: %v", e.volume, via.client, err)
				e.wrongReads = append(e.wrongReads, fmt.Errorf("a read of %s on %s: %w", e.volume, via.client, err))
			}
		}
	}
	return files.Outcome{tree}
}

func (e *editor) do(ctx context.Context, via mounted, op files.Op) (files.Listing, error) {
	e.note(fmt.Sprintf("%s: %s has not returned", via.client, op), "")
	began := time.Now()
	found, err := via.agent.Do(ctx, via.dir, op)
	if ctx.Err() != nil {
		e.abandoned = fmt.Errorf("%s: %s never returned", via.client, op)
	}
	result, changedOn := "done", ""
	if err != nil {
		result = fmt.Sprintf("FAILED: %q", err)
		e.failed[op.Kind]++
	} else if e.done[op.Kind]++; op.Kind != files.Read {
		changedOn = via.client
	}
	text := fmt.Sprintf("%s: %s (%s): %s", via.client, op, time.Since(began).Round(time.Millisecond), result)
	e.log.Println(e.volume, text)
	e.note(text, changedOn)
	return found, err
}

func (e *editor) note(last, changedOn string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.last = last; changedOn != "" && e.changes != nil {
		e.changes[changedOn]++
	}
}

func (e *editor) resetProgress() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.changes = map[string]int{}
}

// checkProgress requires several changes through each mount since resetProgress.
func (e *editor) checkProgress() error {
	const several = 3
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, via := range e.mounts {
		if n := e.changes[via.client]; n < several {
			return fmt.Errorf("%d changes of %s succeeded on %s; the last operation is %s", n, e.volume, via.client, e.last)
		}
	}
	return nil
}
