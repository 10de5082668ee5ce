package store

import (
	"bufio"
	"encoding/json"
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

func (j *journal) rewrite(snap *Snapshot) {
	j.close()
	if j.path == "" {
		return
	}
	var keys []string
	snap.each("", func(e entry) { keys = append(keys, e.key) })
	line := j.line(snap, keys)
	j.size, j.limit = len(line), 2*len(line)+journalSlack

	err := os.WriteFile(j.path+".tmp", line, 0o600)
	if err == nil {
		err = os.Rename(j.path+".tmp", j.path)
	}
	if err == nil {
		j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	j.note(err)
}

func (j *journal) append(snap *Snapshot, keys []string) {
	if len(keys) == 0 || j.path == "" {
		return
	}
	line := j.line(snap, keys)
	// The size counts on while writes fail, so a rewrite is tried now and then.
	if j.size += len(line); j.size > j.limit {
		j.rewrite(snap)
	} else if j.file != nil {
		_, err := j.file.Write(line)
		j.note(err)
	}
}

func (j *journal) line(snap *Snapshot, keys []string) []byte {
	b := batch{Format: state.Format, Epoch: j.epoch, Revision: snap.Revision}
	for _, key := range keys {
		it := item{Key: key}
		if e := snap.entry(key); e.record != nil {
			it.Revision, it.Record = e.revision, json.RawMessage(encode(e.record))
		}
		b.Items = append(b.Items, it)
	}
	return []byte(encode(b) + "\n")
}

// note stops the journal after an error, so that it has no gap.
func (j *journal) note(err error) {
	if err != nil {
		j.log.WithError(err).Warn("the last known state cannot be kept on disk")
		j.close()
	}
}

func (j *journal) close() {
	if j.file != nil {
		_ = j.file.Close()
		j.file = nil
	}
}
