package wire

import "github.com/google/uuid"

// OldBrick is what a directory holds of the volume whose brick it was. It is
// never stored.
type OldBrick struct {
	// Error is why the directory could not be read. The rest is then incomplete.
	Error string `json:"error,omitempty"`
	// Room is that of the file system on which it is, or would be made.
	Room Usage `json:"room,omitzero"`
	// ServedBy is the id of a brick process that has the directory open, or 0.
	ServedBy int `json:"served-by,omitempty"`
	// Volume is the id that the directory carries, or uuid.Nil.
	Volume uuid.UUID `json:"volume,omitzero"`
	// Used is set if it was a brick and holds files.
	Used bool `json:"used,omitempty"`
	// Taken is set if a pool of Bricklayer's made it a brick. Position is its
	// place in its subvolume then, from 1, or 0 if that was not noted.
	Taken    bool `json:"taken,omitempty"`
	Position int  `json:"position,omitempty"`
	// Share is the range of hashes that its root's layout has, if any.
	Share   *[2]uint32 `json:"share,omitempty"`
	Sharded bool       `json:"sharded,omitempty"`
	// Blames names the slots that lack some of its changes. Unlisted is set if
	// those include names of which it has kept no list.
	Blames   []string `json:"blames,omitempty"`
	Unlisted bool     `json:"unlisted,omitempty"`
	// Files holds its first few files with contents, in order of id, and Empty
	// counts the others that were met. AllSeen is set if there are no more.
	Files   []SampledFile `json:"files,omitempty"`
	Empty   int           `json:"empty,omitempty"`
	AllSeen bool          `json:"all-seen,omitempty"`
}

// SampledFile is a brick's copy or fragment of a file. A copy has only GFID.
type SampledFile struct {
	GFID uuid.UUID `json:"gfid"`
	// Bricks and Redundancy are those of the subvolume that wrote it.
	Bricks     int    `json:"bricks,omitempty"`
	Redundancy int    `json:"redundancy,omitempty"`
	Version    uint64 `json:"version,omitempty"`
	Size       uint64 `json:"size,omitempty"`
	// First and Last are its parts of the file's first and last stripe.
	First []byte `json:"first,omitempty"`
	Last  []byte `json:"last,omitempty"`
}
