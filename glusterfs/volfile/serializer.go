package volfile

import (
	"cmp"

	"github.com/bricklayer-storage/bricklayer/state"
)

// nameLocksSuffix ends the name of the serializer's own locks, which take none of a volume's options.
const nameLocksSuffix = "-name-locks"

// NeedsSerializer reports whether a brick that starts in a pool of the given format is to
// have the translator that keeps lookups from a name while that is being made. Such a lookup
// can give a fragment a GFID of its own choice.
//
// A replica needs none. A plain brick cannot have one: it takes the two locks of a rename in
// any order, which is safe only while clients change a directory one at a time.
func NeedsSerializer(v state.Volume, b state.Brick, format int) bool {
	subvol, _, _ := v.Place(b.ID)
	return format >= state.GraphFormat && subvol.Kind == state.Disperse && !BarsSerializer(v)
}

// BarsSerializer reports whether a volume has mandatory locks that are kept on disk. A brick's
// threads wait for each other to read those, and could all be waiting if it had a serializer.
func BarsSerializer(v state.Volume) bool {
	const key = "features/locks.mandatory-locking"
	mode := cmp.Or(v.Options[string(BrickGraph)+"."+key], v.Options[key])
	return mode == "forced" || mode == "optimal"
}

// stackSerializer belongs below the translators that lock for clients and notify them. It
// passes renames and links on without their client, and holds its locks while a call waits.
func (g *graph) stackSerializer(volume string) {
	g.stack(volume+nameLocksSuffix, "features/locks", options{"notify-contention": Off})
	// Without threads in between, the serializer would leave its own data in the frames of
	// the locks, and run each call that waited on the stack of the one before.
	g.stack(volume+"-io-threads", threadsKind, nil)
	// It would log two errors at each rename, about the client that it has dropped.
	g.stack(volume+"-sdfs", "features/sdfs", options{"pass-through": Off, "log-level": "CRITICAL"})
}
