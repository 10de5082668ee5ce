package ondisk

import (
	"path/filepath"

	"github.com/google/uuid"
)

// What the daemon itself keeps in a brick, where clients do not see it.
const (
	// SetAsideDir holds the bytes that repairs have taken from fragments.
	SetAsideDir = MetaDir + "/set-aside"
	// DisplacedPrefix begins the name of what was in the way of a rename that a brick had missed.
	DisplacedPrefix = MetaDir + "-displaced-"
	// IndexGapAttribute, on IndicesPath, says that the indices may lack files.
	IndexGapAttribute = "trusted.bricklayer.index-gap"
)

// BallastPath is the directory of the files that hold room in reserve.
func BallastPath(brick string) string { return filepath.Join(brick, MetaDir, "bricklayer-ballast") }

// ComparedPath notes after which boot of its peer the brick in a slot was last compared with this one.
func ComparedPath(brick, slot string) string { return filepath.Join(brick, MetaDir, "compared-"+slot) }

// ReplacedPath notes that another brick of the subvolume has been replaced.
func ReplacedPath(brick string, other uuid.UUID) string {
	return filepath.Join(brick, MetaDir, "replaced", other.String())
}

// EntryCheckDuePath notes that a disperse brick's names are to be compared.
func EntryCheckDuePath(brick string) string { return filepath.Join(brick, MetaDir, "names-in-doubt") }

// EntryCheckRunningPath is the name of that note once a comparison has begun.
func EntryCheckRunningPath(brick string) string {
	return filepath.Join(brick, MetaDir, "names-being-compared")
}

// HealHoldPath notes why no full heal may begin.
func HealHoldPath(brick string) string { return filepath.Join(brick, MetaDir, "full-heal-held") }

// DuplicatesPath has a directory, named by its id, for each that a replica had twice and a
// heal has yet to make anew. That holds the copies while their files are parked.
func DuplicatesPath(brick string) string { return filepath.Join(brick, MetaDir, "twins") }

// NewDirectoryName is the name in MetaPath under which a directory is made and given its id.
func NewDirectoryName(gfid uuid.UUID) string { return "new-" + gfid.String() }
