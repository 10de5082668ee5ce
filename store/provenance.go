package store

import (
	"context"
	"strings"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/internal/trace"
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

// newReceipt returns a receipt that no commit has had. It also names the
// request behind the commit, which so reaches every peer at no further write.
func newReceipt(ctx context.Context) receipt {
	return receipt(strings.TrimSpace(uuid.NewString() + " " + trace.From(ctx).ID))
}

// requestsIn returns, by revision, the requests that a watch's receipts name.
func (s *Store) requestsIn(events []*clientv3.Event) map[int64]string {
	requests := map[int64]string{}
	for _, event := range events {
		if event.Type == clientv3.EventTypePut && strings.HasPrefix(string(event.Kv.Key), s.root+receipts) {
			id, _ := s.entryOf(event.Kv).record.(receipt)
			_, requests[event.Kv.ModRevision], _ = strings.Cut(string(id), " ")
		}
	}
	return requests
}
