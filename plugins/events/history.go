package events

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// historySize bounds the events that a peer keeps.
const historySize = 4096

// Cursor is how far a reader has come in one peer's history.
type Cursor struct {
	// History is new at each start of that peer.
	History uuid.UUID `json:"history"`
	Arrival uint64    `json:"arrival"`
}

type kept struct {
	api.Event
	arrival uint64
}

// history holds the newest events that any peer has announced, oldest first.
type history struct {
	end    Cursor
	events []kept
	has    map[uuid.UUID]bool
}

func newHistory() *history {
	return &history{end: Cursor{History: uuid.New()}, has: map[uuid.UUID]bool{}}
}

// add keeps an event, unless it is known or too old. The oldest goes to make
// room, whenever it arrived, so that peers cannot hand one around for ever.
func (h *history) add(e api.Event) {
	if h.has[e.ID] {
		return
	}
	i, _ := slices.BinarySearchFunc(h.events, e, func(k kept, e api.Event) int {
		return cmp.Or(k.Timestamp.Compare(e.Timestamp), bytes.Compare(k.ID[:], e.ID[:]))
	})
	h.end.Arrival++
	h.events, h.has[e.ID] = slices.Insert(h.events, i, kept{e, h.end.Arrival}), true
	if len(h.events) > historySize {
		delete(h.has, h.events[0].ID)
		h.events = h.events[1:]
	}
}

// since returns the events that arrived after a cursor.
func (h *history) since(c Cursor) []api.Event {
	events := []api.Event{}
	if c == h.end {
		return events
	}
	for _, k := range h.events {
		if c.History != h.end.History || k.arrival > c.Arrival {
			events = append(events, k.Event)
		}
	}
	return events
}
