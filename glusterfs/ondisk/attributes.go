package ondisk

// The extended attributes of every kind of brick.
const (
	// GFIDAttribute holds a file's id.
	GFIDAttribute = "trusted.gfid"
	// LinkPrefix begins the name of an attribute that holds PARENT/NAME for one
	// of a file's names.
	LinkPrefix = "trusted.gfid2path."
	// ParentPrefix begins the name of one that counts a file's links in a directory.
	ParentPrefix = "trusted.pgfid"
	// GlusterFSPrefix begins the names of most others.
	GlusterFSPrefix = "trusted.glusterfs."
	// VolumeIDAttribute, on a brick's root, holds the id of its volume.
	VolumeIDAttribute = GlusterFSPrefix + "volume-id"
	// TimesAttribute holds the times that clients gave a file.
	TimesAttribute = GlusterFSPrefix + "mdata"
	// PathInfoAttribute is stored nowhere. A mount answers it with the bricks that hold a file.
	PathInfoAttribute = GlusterFSPrefix + "pathinfo"
)

// Those of DHT, which spreads files over subvolumes.
const (
	// LayoutAttribute holds a subvolume's share of a directory's names.
	LayoutAttribute = GlusterFSPrefix + "dht"
	// MDSAttribute is on the one copy of a directory whose owner, mode and attributes count.
	// A client that finds it on no subvolume sets the owner and mode to 0.
	MDSAttribute = LayoutAttribute + ".mds"
	// LinkToAttribute marks an empty stand-in for a file of another subvolume.
	LinkToAttribute = LayoutAttribute + ".linkto"
)

// Those of AFR, which replicates.
const (
	// AFRPrefix, followed by a slot's name, counts the changes that the slot has missed.
	AFRPrefix = "trusted.afr."
	// AFRDirty counts the changes that have begun and not ended.
	AFRDirty = AFRPrefix + "dirty"
)

// Those of EC, which disperses.
const (
	// ECPrefix begins all their names.
	ECPrefix = "trusted.ec."
	// ECDirty counts the changes of data and of metadata that may have missed a brick.
	ECDirty = ECPrefix + "dirty"
	// ECVersion holds the versions of a fragment's data and metadata.
	ECVersion = ECPrefix + "version"
	// ECSize holds the size of the whole file.
	ECSize = ECPrefix + "size"
	// ECConfig holds the counts of bricks and of redundancy.
	ECConfig = ECPrefix + "config"
)

// PrivatePrefixes begin the names of the attributes that a disperse brick, or its
// file system, keeps for itself. Clients set all others on every brick.
func PrivatePrefixes() []string {
	return []string{ECPrefix, GFIDAttribute, ParentPrefix, VolumeIDAttribute, "trusted.SGI_", "security.selinux"}
}
