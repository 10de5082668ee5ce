package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/reuse"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// reuseTimeout bounds the wait for what the peers find in the listed directories.
const reuseTimeout = 12 * time.Second

// checkReuse refuses, before anything is changed, former bricks from which the
// new volume would not read what the old one held. It returns the spec with
// what such bricks call for.
func (h creator) checkReuse(ctx context.Context, spec createSpec) (createSpec, error) {
	if spec.listed == nil || !spec.listed.allow.Reuse {
		return spec, nil
	}
	snap, _ := h.volumes.store.Read(ctx)
	ctx, cancel := context.WithTimeout(ctx, reuseTimeout)
	defer cancel()
	q := wire.Query{DevicesOnly: true, Directories: map[uuid.UUID][]string{}}
	for _, dir := range slices.Concat(spec.listed.rows...) {
		q.Directories[dir.PeerID] = append(q.Directories[dir.PeerID], dir.Path)
	}
	owners := slices.DeleteFunc(slices.Collect(maps.Keys(q.Directories)), func(id uuid.UUID) bool {
		_, ok := snap.Peer(id)
		return !ok
	})
	answers := transaction.Gather(ctx, h.volumes.peers, owners, q)
	volumes := snap.Volumes()
	subvols := state.Volume{Name: spec.name}.NewSubvols(spec.listed.like, len(spec.listed.rows))
	rows := make([][]reuse.Directory, len(subvols))
	for i, row := range spec.listed.rows {
		for j, dir := range row {
			answer, known := answers[dir.PeerID]
			found, read := answer.OldBricks[dir.Path]
			r := reuse.Directory{OldBrick: found, Name: health.PeerName(snap, dir.PeerID) + ":" + dir.Path, Slot: subvols[i].Slots[j].Name}
			owner := slices.IndexFunc(volumes, func(v state.Volume) bool { return v.ID == found.Volume })
			switch {
			case !known:
				spec.unchecked = rest.Invalid("the peer of %s has only just joined, so nothing was changed; repeat the request", dir.Path)
				return spec, nil
			case owner >= 0:
				spec.unchecked = rest.Invalid("%s is or was a brick of volume %s, which still exists, so nothing was changed; "+
					"choose another directory", r.Name, volumes[owner].Name)
				return spec, nil
			case errors.Is(answer.Err, transaction.ErrOffline):
				r.Unread = "its peer is offline; bring it back"
			case answer.Err != nil || found.Error != "":
				return spec, rest.Errorf(http.StatusServiceUnavailable,
					"%s could not be examined, so nothing was changed: %s. Clear the cause, and repeat the request",
					r.Name, cmp.Or(found.Error, fmt.Sprint(answer.Err)))
			case !read:
				r.Unread = "its peer runs an older release; upgrade it"
			}
			rows[i] = append(rows[i], r)
		}
	}
	if err := reuse.Judge(spec.listed.like, rows); err != nil {
		return spec, rest.Invalid("volume %s cannot be made from these bricks, so nothing was changed: %v", spec.name, err)
	}
	all := slices.Concat(rows...)
	if slices.ContainsFunc(all, func(r reuse.Directory) bool { return r.Used }) {
		// A brick that came later would be refused for its files.
		spec.noDeferral, spec.saysDeferral = true, true
		spec.options.sharded = slices.ContainsFunc(all, func(r reuse.Directory) bool { return r.Sharded })
	}
	return spec, nil
}

func shardOption() string { return volfile.Toggle("features/shard").String() }
