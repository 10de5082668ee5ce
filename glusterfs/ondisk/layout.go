// Package ondisk knows how GlusterFS lays out a brick's directory: its hidden
// directories, handles, indices and extended attributes. No other package spells
// their names. It reads and writes them, and judges nothing.
//
// A parameter named brick is the path of a brick's directory.
package ondisk

import (
	"path/filepath"

	"github.com/google/uuid"
)

// Names in a brick's root.
const (
	// MetaDir holds the handles, the indices and the daemon's notes. Every other name
	// that begins with it is a brick's own too.
	MetaDir = ".glusterfs"
	// AnonymousPrefix begins the name of the directory in which a heal keeps what it
	// has unlinked. Its contents differ from brick to brick.
	AnonymousPrefix = MetaDir + "-anonymous-inode"
	// ShardDir holds all but the first part of each sharded file.
	ShardDir = ".shard"
	// RemovedShardsDir has a marker for each removed file whose shards are yet to go.
	// It is the deepest of the directories that the shard translator keeps.
	RemovedShardsDir = ShardDir + "/.remove_me"
)

// The indices, each a directory in IndicesPath.
const (
	// XattropIndex lists the files that blame a slot, or have a dirty fragment.
	XattropIndex = "xattrop"
	// DirtyIndex lists a replica's files on which a change has begun and not ended.
	DirtyIndex = "dirty"
	// EntryChangesIndex has a replica's notes of the names that another has missed.
	EntryChangesIndex = "entry-changes"
)

// RootGFID is the id of every volume's root directory.
func RootGFID() uuid.UUID { return uuid.UUID{15: 1} }

// MetaPath is a brick's MetaDir.
func MetaPath(brick string) string { return filepath.Join(brick, MetaDir) }

// HandlePath is where a brick keeps the handle of a file or directory.
func HandlePath(brick string, gfid uuid.UUID) string {
	id := gfid.String()
	return filepath.Join(brick, MetaDir, id[:2], id[2:4], id)
}

// IndicesPath is the directory that holds a brick's indices.
func IndicesPath(brick string) string { return filepath.Join(brick, MetaDir, "indices") }

// XattropPath is a brick's XattropIndex.
func XattropPath(brick string) string { return filepath.Join(IndicesPath(brick), XattropIndex) }

// DirtyPath is a replica's DirtyIndex.
func DirtyPath(brick string) string { return filepath.Join(IndicesPath(brick), DirtyIndex) }

// EntryChangesPath is the directory that has a replica's notes of the names in dir.
func EntryChangesPath(brick string, dir uuid.UUID) string {
	return filepath.Join(IndicesPath(brick), EntryChangesIndex, dir.String())
}

// UnlinkPath is where a brick keeps, by their ids, the removed files that are still open.
func UnlinkPath(brick string) string { return filepath.Join(brick, MetaDir, "unlink") }

// LandfillPath is where a brick puts the directories that it is about to delete.
func LandfillPath(brick string) string { return filepath.Join(brick, MetaDir, "landfill") }

// AnonymousPath is a replica's directory of anonymous inodes. GlusterFS makes it at the first heal.
func AnonymousPath(brick string, volume uuid.UUID) string {
	return filepath.Join(brick, AnonymousPrefix+"-"+volume.String())
}
