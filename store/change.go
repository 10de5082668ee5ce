package store

import (
	"maps"
	"slices"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Change gathers the writes of one transaction. It reads like the snapshot
// that it was planned from, with its own writes applied. It commits only if
// every record that it wrote or kept is still as it was in that snapshot.
//
// A record is a value of one of the record types of package state.
type Change struct {
	*Snapshot

	base     *Snapshot
	written  map[string]bool
	kept     map[string]bool
	prefixes []string
	// requests holds the request behind each key that add took in.
	requests map[string]string
}

// NewChange starts a change from a snapshot, which it leaves as it is.
func NewChange(base *Snapshot) *Change {
	return &Change{Snapshot: base.clone(), base: base, written: map[string]bool{}, kept: map[string]bool{}, requests: map[string]string{}}
}

// Put creates or replaces a record.
func (c *Change) Put(record any) {
	key := keyOf(record)
	c.tree.ReplaceOrInsert(entry{key: key, record: record})
	c.written[key], c.kept[key] = true, true
}

// Delete removes a record. Only the fields that identify it matter.
func (c *Change) Delete(record any) { c.delete(keyOf(record)) }

func (c *Change) delete(key string) {
	c.tree.Delete(entry{key: key})
	c.written[key], c.kept[key] = true, true
}

// Keep makes the change depend on a record, or its absence, without writing
// it. Only the fields that identify it matter.
func (c *Change) Keep(record any) { c.kept[keyOf(record)] = true }

// KeepPeers makes the change depend on no peer being added or changed.
func (c *Change) KeepPeers() { c.prefixes = append(c.prefixes, peers) }

// KeepDevicesOf makes the change depend on none of a peer's devices being
// added or changed. Adding or dropping a brick changes its device.
func (c *Change) KeepDevicesOf(peer uuid.UUID) {
	c.prefixes = append(c.prefixes, under(devices, peer))
}

// KeepBricksOf makes the change depend on none of a peer's bricks being added
// or changed.
func (c *Change) KeepBricksOf(peer uuid.UUID) {
	c.prefixes = append(c.prefixes, under(bricks, peer))
}

// ForgetCommitsOf removes what the store keeps for a peer's own commits.
func (c *Change) ForgetCommitsOf(peer uuid.UUID) {
	c.base.each(under(receipts, peer), func(e entry) { c.delete(e.key) })
	c.base.each(tickets+peer.String(), func(e entry) { c.delete(e.key) })
}

// Before is the snapshot that the change was planned from.
func (c *Change) Before() *Snapshot { return c.base }

// Records lists what the change writes, in key order. A deleted record is as it last was.
func (c *Change) Records() []any {
	var records []any
	for _, key := range slices.Sorted(maps.Keys(c.written)) {
		if record := (Event{Old: c.base.entry(key).record, New: c.entry(key).record}).Record(); record != nil {
			records = append(records, record)
		}
	}
	return records
}

// Empty reports whether the change writes nothing.
func (c *Change) Empty() bool { return len(c.written) == 0 }

// add takes in a change that was planned on top of c, for a request or "".
func (c *Change) add(later *Change, request string) {
	for key := range later.written {
		c.requests[key] = request
	}
	c.Snapshot = later.Snapshot
	maps.Copy(c.written, later.written)
	maps.Copy(c.kept, later.kept)
	c.prefixes = append(c.prefixes, later.prefixes...)
}

// guardsWith is at least the number of guards that c would have after add.
func (c *Change) guardsWith(later *Change) int {
	n := len(c.kept) + len(c.prefixes) + len(later.prefixes)
	for key := range later.kept {
		if !c.kept[key] {
			n++
		}
	}
	return n
}

// bytes is the size of what the change writes.
func (c *Change) bytes() (n int) {
	for key := range c.written {
		n += len(key) + len(encode(c.entry(key).record))
	}
	return n
}

func (c *Change) guards(root string) []clientv3.Cmp {
	guards := make([]clientv3.Cmp, 0, len(c.kept)+len(c.prefixes)+1)
	for key := range c.kept {
		guards = append(guards, clientv3.Compare(clientv3.ModRevision(root+key), "=", c.base.entry(key).revision))
	}
	for _, prefix := range slices.Compact(slices.Sorted(slices.Values(c.prefixes))) {
		guards = append(guards, clientv3.Compare(clientv3.ModRevision(root+prefix), "<", c.base.Revision+1).WithPrefix())
	}
	return guards
}

func (c *Change) operations(root string) []clientv3.Op {
	ops := make([]clientv3.Op, 0, len(c.written)+1)
	for key := range c.written {
		if record := c.entry(key).record; record != nil {
			ops = append(ops, clientv3.OpPut(root+key, encode(record)))
		} else {
			ops = append(ops, clientv3.OpDelete(root+key))
		}
	}
	return ops
}
