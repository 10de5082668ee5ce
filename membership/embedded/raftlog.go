package embedded

import (
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

// Log describes the raft log of a stopped member.
type Log struct {
	MemberID uint64
	// Last is the index of its last entry. Of several survivors, the one with
	// the highest knows the most.
	Last uint64
	// compacted is set if its beginning has given way to a snapshot.
	compacted bool
}

// ReadLog reads the directory's log to its end, and changes nothing.
func (d Dir) ReadLog() (Log, error) {
	start, err := d.logStart()
	if err != nil {
		return Log{}, err
	}
	w, err := wal.OpenForRead(zap.NewNop(), datadir.ToWALDir(string(d)), start)
	if err != nil {
		return Log{}, err
	}
	// Reading to the end closes the files, so this can only say so.
	defer func() { _ = w.Close() }()
	raw, _, entries, err := w.ReadAll()
	if err != nil {
		return Log{}, err
	}
	var metadata pb.Metadata
	if err := proto.Unmarshal(raw, &metadata); err != nil {
		return Log{}, err
	}
	log := Log{MemberID: metadata.GetNodeID(), Last: start.GetIndex(), compacted: start.GetIndex() > 0}
	if len(entries) > 0 {
		log.Last = entries[len(entries)-1].GetIndex()
	}
	return log, nil
}

func (d Dir) logStart() (*walpb.Snapshot, error) {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), datadir.ToWALDir(string(d)))
	if err != nil {
		return nil, err
	}
	if len(snapshots) == 0 {
		return nil, errors.New("it is empty")
	}
	return snapshots[len(snapshots)-1], nil
}

// commitLog marks every entry of the log as committed, and returns the index
// of the last. It is only for a copy that never meets another member.
func (d Dir) commitLog() (last uint64, err error) {
	log, err := d.ReadLog()
	if err != nil {
		return 0, err
	}
	start, err := d.logStart()
	if err != nil {
		return 0, err
	}
	// A power cut can leave half an entry at the end.
	dir := datadir.ToWALDir(string(d))
	if !wal.Repair(zap.NewNop(), dir) {
		return 0, errors.New("the end of the log cannot be repaired")
	}
	w, err := wal.Open(zap.NewNop(), dir, start)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	_, hard, _, err := w.ReadAll()
	if err != nil {
		return 0, err
	}
	hard.Commit = &log.Last
	return log.Last, w.Save(hard, nil)
}
