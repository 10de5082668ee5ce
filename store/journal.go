package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/state"
)

// journalSlack is how far the journal may outgrow twice its records.
const journalSlack = 1 << 20

// journal keeps the last known state on disk, so that a daemon that starts
// without quorum has something stale to show. It is only a cache: it is not
// synced, and a damaged one is read as far as it makes sense.
//
// The file is a stream of JSON batches: all records, then each change.
type journal struct {
	path  string
	epoch Epoch
	log   logrus.FieldLogger

	// file is nil while the journal cannot be written.
	file        *os.File
	size, limit int
	// next is nil unless a shorter file is being made.
	next *successor
}

// successor is a journal file that is being written from a snapshot.
type successor struct {
	// done is closed once file, size and err are set.
	done chan struct{}
	file *os.File
	size int
	err  error
	// tail holds the changes since the snapshot.
	tail []byte
}

type batch struct {
	Format   int    `json:"format"`
	Epoch    Epoch  `json:"epoch"`
	Revision int64  `json:"revision"`
	Items    []item `json:"items"`
}

type item struct {
	Key      string `json:"key"`
	Revision int64  `json:"revision,omitempty"`
	// Record is absent for a deleted key.
	Record json.RawMessage `json:"record,omitempty"`
}

func (j *journal) read() *Snapshot {
	snap := NewSnapshot()
	file, err := os.Open(j.path)
	if err != nil {
		return snap
	}
	defer func() { _ = file.Close() }()

	batches := json.NewDecoder(bufio.NewReader(file))
	for {
		var b batch
		if batches.Decode(&b) != nil || b.Format > state.Format || b.Epoch != j.epoch {
			return snap
		}
		snap.Revision = b.Revision
		for _, it := range b.Items {
			if record, err := decode(it.Key, it.Record); err == nil && record != nil {
				snap.tree.ReplaceOrInsert(entry{key: it.Key, record: record, revision: it.Revision})
			} else {
				snap.tree.Delete(entry{key: it.Key})
			}
		}
	}
}

// rewrite replaces the file with one that holds snap.
func (j *journal) rewrite(snap *Snapshot) {
	j.close()
	if j.path != "" {
		j.begin(snap)
		j.succeed()
	}
}

// append adds the items that led to snap. An overgrown file is replaced in the
// background, so that no change waits for all records to be written.
func (j *journal) append(snap *Snapshot, items []item) {
	if len(items) == 0 || j.path == "" {
		return
	}
	var buffer bytes.Buffer
	_, _ = j.writeBatch(&buffer, snap, slices.Values(items)) // A buffer takes everything.
	line := buffer.Bytes()
	if j.file != nil {
		_, err := j.file.Write(line)
		j.note(err)
	}
	// The size counts on while writes fail, so a rewrite is tried now and then.
	j.size += len(line)
	if j.next == nil {
		if j.size > j.limit {
			j.begin(snap)
		}
		return
	}
	j.next.tail = append(j.next.tail, line...)
	select {
	case <-j.next.done:
		j.succeed()
	default:
	}
}

func (j *journal) begin(snap *Snapshot) {
	next := &successor{done: make(chan struct{})}
	j.next = next
	go func() {
		defer close(next.done)
		next.file, next.err = os.OpenFile(j.path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if next.err != nil {
			return
		}
		out := bufio.NewWriterSize(next.file, 64<<10)
		if next.size, next.err = j.writeBatch(out, snap, itemsIn(snap)); next.err == nil {
			next.err = out.Flush()
		}
	}()
}

// itemsIn encodes one record at a time, so that a large pool is never held twice.
func itemsIn(snap *Snapshot) iter.Seq[item] {
	return func(yield func(item) bool) {
		snap.tree.Ascend(func(e entry) bool {
			return e.record == nil || yield(item{Key: e.key, Revision: e.revision, Record: json.RawMessage(encode(e.record))})
		})
	}
}

// succeed waits for the successor, and puts it in the file's place.
func (j *journal) succeed() {
	next := j.next
	<-next.done
	j.next = nil
	j.close()
	j.file, j.size, j.limit = next.file, next.size+len(next.tail), 2*next.size+journalSlack
	err := next.err
	if err == nil {
		_, err = j.file.Write(next.tail)
	}
	if err == nil {
		err = os.Rename(j.path+".tmp", j.path)
	}
	j.note(err)
}

// writeBatch returns the number of bytes written. The records are known to be
// JSON, and to have encoding/json check them again would cost as much as
// reading them did.
func (j *journal) writeBatch(w io.Writer, snap *Snapshot, items iter.Seq[item]) (size int, err error) {
	write := func(format string, args ...any) {
		if err == nil {
			var n int
			n, err = fmt.Fprintf(w, format, args...)
			size += n
		}
	}
	write(`{"format":%d,"epoch":%s,"revision":%d,"items":[`, snap.Format(), encode(j.epoch), snap.Revision)
	comma := ""
	for it := range items {
		if it.Record == nil {
			write(`%s{"key":%s}`, comma, encode(it.Key))
		} else {
			write(`%s{"key":%s,"revision":%d,"record":%s}`, comma, encode(it.Key), it.Revision, []byte(it.Record))
		}
		if err != nil {
			break
		}
		comma = ","
	}
	write("]}\n")
	return size, err
}

// note stops the journal after an error, so that it has no gap.
func (j *journal) note(err error) {
	if err != nil {
		j.log.WithError(err).Warn("the last known state cannot be kept on disk")
		j.close()
	}
}

func (j *journal) close() {
	if j.next != nil {
		j.succeed()
	}
	if j.file != nil {
		_ = j.file.Close()
		j.file = nil
	}
}
