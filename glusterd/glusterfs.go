package glusterd

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/xlator"
	"github.com/bricklayer-storage/bricklayer/state"
)

// glusterFSTimeout bounds the question to GlusterFS, which must not hold up a start.
const glusterFSTimeout = 10 * time.Second

// findGlusterFS logs and returns which GlusterFS is installed. The daemon runs on
// one that it does not know too, since it may have bricks to look after.
func (d *daemon) findGlusterFS(ctx context.Context) (found state.GlusterFS) {
	ctx, cancel := context.WithTimeout(ctx, glusterFSTimeout)
	defer cancel()
	dir, err := install.TranslatorDir(ctx)
	if err == nil {
		release := install.ReleaseAt(dir)
		found = state.GlusterFS{Release: string(release), Caution: release.Caution()}
		_, err = xlator.LayoutIn(dir)
	}
	if err != nil && found.Caution == "" {
		found.Caution = "cannot read GlusterFS's options: " + err.Error()
	}
	if log := d.log.WithField("glusterfs", found.Release); found.Caution != "" {
		log.Warn(found.Caution)
	} else {
		log.Info("found GlusterFS")
	}
	return found
}
