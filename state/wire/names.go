package wire

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// NameQuery asks a brick about the names in its directories. Each list
// is answered in order, by the field of a NameAnswer that has the same name.
type NameQuery struct {
	Brick state.BrickRef `json:"brick"`
	// Healing asks only whether the brick may have directories to heal.
	Healing bool `json:"healing,omitempty"`
	// Stopped lets a disperse brick answer whose process does not run.
	Stopped bool `json:"stopped,omitempty"`
	// Marked asks a disperse brick for the entries of its backlog that have a mark.
	Marked bool `json:"marked,omitempty"`
	// Digests lists directories.
	Digests []uuid.UUID `json:"digests,omitempty"`
	// Entries asks for a part of one directory.
	Entries DirectoryPart `json:"entries,omitzero"`
	IDs     []Name        `json:"ids,omitempty"`
	// Names lists files or directories.
	Names []uuid.UUID `json:"names,omitempty"`
	// Records lists regular files and directories.
	Records []uuid.UUID `json:"records,omitempty"`
	// Unprotected asks a replica for the names that lead to the entries of its backlog,
	// apart from those that it knows another to lack.
	Unprotected bool `json:"exposed,omitempty"`
	// Noting asks a replica for the directories in its entry-changes index, and Noted
	// for the names that the index has of one.
	Noting bool      `json:"noting,omitempty"`
	Noted  uuid.UUID `json:"noted,omitzero"`
	// Changes lists directories of a replica.
	Changes []uuid.UUID `json:"changes,omitempty"`
}

// NameAnswer answers a NameQuery.
type NameAnswer struct {
	Healing bool `json:"healing,omitempty"`
	// Marked has no names. Uncounted is set if one of them is not in the brick's backlog
	// yet, because a write in progress would have the same mark.
	Marked    []Entry           `json:"marked,omitempty"`
	Uncounted bool              `json:"uncounted,omitempty"`
	Digests   []DirectoryDigest `json:"digests,omitempty"`
	Entries   []Entry           `json:"entries,omitempty"`
	// IDs has uuid.Nil for a name that the brick lacks.
	IDs   []uuid.UUID `json:"ids,omitempty"`
	Names []Names     `json:"names,omitempty"`
	// Records has nil for a fragment that the brick lacks or cannot read.
	Records     []*FragmentRecord `json:"records,omitempty"`
	Unprotected []Name            `json:"exposed,omitempty"`
	// MoreUnprotected is set if that list stops at its limit.
	MoreUnprotected bool           `json:"more-exposed,omitempty"`
	Noting          []uuid.UUID    `json:"noting,omitempty"`
	Noted           [][]byte       `json:"noted,omitempty"`
	Changes         []EntryChanges `json:"changes,omitempty"`
}

// DirectoryDigest sums up a directory's names and the ids that they lead to.
type DirectoryDigest struct {
	Present bool   `json:"present,omitempty"`
	Count   int    `json:"count,omitempty"`
	Sum     uint64 `json:"sum,omitempty"`
}

// DirectoryPart is one of so many parts. A name is in the same one on every brick.
type DirectoryPart struct {
	Directory uuid.UUID `json:"directory"`
	Part      int       `json:"part"`
	Of        int       `json:"of"`
}

// Name is a name in a directory. It need not be text.
type Name struct {
	Directory uuid.UUID `json:"directory"`
	Base      []byte    `json:"base"`
}

// Entry is a name within a known directory, and the id that it leads to.
type Entry struct {
	Base  []byte    `json:"base"`
	ID    uuid.UUID `json:"id"`
	IsDir bool      `json:"is-dir,omitempty"`
}

// Names is how a brick reaches a file or directory.
type Names struct {
	Present bool   `json:"present,omitempty"`
	Known   []Name `json:"known,omitempty"`
	// IsDir is set for a directory, which has one known name.
	IsDir bool `json:"is-dir,omitempty"`
	// Dirty counts the changes of a dispersed directory that began with a brick missing.
	Dirty uint64 `json:"dirty,omitempty"`
	// Version, Size and Length are those of a regular file's fragment.
	Version uint64 `json:"version,omitempty"`
	Size    uint64 `json:"size,omitempty"`
	Length  uint64 `json:"length,omitempty"`
}

// NameMove asks a disperse brick to give a file or directory a name that others have for it.
type NameMove struct {
	Brick state.BrickRef `json:"brick"`
	ID    uuid.UUID      `json:"id"`
	// From is its present name. With none, an empty directory is made.
	From Name `json:"from,omitzero"`
	// To is its new name. With none, it is removed, and any bytes are set aside.
	To Name `json:"to,omitzero"`
	// Link keeps the present name too.
	Link bool `json:"link,omitempty"`
	// Displaces is what the new name was seen to lead to.
	Displaces uuid.UUID `json:"displaces,omitzero"`
	// Have lists the bricks that were seen with the new name, and Lack the others
	// that were seen without the present one.
	Have []state.BrickRef `json:"have,omitempty"`
	Lack []state.BrickRef `json:"lack,omitempty"`
}

// Blame asks a replica to note that a slot lacks names of a directory.
type Blame struct {
	Brick     state.BrickRef `json:"brick"`
	Directory uuid.UUID      `json:"directory"`
	Slot      string         `json:"slot"`
}
