package embedded

import (
	"encoding/json"
	"fmt"
	"os"
)

// progress is how far a member has come. It is kept beside the directory, so
// that it stays when the directory is put back to an older copy.
type progress struct {
	MemberID uint64 `json:"member-id"`
	Index    uint64 `json:"index"`
}

func (d Dir) progressFile() string { return string(d) + ".progress" }

// NoteProgress records an index that the member has applied, and which is
// therefore safe in its log. The note is not synced: an older one, or none, is
// just as true.
func (d Dir) NoteProgress(memberID, index uint64) error {
	raw, err := json.Marshal(progress{MemberID: memberID, Index: index})
	if err != nil {
		return err
	}
	if err := os.WriteFile(d.progressFile()+".tmp", raw, 0o600); err != nil {
		return err
	}
	return os.Rename(d.progressFile()+".tmp", d.progressFile())
}

// CheckProgress returns ErrDamaged for a log that has lost entries. Its member
// has promised to keep them, so with its vote a leader that lacks committed
// changes could be elected.
func (d Dir) CheckProgress(log Log) error {
	var noted progress
	raw, err := os.ReadFile(d.progressFile())
	if err == nil && json.Unmarshal(raw, &noted) == nil && noted.MemberID == log.MemberID && noted.Index > log.Last {
		return fmt.Errorf("%w: it was put back to an older copy, whose log ends at %d and not %d", ErrDamaged, log.Last, noted.Index)
	}
	return nil
}
