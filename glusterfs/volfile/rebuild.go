package volfile

import (
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

const healerSuffix = "-healer"

// connectionName names the translator that connects to a slot's brick. It is
// the slot's name, except during a rebuild: the name is the one thing from its
// volfile that a client shows to a brick. What replicas write on disk does not
// depend on it, since afr-pending-xattr names the slots.
func (l Layout) connectionName(s state.Subvol, slot state.Slot) string {
	name := slot.Name + rebuildTag(s)
	if l.healer {
		name += healerSuffix
	}
	return name
}

func rebuildTag(s state.Subvol) string {
	if !s.Rebuild.Active() {
		return ""
	}
	return "-rebuild-" + s.Rebuild.ID.String()[:8]
}

// ReadConnection tells from the name of a client's translator whether it was
// made for the subvolume's present rebuild, and whether for a self-heal daemon.
func ReadConnection(s state.Subvol, translator string) (current, healer bool) {
	name, healer := strings.CutSuffix(translator, healerSuffix)
	return strings.HasSuffix(name, rebuildTag(s)), healer
}

// needsFirstBrick reports whether the second of two replicas is new. It must
// not take writes alone, and "auto" quorum of two means the first brick.
func needsFirstBrick(s state.Subvol) bool {
	return len(s.Slots) == 2 && s.Slots[0].Stage == state.StageHealed && s.Slots[1].Stage != state.StageHealed
}

// quorumBesideNewBricks keeps bricks that are still being filled from serving
// without a whole one, where they would be a quorum by themselves. Only the
// whole ones know that they are empty.
func quorumBesideNewBricks(s state.Subvol) options {
	filling := len(s.At(state.Filling))
	auto := quorum.Rule{FirstBreaksTie: true}
	if auto.Met(filling, len(s.Slots), s.Slots[0].Stage == state.Filling) {
		return options{"quorum-type": "fixed", "quorum-count": strconv.Itoa(filling + 1)}
	}
	return nil
}
