package status

import (
	"sync"

	"github.com/google/uuid"
)

// Notes is what one part keeps for each brick, until the table forgets that brick.
type Notes[T any] struct {
	mu     sync.Mutex
	bricks map[uuid.UUID]T
}

// NewNotes returns empty notes on the bricks of a table.
func NewNotes[T any](t *Table) *Notes[T] {
	n := &Notes[T]{bricks: map[uuid.UUID]T{}}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notes = append(t.notes, n.drop)
	return n
}

// Get returns a brick's note, which is zero if it has none.
func (n *Notes[T]) Get(id uuid.UUID) T {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.bricks[id]
}

// Set replaces a brick's note.
func (n *Notes[T]) Set(id uuid.UUID, note T) { n.Update(id, func(old *T) { *old = note }) }

// Update changes a brick's note. change must not use the table.
func (n *Notes[T]) Update(id uuid.UUID, change func(*T)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	note := n.bricks[id]
	change(&note)
	n.bricks[id] = note
}

func (n *Notes[T]) drop(id uuid.UUID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.bricks, id)
}
