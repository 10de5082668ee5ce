package ondisk

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
)

// Other tests lay out their bricks by this package's names, so only this one would notice a change.
func TestTheNamesAreThoseThatBricksAlreadyHold(t *testing.T) {
	const text = "12345678-0000-4000-8000-000000000000"
	id := uuid.MustParse(text)
	for want, got := range map[string]string{
		"00000000-0000-0000-0000-000000000001":        RootGFID().String(),
		"/b/.glusterfs/12/34/" + text:                 HandlePath("/b", id),
		"/b/.glusterfs/indices/xattrop":               XattropPath("/b"),
		"/b/.glusterfs/indices/dirty":                 DirtyPath("/b"),
		"/b/.glusterfs/indices/entry-changes/" + text: EntryChangesPath("/b", id),
		"/b/.glusterfs/unlink":                        UnlinkPath("/b"),
		"/b/.glusterfs/landfill":                      LandfillPath("/b"),
		"/b/.glusterfs-anonymous-inode-" + text:       AnonymousPath("/b", id),
		".shard/.remove_me":                           RemovedShardsDir,

		"/b/.glusterfs/bricklayer-ballast":   BallastPath("/b"),
		"/b/.glusterfs/compared-slot":        ComparedPath("/b", "slot"),
		"/b/.glusterfs/replaced/" + text:     ReplacedPath("/b", id),
		"/b/.glusterfs/names-in-doubt":       EntryCheckDuePath("/b"),
		"/b/.glusterfs/names-being-compared": EntryCheckRunningPath("/b"),
		"/b/.glusterfs/full-heal-held":       HealHoldPath("/b"),
		"/b/.glusterfs/twins":                DuplicatesPath("/b"),
		".glusterfs/set-aside":               SetAsideDir,
		".glusterfs-displaced-":              DisplacedPrefix,
		"trusted.bricklayer.index-gap":       IndexGapAttribute,

		"trusted.gfid":                 GFIDAttribute,
		"trusted.gfid2path.":           LinkPrefix,
		"trusted.pgfid":                ParentPrefix,
		"trusted.glusterfs.volume-id":  VolumeIDAttribute,
		"trusted.glusterfs.mdata":      TimesAttribute,
		"trusted.glusterfs.pathinfo":   PathInfoAttribute,
		"trusted.glusterfs.dht":        LayoutAttribute,
		"trusted.glusterfs.dht.mds":    MDSAttribute,
		"trusted.glusterfs.dht.linkto": LinkToAttribute,
		"trusted.afr.":                 AFRPrefix,
		"trusted.afr.dirty":            AFRDirty,
		"trusted.ec.dirty":             ECDirty,
		"trusted.ec.version":           ECVersion,
		"trusted.ec.size":              ECSize,
		"trusted.ec.config":            ECConfig,
	} {
		assert.Equal(t, want, got)
	}
}
