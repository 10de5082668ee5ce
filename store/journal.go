package store

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"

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
		if batches.Decode(&b) != nil || b.Format != state.Format || b.Epoch != j.epoch {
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
	line := j.line(snap, items)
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
		var items []item
		snap.each("", func(e entry) {
			if e.record != nil {
				items = append(items, item{Key: e.key, Revision: e.revision, Record: json.RawMessage(encode(e.record))})
			}
		})
		line := j.line(snap, items)
		if next.size = len(line); next.err == nil {
			_, next.err = next.file.Write(line)
		}
	}()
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

// line writes a batch. The records are known to be JSON, and to have
// encoding/json check them again would cost as much as reading them did.
func (j *journal) line(snap *Snapshot, items []item) []byte {
	size := 256
	for _, it := range items {
		size += len(it.Key) + len(it.Record) + 64
	}
	line := fmt.Appendf(make([]byte, 0, size), `{"format":%d,"epoch":%s,"revision":%d,"items":[`, state.Format, encode(j.epoch), snap.Revision)
	for i, it := range items {
		if i > 0 {
			line = append(line, ',')
		}
		line = fmt.Appendf(line, `{"key":%s`, encode(it.Key))
		if it.Record != nil {
			line = fmt.Appendf(line, `,"revision":%d,"record":%s`, it.Revision, []byte(it.Record))
		}
		line = append(line, '}')
	}
	return append(line, "]}\n"...)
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
