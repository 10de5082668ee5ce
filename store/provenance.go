package store

import (
	"strings"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Provenance says where the latest change of a record came from.
type Provenance struct {
	// Revision is that of the change, or 0 if there is no such record.
	Revision int64
	// Request is the id of the REST request that made the change. It is empty
	// if none did, or if this peer was not following the store at the time.
	Request string
}

// ProvenanceOf describes a record. Only the fields that identify it matter.
func (s *Snapshot) ProvenanceOf(record any) Provenance {
	e := s.entry(keyOf(record))
	return Provenance{Revision: e.revision, Request: e.request}
}

// newReceipt returns a receipt that no commit has had. It also names the request
// behind each key, which so reaches every peer at no further write: the
// commonest on its first line, and each key of another on a line of its own.
func newReceipt(requests map[string]string) receipt {
	usual, keys := "", map[string]int{}
	for _, request := range requests {
		if keys[request]++; keys[request] > keys[usual] {
			usual = request
		}
	}
	lines := []string{strings.TrimSpace(uuid.NewString() + " " + usual)}
	for key, request := range requests {
		if request != usual {
			lines = append(lines, request+" "+key)
		}
	}
	return receipt(strings.Join(lines, "\n"))
}

// authors is what one receipt says of the requests behind its commit.
type authors struct {
	usual  string
	others map[string]string
}

func (r receipt) authors() authors {
	lines := strings.Split(string(r), "\n")
	a := authors{others: map[string]string{}}
	_, a.usual, _ = strings.Cut(lines[0], " ")
	for _, line := range lines[1:] {
		request, key, _ := strings.Cut(line, " ")
		a.others[key] = request
	}
	return a
}

func (a authors) behind(key string) string {
	if request, ok := a.others[key]; ok {
		return request
	}
	return a.usual
}

// requestsIn returns, by revision, the requests that a watch's receipts name.
func (s *Store) requestsIn(events []*clientv3.Event) map[int64]authors {
	requests := map[int64]authors{}
	for _, event := range events {
		if event.Type == clientv3.EventTypePut && strings.HasPrefix(string(event.Kv.Key), s.root+receipts) {
			id, _ := s.entryOf(event.Kv).record.(receipt)
			requests[event.Kv.ModRevision] = id.authors()
		}
	}
	return requests
}
