package wire

import (
	"cmp"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Marks is what one replica records about one file that needs healing. Only
// those of all replicas together tell a pending heal from a split-brain.
type Marks struct {
	GFID uuid.UUID `json:"gfid"`
	// Data, Metadata and Entries name the slots that missed a change of the
	// file's contents, of its attributes, and of a directory's names.
	Data     []string `json:"data,omitempty"`
	Metadata []string `json:"metadata,omitempty"`
	Entries  []string `json:"entries,omitempty"`
	// Empty is set for a directory, and for a file of no length.
	Empty bool `json:"empty,omitempty"`
	// Attributes is a digest of the owner, the mode and the users' extended
	// attributes. It is set only with Metadata.
	Attributes uint64 `json:"attributes,omitempty"`
	// Names gives the file that each of some changed names of a directory
	// stands for here, by a digest of the name. It is set only with Entries.
	Names map[uint64]uuid.UUID `json:"names,omitempty"`
}

// HealRequest has a peer's self-heal daemon crawl its bricks of a volume.
type HealRequest struct {
	VolumeID uuid.UUID `json:"volume-id"`
	// Full covers every file, not only those known to be pending.
	Full bool `json:"full,omitempty"`
}

// HealHold tells a disperse brick why no full heal may be ordered, or with no cause
// that one may.
type HealHold struct {
	Brick state.BrickRef `json:"brick"`
	Cause string         `json:"cause,omitempty"`
}

// File is a file or directory of a volume. Its path or its id may be unknown.
type File struct {
	// Path leads from the volume's root. It need not be text.
	Path []byte    `json:"path,omitempty"`
	GFID uuid.UUID `json:"gfid"`
	// Modified is when a client last changed one brick's copy. It is zero for a
	// directory, and where the brick has no copy.
	Modified time.Time `json:"modified,omitzero"`
	// Marks are those of one replica's copy, if they were asked for and it has one.
	Marks *Marks `json:"marks,omitempty"`
}

// Name is the file's path or, if that is unknown, its id as GlusterFS shows it.
func (f File) Name() string { return cmp.Or(string(f.Path), "<gfid:"+f.GFID.String()+">") }

// FileQuery asks a brick's peer for what is unknown of some files.
type FileQuery struct {
	Brick state.BrickRef `json:"brick"`
	Files []File         `json:"files"`
	// Metadata asks, of fragments, for Metadata and MetadataVersion alone, and
	// for those of directories too.
	Metadata bool `json:"metadata,omitempty"`
	// Extents asks, of fragments, for their Extents too.
	Extents bool `json:"extents,omitempty"`
	// Marks asks, of files that are to be identified, for their Marks too.
	Marks bool `json:"marks,omitempty"`
	// Former asks for the fragments of a brick that has lost its slot and stopped.
	Former bool `json:"former,omitempty"`
}
